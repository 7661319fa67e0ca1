// The requests that do nothing but manage watches.
import { MalformedError, type Reader } from '../../protocol/reader.ts';
import { AddWatchMode, ErrorCode, EventType, Permission, WatcherType } from '../../protocol/zookeeper/codes.ts';
import { permits } from '../tree/access.ts';
import { mayReach } from '../tree/tenancy.ts';
import type { Znode } from '../tree/znode.ts';
import type { Viewer } from './reads.ts';
import { writeEvent } from './replies.ts';
import { WatchKind } from './watches.ts';

const KIND_OF_MODE = new Map<number, number>([
  [AddWatchMode.persistent, WatchKind.persistent],
  [AddWatchMode.recursive, WatchKind.recursive],
]);

const KINDS_OF_TYPE = new Map<number, number>([
  [WatcherType.children, WatchKind.children],
  [WatcherType.data, WatchKind.data],
  [WatcherType.any, WatchKind.any],
  [WatcherType.persistent, WatchKind.persistent],
  [WatcherType.recursive, WatchKind.recursive],
]);

export function addWatch(viewer: Viewer, body: Reader): ErrorCode {
  const path = body.string();
  const kind = KIND_OF_MODE.get(body.int());
  if (kind === undefined) throw new MalformedError('unknown watch mode');
  if (!viewer.watches.add(viewer, path, kind)) return ErrorCode.quotaExceeded;
  viewer.output.int(ErrorCode.ok);
  return ErrorCode.ok;
}

export function checkOrRemoveWatches(viewer: Viewer, body: Reader, remove: boolean): ErrorCode {
  const path = body.string();
  const kinds = KINDS_OF_TYPE.get(body.int());
  if (kinds === undefined) throw new MalformedError('unknown watch type');
  if ((viewer.watches.kindsOf(viewer, path) & kinds) === 0) return ErrorCode.noWatcher;
  if (remove) viewer.watches.remove(viewer, path, kinds);
  return ErrorCode.ok;
}

/**
 * Sets the watches that a client had on its last connection, or fires those whose change it has missed. It writes
 * whole events, so call it before the reply is begun. Returns false if there was no room for them all.
 */
export function restoreWatches(viewer: Viewer, body: Reader, withPersistent: boolean, zxid: number): boolean {
  const seenZxid = body.long();
  const readPaths = (): string[] => body.list(() => body.string());
  const [data, exist, children] = [readPaths(), readPaths(), readPaths()];
  const [persistent, recursive] = withPersistent ? [readPaths(), readPaths()] : [[], []];

  const restore = (paths: string[], kind: number, missed: (znode?: Znode) => EventType | null): boolean =>
    paths.every((path) => {
      if (!mayReach(viewer.identities, path)) return true;
      const znode = viewer.tree.get(path);
      const type = missed(znode);
      if (type === null) return viewer.watches.add(viewer, path, kind);
      if (!znode || permits(znode.acl, Permission.read, viewer.identities)) writeEvent(viewer.output, zxid, type, path);
      return true;
    });
  const changedSince = (field: 'mzxid' | 'pzxid', type: EventType) => (znode?: Znode) => {
    if (!znode) return EventType.deleted;
    return znode[field] > seenZxid ? type : null;
  };
  return (
    restore(data, WatchKind.data, changedSince('mzxid', EventType.dataChanged)) &&
    restore(exist, WatchKind.data, (znode) => (znode ? EventType.created : null)) &&
    restore(children, WatchKind.children, changedSince('pzxid', EventType.childrenChanged)) &&
    restore(persistent, WatchKind.persistent, () => null) &&
    restore(recursive, WatchKind.recursive, () => null)
  );
}
