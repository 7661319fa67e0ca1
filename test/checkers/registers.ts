// The sequential model of one folder of znodes, written apart from the server's tree.
import { ANY_VERSION, ErrorCode } from '../../protocol/zookeeper/codes.ts';
import { type Answered, changesOf, isRead } from './calls.ts';
import type { Change, Read, Reply, Request } from './history.ts';

interface Register {
  readonly value: string;
  readonly version: number;
  /** Null if the write that set it was never answered. */
  readonly zxid: number | null;
}

/** By path. */
export type Folder = Readonly<Record<string, Register | undefined>>;

/** All of a request's changes take effect, or none. */
export function write(folder: Folder, request: Request, zxid: number | null): { folder: Folder; error: number } {
  const changed = { ...folder };
  for (const change of changesOf(request)) {
    const before = changed[change.path];
    const error = refusal(change, before);
    if (error !== ErrorCode.ok) return { folder, error };
    if (change.op === 'delete') changed[change.path] = undefined;
    else if ('value' in change) {
      changed[change.path] = { value: change.value, version: before ? before.version + 1 : 0, zxid };
    }
  }
  return { folder: changed, error: ErrorCode.ok };
}

/** The folder after the call, or null if the call can't have had its reply. */
export function step(folder: Folder, { request, reply }: Answered): Folder | null {
  if (isRead(request)) return explains(folder, request, reply) ? folder : null;
  const after = write(folder, request, reply.zxid);
  if (after.error !== reply.error) return null;
  const hasStat = 'value' in request && reply.error === ErrorCode.ok;
  return !hasStat || matches(after.folder[request.path], reply) ? after.folder : null;
}

function refusal(change: Change, register: Register | undefined): number {
  if (change.op === 'create') return register ? ErrorCode.nodeExists : ErrorCode.ok;
  if (!register) return ErrorCode.noNode;
  return change.version === ANY_VERSION || change.version === register.version ? ErrorCode.ok : ErrorCode.badVersion;
}

function explains(folder: Folder, { op, path }: Read, reply: Reply): boolean {
  if (op === 'list') {
    const { names } = reply;
    const count = Object.values(folder).filter(Boolean).length;
    return names?.length === count && new Set(names).size === count && names.every((name) => folder[`${path}/${name}`]);
  }
  const register = folder[path];
  if (!register) return reply.error === ErrorCode.noNode;
  return matches(register, reply) && (op === 'exists' || reply.value === register.value);
}

function matches(register: Register | undefined, { version, changedZxid }: Reply): boolean {
  return register !== undefined && register.version === version && (register.zxid ?? changedZxid) === changedZxid;
}
