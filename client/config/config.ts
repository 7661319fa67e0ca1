import { etagOf, type Preconditions } from '../../protocol/claims/etags.ts';
import { Problem } from '../../protocol/claims/problems.ts';
import { folderOf, unescapeName } from '../../protocol/claims/znodes.ts';
import { expiryOf } from '../../protocol/claims/values.ts';
import { ErrorCode } from '../../protocol/zookeeper/codes.ts';
import {
  exists,
  getChildren,
  getData,
  type Operation,
  setData,
  type Stat,
  type Znode,
} from '../../protocol/zookeeper/operations.ts';
import { Budget } from '../../runtime/budget.ts';
import type { Claims } from '../claims/claims.ts';
import { hasCode, tolerate } from '../session/errors.ts';
import { ensurePath } from '../views/folders.ts';
import { type Read, RepeatedReads } from '../views/repeated-reads.ts';
import { REACH_MS, type SessionPool } from '../session/session-pool.ts';
import { SharedReads } from '../support/shared-reads.ts';
import { isConditional, type KeyChange, operationsFor, requireWithinLimits, type Written } from './changes.ts';
import { commit, type Fence, type Fenced, fenceOf } from './commit.ts';

const RACE_ERRORS: readonly number[] = [ErrorCode.badVersion, ErrorCode.noNode, ErrorCode.nodeExists];

/** With values of the largest size, this many are 8 MiB on their way from the node. */
const VALUES_AT_ONCE = 16;
/** A write that fails still takes its place in the log, so a large one is not sent on a guess. */
const TRIED_VALUE_BYTES = 4096;

type Freshness = 'local' | 'synced';

export type Conditions = Preconditions & Fenced;

/** What the last write has left a key with. */
export interface Stamp {
  readonly etag: string;
  /** In milliseconds since 1970, on the leader's clock. Null if it does not expire. */
  readonly expiresAt: number | null;
}

/** Stored values, one znode for each key. */
export class Config {
  private readonly folder: string;
  private readonly reads = new SharedReads<Znode | null>();
  private readonly repeated: RepeatedReads<Znode | null>;
  private readonly readBudget = new Budget(VALUES_AT_ONCE);

  constructor(
    private readonly pool: SessionPool,
    private readonly root: string,
    private readonly claims: Claims,
  ) {
    this.folder = folderOf(root, 'config');
    this.repeated = new RepeatedReads(pool.environment.clock);
  }

  async get(key: string): Promise<Stamp & { value: Buffer }> {
    const path = folderOf(this.root, 'config', key);
    const result = await this.pool.run((session) => {
      const read = async (): Promise<Read<Znode | null>> => {
        const { result: value } = await session.synced(() =>
          session.send(getData(path)).catch(tolerate(ErrorCode.noNode)),
        );
        return { value, revision: value?.stat.mzxid ?? 0, bytes: value?.data?.length ?? 0 };
      };
      return this.reads.run(key, () => this.repeated.run(session, key, path, () => this.readBudget.run(1, read)));
    });
    if (!result) throw noSuchKey(key);
    return { value: result.data ?? Buffer.alloc(0), ...stampOf(result.stat) };
  }

  /** The key expires if `ttlMs` is given, and otherwise does not, whichever it did before. */
  async put(
    key: string,
    value: Buffer,
    conditions: Conditions = {},
    ttlMs?: number,
  ): Promise<Stamp & { created: boolean }> {
    const path = folderOf(this.root, 'config', key);
    const fence = fenceOf(this.claims, conditions);
    // Most writes of a key that stays replace its value. A small one is simply tried, which saves reading first.
    const isTried = !isConditional(conditions) && ttlMs === undefined && value.length <= TRIED_VALUE_BYTES;
    try {
      const replaced = isTried ? await this.commit(fence, [setData(path, value)]) : null;
      if (replaced) return { ...stampOf(replaced.stat), created: false };
      const { stat, stats } = await this.change([{ ...conditions, key, value, ttlMs }], fence);
      return { ...stampOf(stat), created: !stats[0] };
    } catch (error) {
      throw ttlMs !== undefined && hasCode(error, ErrorCode.badArguments) ? cannotExpire(key) : error;
    }
  }

  async delete(key: string, conditions: Conditions = {}): Promise<void> {
    await this.change([{ ...conditions, key, value: null }], fenceOf(this.claims, conditions), ([stat]) => {
      if (!stat) throw noSuchKey(key);
    });
  }

  /** All or nothing. No key may be in two of the changes. Resolves to the ETag of the keys that were put, if any. */
  async patch(changes: readonly KeyChange[], conditions: Fenced = {}): Promise<string | null> {
    const { stat } = await this.change(changes, fenceOf(this.claims, conditions));
    return changes.some(({ value }) => value) ? stampOf(stat).etag : null;
  }

