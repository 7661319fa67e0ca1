import { NO_HOLDINGS, type OwnedShard, shardCountOf, withHoldings } from '../../../protocol/claims/holdings.ts';
import type { EndReason } from '../../../protocol/claims/problems.ts';
import { hasMembers, LIMITS } from '../../../protocol/claims/terms.ts';
import {
  AcquireOutcome,
  type AcquireRequest,
  type ClaimNotice,
  ClaimOp,
  readAcquireRequest,
  readOwnedShard,
} from '../../../protocol/claims/wire.ts';
import { kindOfFolder, termsOf } from '../../../protocol/claims/znodes.ts';
import type { Reader } from '../../../protocol/reader.ts';
import { tenantRoot, TENANTS_FOLDER } from '../../../protocol/roles.ts';
import type { Writer } from '../../../protocol/writer.ts';
import { OPEN_ACL } from '../../../protocol/zookeeper/acl.ts';
import { ErrorCode, EventType, Permission } from '../../../protocol/zookeeper/codes.ts';
import { isValidPath, parentOf } from '../../../protocol/zookeeper/paths.ts';
import { permits } from '../tree/access.ts';
import { isWithinLimits } from '../tree/limits.ts';
import { refuseFor, type Room, shortageOf } from '../tree/room.ts';
import { mayReach, tenantAt } from '../tree/tenancy.ts';
import type { Change, Sender } from '../tree/transaction.ts';
import { nextSequence } from '../tree/tree.ts';
import { CONTAINER, Znode } from '../tree/znode.ts';
import type { Claims } from './claims.ts';
import { isShardMember, noticeOf, tenureOf, writeHolders } from './listings.ts';
import { fieldsOf, isRecord, withGrant, withRevocation } from './records.ts';
import { holdingsOf, ShardRules } from './shards.ts';

// These decide whether a request succeeds, so they are part of the replicated rules.
const MAX_REVOCATION_REASON_BYTES = 512;
const MAX_END_REASON_LENGTH = 32;
const FIRST_SEQUENCE = '0000000000';

/** The part of the state that claims read or change. */
export interface ClaimScope extends Room {
  zxid: number;
  readonly claims: Claims;
  readonly sessions: ReadonlyMap<number, { readonly timeoutMs: number }>;
}

export interface ClaimListener {
  changed(type: EventType, znode: Znode): void;
  claimChanged(sessionId: number, notice: ClaimNotice): void;
}

/**
 * Acquires, releases, grants and revokes. Any znode may be in a queue, so every other change to the tree passes through
 * here too, by `follow` or `remove`.
 */
export class ClaimRules {
  private readonly shards: ShardRules;

  constructor(
    private readonly state: ClaimScope,
    private readonly listener: ClaimListener,
    /** The time of the entry that is being applied. */
    private readonly time: () => number,
  ) {
    this.shards = new ShardRules(state, (member, record) => {
      this.write(member, record);
      this.notify(member);
    });
  }

  /** Throws `MalformedError` only before it has changed anything. `reply` is null on all nodes but the client's. */
  request(sender: Sender, opCode: number, body: Reader, reply: Writer | null): ErrorCode {
    if (opCode === ClaimOp.acquire) return this.acquire(sender, readAcquireRequest(body), reply);
    const path = body.string();
    const shards = opCode === ClaimOp.releaseShards ? body.list(readOwnedShard) : null;
    const text = shards ? '' : body.string(opCode === ClaimOp.update ? 'latin1' : 'utf8');
    if (!mayReach(sender.identities, path)) return ErrorCode.noAuth;
    const znode = this.state.tree.get(path);
    if (!znode) return ErrorCode.noNode;
    if (opCode === ClaimOp.revoke) return this.revoke(sender, znode, text);
    if (!znode.claim || sessionOf(znode) !== sender.id) return ErrorCode.noAuth;
    if (shards) return this.releaseShards(znode, shards, reply);
    if (opCode === ClaimOp.update) return this.update(znode, text, reply);
    if (text.length > MAX_END_REASON_LENGTH) return ErrorCode.badArguments;
    this.remove(znode, text as EndReason);
    return ErrorCode.ok;
  }

