// A cheap hash that shows whether two replicas have drifted apart. It is no defence against anyone who tries.
import { OPEN_ACL } from '../../protocol/zookeeper/acl.ts';
import type { Znode } from './znode.ts';

export function hashContent({ path, data, acl }: Znode): number {
  let hash = mixText(mixText(data === null ? 1 : 2, path), data ?? '');
  if (acl === OPEN_ACL) return hash;
  for (const { permissions, scheme, id } of acl) hash = mixText(mixText(mix(hash, permissions), scheme), id);
  return hash;
}

/** The tree's digest is the sum of these, so it can follow each change without a walk. */
export function hashZnode(znode: Znode): number {
  const { lifetime } = znode;
  const owner = lifetime?.kind === 'ephemeral' ? lifetime.sessionId : (lifetime?.kind.length ?? 0);
  const zxids = mix(mix(mix(znode.contentHash, znode.czxid), znode.mzxid), znode.pzxid);
  const counters = mix(mix(mix(zxids, znode.version), znode.aclVersion), znode.childrenCreated);
  return mix(mix(counters, znode.mtime), owner);
}

function mix(hash: number, value: number): number {
  const product = Math.imul(hash ^ value, 0x9e3779b1);
  return product ^ (product >>> 15);
}

function mixText(seed: number, text: string): number {
  let hash = seed;
  for (let at = 0; at < text.length; at++) hash = (Math.imul(hash, 31) + text.charCodeAt(at)) | 0;
  return mix(hash, text.length);
}