  /** Deletes the keys together, and resolves to their number. A change that only adds keys meanwhile is left whole. */
  async deleteByPrefix(prefix: string, conditions: Fenced = {}): Promise<number> {
    const { clock } = this.pool.environment;
    const fence = fenceOf(this.claims, conditions);
    for (const deadline = clock.now() + REACH_MS; clock.now() < deadline;) {
      const changes = (await this.keysWith(prefix)).map((key) => ({ key, value: null, ifMatch: ['*'] }));
      if (changes.length === 0) return 0;
      requireWithinLimits(this.folder, changes);
      const [folder = null, ...stats] = await this.stats(changes, 'synced');
      // A change that has added a key since the first listing may also have written to one of those that we delete.
      if (stats.includes(null) || (await this.keysWith(prefix)).length !== changes.length) continue;
      if ((await this.commit(fence, operationsFor(this.folder, folder, changes, stats))) !== null)
        return changes.length;
    }
    throw keptLosing();
  }

  private async keysWith(prefix: string): Promise<string[]> {
    const { result } = await this.pool.run((session) =>
      session.synced(() => session.send(getChildren(this.folder)).catch(tolerate(ErrorCode.noNode))),
    );
    return (result?.names ?? []).flatMap((name) => unescapeName(name) ?? []).filter((key) => key.startsWith(prefix));
  }

  /**
   * Reads, tests the conditions and writes, until no other write has come between. `accept` may throw to refuse.
   *
   * Unless ETags are compared, the first read may be stale, which saves a round to the leader. A write that rests on it
   * commits only if it was right. A refusal has no such check, so that must rest on a synced read.
   */
  private async change(
    changes: readonly KeyChange[],
    fence: Fence,
    accept?: (stats: readonly (Stat | null)[]) => void,
  ): Promise<{ stat?: Stat; stats: readonly (Stat | null)[] }> {
    const { clock } = this.pool.environment;
    requireWithinLimits(this.folder, changes);
    const deadline = clock.now() + REACH_MS;
    const comparesEtags = changes.some(
      ({ ifMatch, ifNoneMatch }) => ifMatch ?? ifNoneMatch?.some((tag) => tag !== '*'),
    );
    const firstRead: Freshness = comparesEtags ? 'synced' : 'local';
    for (let read = firstRead; read === 'local' || clock.now() < deadline; read = 'synced') {
      const [folder = null, ...stats] = await this.stats(changes, read);
      let operations: Operation<Written>[];
      try {
        operations = operationsFor(this.folder, folder, changes, stats);
        accept?.(stats);
      } catch (refusal) {
        if (read === 'local') continue;
        throw refusal;
      }
      if (!folder) await this.pool.run((session) => ensurePath(session, this.folder));
      const written = await this.commit(fence, operations);
      if (written) return { ...written, stats };
    }
    throw keptLosing();
  }

  /** Resolves to the last stat that the write gave, or to null if nothing was written because a key is not as expected. */
  private async commit(fence: Fence, operations: readonly Operation<Written>[]): Promise<{ stat?: Stat } | null> {
    const sent = commit(this.pool, fence, operations, 'the write: read the key to see if it was made');
    const results = await sent.catch(tolerate(...RACE_ERRORS));
    const last = results?.findLast(Boolean);
    return results && { stat: last && 'stat' in last ? last.stat : last };
  }

  /** The folder's, and then each key's. */
  private async stats(changes: readonly KeyChange[], read: Freshness): Promise<(Stat | null)[]> {
    const paths = [this.folder, ...changes.map(({ key }) => folderOf(this.root, 'config', key))];
    return this.pool.run(async (session) => {
      const stat = (of: string): Promise<Stat | null> => session.send(exists(of)).catch(tolerate(ErrorCode.noNode));
      const readAll = (): Promise<(Stat | null)[]> => Promise.all(paths.map(stat));
      return read === 'local' ? readAll() : (await session.synced(readAll)).result;
    });
  }
}

function keptLosing(): Problem {
  return new Problem('unavailable', 'other writers kept getting in first, and nothing was written: try again');
}

function noSuchKey(key: string): Problem {
  return new Problem('not-found', `there is no key ${JSON.stringify(key)}`);
}

function cannotExpire(key: string): Problem {
  const cause = `a ZooKeeper client has made the key ${JSON.stringify(key)} as an ephemeral, container or TTL znode`;
  return new Problem('bad-option', `ttl: ${cause}: delete it first`);
}

function stampOf(stat: Stat | undefined): Stamp {
  return { etag: etagOf(stat?.mzxid ?? 0), expiresAt: stat ? expiryOf(stat) : null };
}
