// Quorate's own requests for claims, which travel on a ZooKeeper connection beside ZooKeeper's. For each, the client's
// `Operation` stands beside what the node uses to read the request or to write the reply.
import type { Reader } from '../reader.ts';
import type { Writer } from '../writer.ts';
import type { Operation } from '../zookeeper/operations.ts';
import type { OwnedShard } from './holdings.ts';
import type { EndReason } from './problems.ts';

/** The first five are in logs on disks, so they may never change. ZooKeeper's own opcodes end at 107. */
export const ClaimOp = {
  acquire: 7401,
  release: 7402,
  update: 7403,
  revoke: 7404,
  releaseShards: 7405,
  ownClaims: 7411,
  holders: 7412,
  history: 7413,
} as const;

export function isClaimWrite(opCode: number): boolean {
  return opCode >= ClaimOp.acquire && opCode <= ClaimOp.releaseShards;
}

export interface AcquireRequest {
  readonly folder: string;
  /** The znode's name, less its sequence number. It carries the claim's terms. */
  readonly prefix: string;
  /** A JSON object. The node has it as Latin-1, like all data. */
  readonly record: string;
  /** Otherwise this is a try, which leaves nothing behind if it fails. */
  readonly mayWait: boolean;
}

/** A claim's place in its queue: the path of its znode, and the zxid that created that. */
export interface Place {
  readonly path: string;
  readonly token: number;
}

export interface ListedHolder extends Place {
  readonly since: number;
  readonly data: Buffer | null;
}

export const AcquireOutcome = { held: 0, waiting: 1, busy: 2, permitsDiffer: 3, countDiffers: 4 } as const;

export type Acquired =
  | { readonly outcome: 'held' | 'waiting'; readonly place: Place }
  | { readonly outcome: 'busy'; readonly holders: ListedHolder[] }
  | { readonly outcome: 'permitsDiffer'; readonly permits: number }
  | { readonly outcome: 'countDiffers'; readonly count: number };

export function acquire({ folder, prefix, record, mayWait }: AcquireRequest): Operation<Acquired> {
  return {
    opCode: ClaimOp.acquire,
    write: (writer) => writer.string(folder).string(prefix).string(record).boolean(mayWait),
    read: readAcquired,
  };
}

export function readAcquireRequest(reader: Reader): AcquireRequest {
  return {
    folder: reader.string(),
    prefix: reader.string(),
    record: reader.string('latin1'),
    mayWait: reader.boolean(),
  };
}

function readAcquired(reader: Reader): Acquired {
  const outcome = reader.byte();
  if (outcome === AcquireOutcome.busy) return { outcome: 'busy', holders: reader.list(readHolder) };
  if (outcome === AcquireOutcome.permitsDiffer) return { outcome: 'permitsDiffer', permits: reader.long() };
  if (outcome === AcquireOutcome.countDiffers) return { outcome: 'countDiffers', count: reader.long() };
  const place = { path: reader.string(), token: reader.long() };
  return { outcome: outcome === AcquireOutcome.held ? 'held' : 'waiting', place };
}

/** Removes a claim of this session's. The reason goes into the history. */
export function release(path: string, reason: EndReason): Operation<undefined> {
  return withText(ClaimOp.release, path, reason);
}

/** Replaces the record of a claim of this session's. What the node has added to it stays. */
export function update(path: string, record: string): Operation<undefined> {
  return withText(ClaimOp.update, path, record);
}

/** Begins the end of anyone's place in a queue. Its znode goes once no lease on it can be running. */
export function revoke(path: string, reason: string): Operation<undefined> {
  return withText(ClaimOp.revoke, path, reason);
}

/** Gives back shards that are leaving a member of this session's. The tokens make a repeat harmless. */
export function releaseShards(path: string, shards: readonly OwnedShard[]): Operation<undefined> {
  return {
    opCode: ClaimOp.releaseShards,
    write: (writer) => writer.string(path).list(shards, (_, { shard, token }) => writer.int(shard).long(token)),
    read: () => undefined,
  };
}

export function readOwnedShard(reader: Reader): OwnedShard {
  return { shard: reader.int(), token: reader.long() };
}

