import type { Znode } from './znode.ts';

/** Time for whoever made a container to give it its first child. */
const UNUSED_CONTAINER_MS = 60_000;

/** A container must have been empty since `idleSinceZxid`, so that a busy lock's folder isn't swept between uses. */
export function isDueForSweep(znode: Znode, time: number, idleSinceZxid: number): boolean {
  const { lifetime } = znode;
  if (znode.childCount > 0) return false;
  if (lifetime?.kind === 'ttl') return time - znode.mtime > lifetime.ttlMs;
  if (lifetime?.kind !== 'container') return false;
  return znode.childrenCreated > 0 ? znode.pzxid <= idleSinceZxid : time - znode.ctime > UNUSED_CONTAINER_MS;
}
