import { type AclEntry, OPEN_ACL } from '../../protocol/zookeeper/acl.ts';
import type { Writer } from '../../protocol/writer.ts';

/** Roughly what V8 spends on a znode and its index entries, besides its path and data. */
const ZNODE_OVERHEAD_BYTES = 400;
const ACL_ENTRY_OVERHEAD_BYTES = 200;

/** What ends a znode, other than a delete. Null for a persistent one. */
export type Lifetime =
  | { readonly kind: 'ephemeral'; readonly sessionId: number }
  | { readonly kind: 'container' }
  | { readonly kind: 'ttl'; readonly ttlMs: number }
  | null;

export class Znode {
  mzxid: number;
  pzxid: number;
  mtime: number;
  version = 0;
  aclVersion = 0;
  /** The next sequence number. Deletes leave it alone. */
  childrenCreated = 0;
  children: Set<Znode> | null = null;
  /** The tree's bookkeeping: parts of the digest, and the last snapshot that has dealt with this znode. */
  dataHash = 0;
  pathAndAclHash = 0;
  imageNumber = 0;

  constructor(
    readonly path: string,
    /** One byte in each character: far smaller than a Buffer, and it pins no network chunk. */
    public data: string | null,
    public acl: readonly AclEntry[],
    readonly lifetime: Lifetime,
    readonly czxid: number,
    readonly ctime: number,
  ) {
    this.mzxid = this.pzxid = czxid;
    this.mtime = ctime;
  }

  get childCount(): number {
    return this.children?.size ?? 0;
  }

  get dataLength(): number {
    return this.data?.length ?? 0;
  }

  /** What it counts for against the tree's size limit. */
  get bytes(): number {
    return ZNODE_OVERHEAD_BYTES + 2 * this.path.length + this.dataLength + aclBytes(this.acl);
  }

  writeStat(writer: Writer): void {
    const { childCount, lifetime } = this;
    writer.long(this.czxid).long(this.mzxid).long(this.ctime).long(this.mtime);
    writer.int(this.version);
    writer.int(2 * this.childrenCreated - childCount);
    writer.int(this.aclVersion);
    writer.long(lifetime?.kind === 'ephemeral' ? lifetime.sessionId : 0);
    writer.int(this.dataLength).int(childCount).long(this.pzxid);
  }
}

export function aclBytes(acl: readonly AclEntry[]): number {
  return acl === OPEN_ACL ? 0 : acl.reduce((sum, { id }) => sum + ACL_ENTRY_OVERHEAD_BYTES + 2 * id.length, 0);
}