function withText(opCode: number, path: string, text: string): Operation<undefined> {
  return { opCode, write: (writer) => writer.string(path).string(text), read: () => undefined };
}

/**
 * How a claim stands. A node sends one unasked to the claim's session when it grants or revokes the claim, or changes
 * its shards.
 */
export interface ClaimNotice extends Place {
  readonly holds: boolean;
  /** Null unless it is revoked. Empty if the revoker gave no reason. */
  readonly revokedFor: string | null;
  /** For `parseHoldings`. Null unless it is a member of a set of shards. */
  readonly holdings: string | null;
}

export function writeNotice(writer: Writer, { path, token, holds, revokedFor, holdings }: ClaimNotice): Writer {
  return writer.string(path).long(token).boolean(holds).string(revokedFor).string(holdings);
}

export function readNotice(reader: Reader): ClaimNotice {
  return {
    path: reader.string(),
    token: reader.long(),
    holds: reader.boolean(),
    revokedFor: reader.nullableString(),
    holdings: reader.nullableString(),
  };
}

/** All the claims of this session. It makes up for the notices that were missed between two connections. */
export const ownClaims: Operation<ClaimNotice[]> = {
  opCode: ClaimOp.ownClaims,
  write: () => undefined,
  read: (reader) => reader.list(readNotice),
};

/** The earliest holders of a queue that has a claim in it. */
export function holders(folder: string): Operation<ListedHolder[]> {
  return {
    opCode: ClaimOp.holders,
    write: (writer) => writer.string(folder),
    read: (reader) => reader.list(readHolder),
  };
}

export interface HolderZnode {
  readonly path: string;
  readonly czxid: number;
  readonly ctime: number;
  readonly data: string | null;
}

export function writeHolder(writer: Writer, { path, czxid, ctime, data }: HolderZnode): void {
  writer.string(path).long(czxid).long(ctime).string(data, 'latin1');
}

function readHolder(reader: Reader): ListedHolder {
  return { path: reader.string(), token: reader.long(), since: reader.long(), data: reader.nullableBuffer() };
}

/** The time for which one claim held. Times are the leader's, in milliseconds since 1970. */
export interface Tenure {
  readonly folder: string;
  readonly token: number;
  readonly since: number;
  readonly heldSince: number;
  /** Null while it holds. */
  readonly end: { readonly at: number; readonly reason: string } | null;
  /** The data of its znode, as Latin-1. */
  readonly record: string;
}

/** Snapshots use this encoding too. */
export function writeTenure(writer: Writer, { folder, token, since, heldSince, end, record }: Tenure): void {
  writer
    .string(folder)
    .long(token)
    .long(since)
    .long(heldSince)
    .string(record, 'latin1')
    .boolean(end !== null);
  if (end) writer.long(end.at).string(end.reason);
}

export function readTenure(reader: Reader): Tenure {
  return {
    folder: reader.string(),
    token: reader.long(),
    since: reader.long(),
    heldSince: reader.long(),
    record: reader.string('latin1'),
    end: reader.boolean() ? { at: reader.long(), reason: reader.string() } : null,
  };
}

export interface HistoryQuery {
  /** One `ROOT/KIND` for each kind that is wanted. */
  readonly kindFolders: readonly string[];
  /** As escaped in a path. Null for every name. */
  readonly name: string | null;
  /** Only the claims that held at some time between these two. */
  readonly from: number;
  readonly to: number;
  readonly limit: number;
}

/** The latest grant comes first. */
export function history({ kindFolders, name, from, to, limit }: HistoryQuery): Operation<Tenure[]> {
  return {
    opCode: ClaimOp.history,
    write(writer) {
      writer.list(kindFolders, (_, folder) => writer.string(folder));
      writer.string(name).long(from).long(to).int(limit);
    },
    read: (reader) => reader.list(readTenure),
  };
}

export function readHistoryQuery(reader: Reader): HistoryQuery {
  const kindFolders = reader.list(() => reader.string());
  return { kindFolders, name: reader.nullableString(), from: reader.long(), to: reader.long(), limit: reader.int() };
}
