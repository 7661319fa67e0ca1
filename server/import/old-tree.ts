import { MalformedError } from '../../protocol/reader.ts';
import { parentOf } from '../../protocol/zookeeper/paths.ts';
import { builtIns, Tree } from '../tree/tree.ts';
import type { Znode } from '../tree/znode.ts';

/** It lists ZooKeeper's servers, and Curator would follow it back to them. */
const CONFIG_PATH = '/zookeeper/config';

/**
 * A ZooKeeper's znodes and sessions while its log is replayed. Its snapshots may include later changes, so on the way
 * a change can name a znode that is missing, and a znode can lack its parent.
 */
export class OldTree {
  readonly znodes = new Map<string, Znode>();
  readonly sessionTimeouts = new Map<bigint, number>();
  /** Ephemeral znodes are only tracked by path, since none is imported. */
  private readonly owners = new Map<string, bigint>();
  private readonly owned = new Map<bigint, Set<string>>();

  static empty(): OldTree {
    const old = new OldTree();
    for (const znode of builtIns()) old.put(znode, null);
    return old;
  }

  get ephemeralCount(): number {
    return this.owners.size;
  }

  put(znode: Znode, owner: bigint | null): void {
    const { path } = znode;
    this.forget(path);
    if (owner === null) {
      this.znodes.set(path, znode);
    } else {
      this.owners.set(path, owner);
      this.owned.set(owner, (this.owned.get(owner) ?? new Set<string>()).add(path));
    }
  }

  /** It replaces any copy from the snapshot, since the rest of the log has all that happened to it since. */
  create(znode: Znode, owner: bigint | null, parentCounter: number | null): void {
    this.put(znode, owner);
    const parent = this.znodes.get(parentOf(znode.path));
    const counter = parentCounter ?? (parent?.childrenCreated ?? 0) + 1;
    if (!parent || counter <= parent.childrenCreated) return;
    parent.childrenCreated = counter;
    parent.pzxid = znode.czxid;
  }

  delete(path: string, zxid: number): void {
    this.forget(path);
    const parent = this.znodes.get(parentOf(path));
    if (parent) parent.pzxid = Math.max(parent.pzxid, zxid);
  }

  update(path: string, fields: Partial<Znode>): void {
    const znode = this.znodes.get(path);
    if (znode) Object.assign(znode, fields);
  }

  closeSession(id: bigint, listed: readonly string[], zxid: number): void {
    for (const path of [...listed, ...(this.owned.get(id) ?? [])]) this.delete(path, zxid);
    this.owned.delete(id);
    this.sessionTimeouts.delete(id);
  }

  toTree(): Tree {
    for (const znode of builtIns())
      if (znode.path === CONFIG_PATH || !this.znodes.has(znode.path)) this.put(znode, null);
    const tree = new Tree();
    for (const znode of [...this.znodes.values()].sort((a, b) => a.path.length - b.path.length)) {
      const parent = tree.get(parentOf(znode.path));
      if (!parent && znode.path !== '/') throw new MalformedError(`${znode.path} has no parent`);
      tree.restore(znode, parent);
    }
    return tree;
  }

  private forget(path: string): void {
    const owner = this.owners.get(path);
    if (owner !== undefined) this.owned.get(owner)?.delete(path);
    this.owners.delete(path);
    this.znodes.delete(path);
  }
}