  /**
   * Answers a `setData` that ZooKeeper's rules have refused. If it writes `{"revoked": true}` to a claim, it revokes
   * that, which is how a stock client frees one.
   */
  revokeByWrite(sender: Sender, path: string, data: string | null, reply: Writer | null): ErrorCode {
    const znode = this.state.tree.get(path);
    if (!znode?.claim || !mayReach(sender.identities, path)) return ErrorCode.noAuth;
    const { revoked, reason } = fieldsOf(data);
    if (revoked !== true) return ErrorCode.noAuth;
    const code = this.revoke(sender, znode, typeof reason === 'string' ? reason : '');
    if (reply && code === ErrorCode.ok) znode.writeStat(reply);
    return code;
  }

  /**
   * Answers a `delete` that ZooKeeper's rules have refused. A revoked claim will soon be gone, but only the leader knows
   * when its lease has run out. So its deleter gets the error that tells a client to try again. A sidecar of
   * rules version 1 needs that: it revokes by marking, waiting one ttl and deleting, and may be a moment early.
   */
  refuseDelete(sender: Sender, path: string): ErrorCode {
    const znode = this.state.tree.get(path);
    const isRevoked = znode && this.state.claims.revocations.has(znode) && mayReach(sender.identities, path);
    return isRevoked ? ErrorCode.connectionLoss : ErrorCode.noAuth;
  }

  /** The work since the last call that the sizes of the commands do not show. */
  takeWorkBytes(): number {
    const { workBytes } = this.shards;
    this.shards.workBytes = 0;
    return workBytes;
  }

  evict(path: string, token: number): void {
    const { state } = this;
    const znode = state.tree.get(path);
    if (znode?.czxid !== token || !state.claims.revocations.has(znode)) return;
    state.zxid++;
    this.remove(znode, 'revoked');
  }

  /**
   * Brings the queues up to date with what a stock request has changed, and tells the listener. In the list, a create or
   * a delete is followed by the change to its parent.
   */
  follow(sender: Sender, changes: readonly Change[]): void {
    const { claims } = this.state;
    let child: Change | undefined;
    for (const change of changes) {
      this.listener.changed(change.type, change.znode);
      if (change.type !== EventType.childrenChanged) child = change;
      else if (child?.type === EventType.created) claims.created(child.znode, change.znode);
      else if (child) this.noteRemoval(child.znode, change.znode, 'released');
      // The owner has purged a tenant. A tenant can delete its own root too, but that must not erase its history.
      const tenant = change.type === EventType.deleted ? tenantAt(change.znode.path) : undefined;
      const isPurged = tenant !== undefined && change.znode.path === tenantRoot(tenant);
      if (isPurged && mayReach(sender.identities, TENANTS_FOLDER)) claims.history.forgetTenant(tenant);
    }
  }

  /** Deletes any znode that has no children. The reason matters only for a claim. */
  remove(znode: Znode, reason: EndReason): void {
    const { tree, zxid } = this.state;
    tree.delete(znode, zxid);
    this.listener.changed(EventType.deleted, znode);
    const parent = tree.get(parentOf(znode.path));
    if (!parent) return;
    this.listener.changed(EventType.childrenChanged, parent);
    this.noteRemoval(znode, parent, reason);
  }

  /**
   * Takes one step of what follows a removal: a grant, the passing on of shards, or the end of an emptied folder. One
   * release can grant thousands of shared claims, so that is not done in one go. Returns false if there was nothing to
   * do.
   */
  grantOne(): boolean {
    const { state } = this;
    const queue = state.claims.awaitingGrants.at(-1);
    if (!queue) return false;
    const granted = queue.grantNext();
    if (granted) {
      this.grant(granted);
      return true;
    }
    state.claims.awaitingGrants.pop();
    this.shards.handOutFreed(queue);
    const { folder } = queue;
    // A stock client that has made the folder counts on it to stay for a while, as it would in ZooKeeper.
    if (folder.childCount > 0 || !folder.isClaimFolder || folder.lifetime?.kind !== 'container') return true;
    if (!state.tree.get(folder.path)) return true;
    state.zxid++;
    this.remove(folder, 'released');
    return true;
  }

