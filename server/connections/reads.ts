// The requests that a node answers from its own tree. Each writes its reply's body, and returns the reply's code.
import { MalformedError, type Reader } from '../../protocol/reader.ts';
import type { Writer } from '../../protocol/writer.ts';
import { type Identity, writeAcl } from '../../protocol/zookeeper/acl.ts';
import { ErrorCode, OpCode, Permission } from '../../protocol/zookeeper/codes.ts';
import { MAX_MULTI_OPERATIONS } from '../limits.ts';
import { permits, userOf } from '../tree/access.ts';
import { readBatch } from '../tree/requests.ts';
import { mayReach } from '../tree/tenancy.ts';
import type { Tree } from '../tree/tree.ts';
import type { Znode } from '../tree/znode.ts';
import { addWatch, checkOrRemoveWatches } from './watch-requests.ts';
import { type Watcher, type Watches, WatchKind } from './watches.ts';

const MAX_MULTI_READ_REPLY_BYTES = 16 * 1024 * 1024;

/** A connection, as a read sees it. */
export interface Viewer extends Watcher {
  readonly sessionId: number;
  readonly identities: readonly Identity[];
  readonly output: Writer;
  readonly tree: Tree;
  readonly watches: Watches;
}

/** Throws `MalformedError` for a body that can't be read. An unknown opcode is `unimplemented`. */
export function answerRead(viewer: Viewer, opCode: number, body: Reader): ErrorCode {
  switch (opCode) {
    case OpCode.getData:
      return getData(viewer, readPath(body), body.boolean());
    case OpCode.exists:
      return exists(viewer, readPath(body), body.boolean());
    case OpCode.getChildren:
    case OpCode.getChildren2:
      return getChildren(viewer, readPath(body), body.boolean(), opCode === OpCode.getChildren2);
    case OpCode.sync:
      viewer.output.string(body.nullableString());
      return ErrorCode.ok;
    case OpCode.getAcl:
      return getAcl(viewer, readPath(body));
    case OpCode.multiRead:
      return multiRead(viewer, body);
    case OpCode.getAllChildrenNumber:
      return countDescendants(viewer, readPath(body));
    case OpCode.getEphemerals:
      return getEphemerals(viewer, body.nullableString() ?? '');
    case OpCode.whoAmI:
      return whoAmI(viewer);
    case OpCode.addWatch:
      return addWatch(viewer, body);
    case OpCode.checkWatches:
    case OpCode.removeWatches:
      return checkOrRemoveWatches(viewer, body, opCode === OpCode.removeWatches);
    case OpCode.reconfig:
      return ErrorCode.reconfigDisabled;
    default:
      return ErrorCode.unimplemented;
  }
}

function readPath(body: Reader): string {
  return body.string() || '/';
}

function find(viewer: Viewer, path: string, permission: number = Permission.read): Znode | ErrorCode {
  if (!mayReach(viewer.identities, path)) return ErrorCode.noAuth;
  const znode = viewer.tree.get(path);
  if (!znode) return ErrorCode.noNode;
  return permits(znode.acl, permission, viewer.identities) ? znode : ErrorCode.noAuth;
}

function getData(viewer: Viewer, path: string, watch: boolean): ErrorCode {
  const znode = find(viewer, path);
  if (typeof znode === 'number') return znode;
  if (watch && !viewer.watches.add(viewer, znode.path, WatchKind.data)) return ErrorCode.quotaExceeded;
  znode.writeStat(viewer.output.string(znode.data, 'latin1'));
  return ErrorCode.ok;
}

function exists(viewer: Viewer, path: string, watch: boolean): ErrorCode {
  if (path.includes('\0')) return ErrorCode.badArguments;
  const znode = find(viewer, path);
  if (znode === ErrorCode.noAuth) return znode;
  if (watch && !viewer.watches.add(viewer, path, WatchKind.data)) return ErrorCode.quotaExceeded;
  if (typeof znode === 'number') return znode;
  znode.writeStat(viewer.output);
  return ErrorCode.ok;
}

function getChildren(viewer: Viewer, path: string, watch: boolean, withStat: boolean): ErrorCode {
  const znode = find(viewer, path);
  if (typeof znode === 'number') return znode;
  if (watch && !viewer.watches.add(viewer, znode.path, WatchKind.children)) return ErrorCode.quotaExceeded;
  const nameStart = path === '/' ? 1 : path.length + 1;
  const output = viewer.output.int(znode.childCount);
  for (const child of znode.children ?? []) output.string(child.path.slice(nameStart));
  if (withStat) znode.writeStat(output);
  return ErrorCode.ok;
}

function getAcl(viewer: Viewer, path: string): ErrorCode {
  const znode = find(viewer, path, Permission.read | Permission.admin);
  if (typeof znode === 'number') return znode;
  // A password's hash can be cracked at leisure, so only those who could change it anyway may see it.
  const isAdmin = permits(znode.acl, Permission.admin, viewer.identities);
  const shown = znode.acl.map((entry) =>
    isAdmin || entry.scheme !== 'digest' ? entry : { ...entry, id: `${userOf(entry)}:x` },
  );
  writeAcl(viewer.output, shown);
  znode.writeStat(viewer.output);
  return ErrorCode.ok;
}

function multiRead(viewer: Viewer, body: Reader): ErrorCode {
  const reads = readBatch(body, (opCode) => {
    if (opCode !== OpCode.getData && opCode !== OpCode.getChildren) throw new MalformedError('not a read');
    const path = readPath(body);
    body.boolean();
    return { opCode, path };
  });
  if (reads.length > MAX_MULTI_OPERATIONS) return ErrorCode.badArguments;
  const { output } = viewer;
  const replyStart = output.length;
  for (const { opCode, path } of reads) {
    const start = output.length;
    if (start - replyStart > MAX_MULTI_READ_REPLY_BYTES) return ErrorCode.quotaExceeded;
    output.int(opCode).boolean(false).int(ErrorCode.ok);
    const code = opCode === OpCode.getData ? getData(viewer, path, false) : getChildren(viewer, path, false, false);
    if (code === ErrorCode.ok) continue;
    output.truncate(start);
    output.int(OpCode.error).boolean(false).int(code).int(code);
  }
  output.int(-1).boolean(true).int(-1);
  return ErrorCode.ok;
}

function countDescendants(viewer: Viewer, path: string): ErrorCode {
  const top = find(viewer, path);
  if (typeof top === 'number') return top;
  let count = 0;
  const parents = [top];
  for (let parent = parents.pop(); parent; parent = parents.pop()) {
    count += parent.childCount;
    for (const child of parent.children ?? []) if (child.children) parents.push(child);
  }
  viewer.output.int(count);
  return ErrorCode.ok;
}

function getEphemerals(viewer: Viewer, prefix: string): ErrorCode {
  const start = ['', '/'].includes(prefix.trim()) ? '' : prefix;
  const matching = [...viewer.tree.ephemeralsOf(viewer.sessionId)].filter(({ path }) => path.startsWith(start));
  viewer.output.list(matching, (output, { path }) => output.string(path));
  return ErrorCode.ok;
}

function whoAmI({ output, identities }: Viewer): ErrorCode {
  output.list(identities, (_, identity) => output.string(identity.scheme).string(userOf(identity)));
  return ErrorCode.ok;
}