  private acquire(sender: Sender, request: AcquireRequest, reply: Writer | null): ErrorCode {
    const { state } = this;
    const { tree, claims, zxid } = state;
    const time = this.time();
    const existing = tree.get(request.folder);
    const sequence = existing ? nextSequence(existing) : FIRST_SEQUENCE;
    const path = `${request.folder}/${request.prefix}${sequence ?? ''}`;
    const terms = sequence === null ? null : termsOf(path);
    if (!mayReach(sender.identities, request.folder)) return ErrorCode.noAuth;
    if (!terms || !isWellFormed(request, path)) return ErrorCode.badArguments;

    // The data is empty and not null, since kazoo's semaphore decodes it.
    const folder = existing ?? new Znode(request.folder, '', OPEN_ACL, CONTAINER, zxid, time);
    const missing = existing ? [] : [folder];
    let base = existing;
    for (let above = folder.path; !base;) {
      above = parentOf(above);
      base = tree.get(above);
      if (base) break;
      if (!mayReach(sender.identities, above)) return ErrorCode.noAuth;
      missing.unshift(new Znode(above, null, OPEN_ACL, null, zxid, time));
    }
    if (!permits(base.acl, Permission.create, sender.identities)) return ErrorCode.noAuth;
    if (!existing && !claims.admits(base, null)) return ErrorCode.noAuth;
    if (base.lifetime?.kind === 'ephemeral') return ErrorCode.noChildrenForEphemerals;
    if (tree.get(path)) return ErrorCode.nodeExists;

    const queue = claims.buildQueueIn(folder);
    const agreedPermits = hasMembers(queue.kind) ? undefined : queue.terms?.permits;
    if (agreedPermits !== undefined && agreedPermits !== terms.permits) {
      reply?.byte(AcquireOutcome.permitsDiffer).long(agreedPermits);
      return ErrorCode.ok;
    }
    const isSharded = queue.kind === 'shards';
    const agreedCount = isSharded ? this.shards.countOf(queue) : undefined;
    if (agreedCount !== undefined && agreedCount !== shardCountOf(path)) {
      reply?.byte(AcquireOutcome.countDiffers).long(agreedCount);
      return ErrorCode.ok;
    }
    const holds = queue.hasRoomFor(terms);
    if (!holds && !request.mayWait) {
      if (reply) writeHolders(reply.byte(AcquireOutcome.busy), folder, queue.holders(), sender.identities);
      return ErrorCode.ok;
    }

    const lifetime = { kind: 'ephemeral', sessionId: sender.id, claim: { heldSince: holds ? time : null } } as const;
    const record = isSharded ? withHoldings(request.record, NO_HOLDINGS) : request.record;
    const znode = new Znode(path, holds ? withGrant(record, time) : record, OPEN_ACL, lifetime, zxid, time);
    const made = [...missing, znode];
    const extraBytes = made.reduce((sum, { bytes }) => sum + bytes, 0);
    const shortage = shortageOf(state, tree.usage.of(tenantAt(path)), extraBytes, 'claim');
    if (shortage) return refuseFor(shortage, reply);
    for (const child of made) {
      child.isClaimFolder = child !== znode;
      tree.create(child, base);
      if (child !== znode) claims.created(child, base);
      this.listener.changed(EventType.created, child);
      this.listener.changed(EventType.childrenChanged, base);
      base = child;
    }
    claims.addClaim(queue, znode, terms);
    if (isSharded) this.shards.joined(queue, znode);
    reply
      ?.byte(holds ? AcquireOutcome.held : AcquireOutcome.waiting)
      .string(path)
      .long(zxid);
    return ErrorCode.ok;
  }

  private update(znode: Znode, record: string, reply: Writer | null): ErrorCode {
    if (!isRecord(record)) return ErrorCode.badArguments;
    const heldSince = znode.claim?.heldSince ?? null;
    const revocation = this.state.claims.revocationOf(znode);
    const sharded = isShardMember(znode) ? withHoldings(record, holdingsOf(znode)) : record;
    const granted = heldSince === null ? sharded : withGrant(sharded, heldSince);
    const data = revocation ? withRevocation(granted, revocation.reason) : granted;
    const shortage = shortageOf(this.state, znode.account, data.length - znode.dataLength, 'claim');
    if (shortage) return refuseFor(shortage, reply);
    this.write(znode, data);
    return ErrorCode.ok;
  }

  private releaseShards(member: Znode, shards: readonly OwnedShard[], reply: Writer | null): ErrorCode {
    const folder = this.state.tree.get(parentOf(member.path));
    const queue = folder && this.state.claims.guardedQueueIn(folder);
    if (queue?.kind !== 'shards') return ErrorCode.badArguments;
    const shortage = this.shards.release(queue, member, shards);
    return shortage ? refuseFor(shortage, reply) : ErrorCode.ok;
  }

  /**
   * A znode with a lease is marked now, and the leader evicts it a ttl later unless its holder leaves first. A stock
   * recipe promises its app no time, so its znode goes at once.
   */
  private revoke(sender: Sender, znode: Znode, reason: string): ErrorCode {
    const { tree, claims, sessions } = this.state;
    const folder = tree.get(parentOf(znode.path));
    if (!folder || !kindOfFolder(folder.path) || !termsOf(znode.path)) return ErrorCode.badArguments;
    if (Buffer.byteLength(reason) > MAX_REVOCATION_REASON_BYTES) return ErrorCode.badArguments;
    if (!permits(folder.acl, Permission.delete, sender.identities)) return ErrorCode.noAuth;
    if (znode.childCount > 0) return ErrorCode.notEmpty;
    if (claims.revocations.has(znode)) return ErrorCode.ok;

    const { ttlMs } = fieldsOf(znode.data);
    const timeoutMs = sessions.get(sessionOf(znode))?.timeoutMs ?? 0;
    const statedMs = typeof ttlMs === 'number' && ttlMs > 0 ? Math.ceil(ttlMs) : undefined;
    const waitMs = Math.min(timeoutMs, statedMs ?? (znode.claim ? timeoutMs : 0));
    if (waitMs === 0) {
      this.remove(znode, 'revoked');
      return ErrorCode.ok;
    }
    claims.revocations.set(znode, { waitMs, reason: Buffer.from(reason).toString() });
    this.write(znode, withRevocation(znode.data ?? '', reason));
    this.notify(znode);
    return ErrorCode.ok;
  }

  /** A stock client finds out for itself that it holds. */
  private grant(znode: Znode): void {
    const { claim } = znode;
    if (!claim) return;
    this.state.zxid++;
    // The write comes first, since a snapshot that is under way takes the znode as it was just before a write.
    this.write(znode, withGrant(znode.data ?? '', this.time()));
    this.state.tree.markHeld(claim, this.time());
    this.notify(znode);
  }

  /** It asks for no room, because a full tree must not stop a grant or a revocation. */
  private write(znode: Znode, data: string): void {
    this.state.tree.setData(znode, data, this.state.zxid, this.time());
    this.listener.changed(EventType.dataChanged, znode);
  }

  private notify(znode: Znode): void {
    const notice = noticeOf(znode, this.state.claims.revocationOf(znode));
    if (notice) this.listener.claimChanged(sessionOf(znode), notice);
  }

  private noteRemoval(znode: Znode, parent: Znode, reason: EndReason): void {
    const { claims } = this.state;
    const wasRevoked = claims.revocations.delete(znode);
    const queue = claims.guardedQueueIn(parent);
    if (znode.claim && queue?.kind === 'shards') this.shards.left(queue, znode);
    claims.removed(znode, parent);
    if (!znode.claim) return;
    const tenure = tenureOf(znode, parent.path, { at: this.time(), reason: wasRevoked ? 'revoked' : reason });
    if (tenure) claims.history.add(tenure);
  }
}

function isWellFormed({ folder, prefix, record }: AcquireRequest, path: string): boolean {
  const kind = kindOfFolder(folder);
  if (kind === 'shards' && !(shardCountOf(path) >= 1 && shardCountOf(path) <= LIMITS.shards)) return false;
  const isClaimPath = kind !== undefined && !prefix.includes('/');
  return isClaimPath && isRecord(record) && isWithinLimits(path) && isValidPath(path);
}

/** Zero, which is no session's id, for a znode that is not ephemeral. */
function sessionOf({ lifetime }: Znode): number {
  return lifetime?.kind === 'ephemeral' ? lifetime.sessionId : 0;
}
