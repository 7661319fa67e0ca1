// Ways of looking at a history's ZooKeeper calls that several checkers share.
import { ErrorCode } from '../../protocol/zookeeper/codes.ts';
import type { Call, Change, Connection, History, Read, Reply, Request } from './history.ts';
import { countLeading } from './sorted.ts';

export interface Answered extends Call {
  readonly reply: Reply;
}

export function isAnswered(call: Call): call is Answered {
  return call.reply !== undefined;
}

export function succeeded(call: Call): call is Answered {
  return call.reply?.error === ErrorCode.ok;
}

export function answeredCalls({ connections }: History): Answered[] {
  return connections.flatMap(({ calls }) => calls.filter(isAnswered));
}

export function isRead(request: Request): request is Read {
  return request.op === 'get' || request.op === 'exists' || request.op === 'list';
}

/** A write takes a zxid of its own, even if it fails. */
export function isWrite(request: Request): boolean {
  return request.op === 'close' || changesOf(request).length > 0;
}

export function changesOf(request: Request): readonly Change[] {
  if (request.op === 'multi') return request.changes;
  return 'path' in request && !isRead(request) ? [request] : [];
}

/** The name of the child of `folder` that a request creates, if it does. */
export function createdIn(folder: string, request: Request): string | null {
  return request.op === 'create' && request.path.startsWith(`${folder}/`)
    ? request.path.slice(folder.length + 1)
    : null;
}

export function isListingOf(folder: string, call: Call): call is Answered {
  return call.request.op === 'list' && call.request.path === folder && succeeded(call);
}

/** Tells the highest zxid that any client had been shown before a given time. */
export function zxidKnownBefore(history: History): (time: number) => number {
  const replies = answeredCalls(history)
    .map(({ reply }) => reply)
    .sort((a, b) => a.at - b.at);
  let highest = 0;
  const known = replies.map(({ zxid }) => (highest = Math.max(highest, zxid)));
  return (time) => known[countLeading(replies, ({ at }) => at < time) - 1] ?? 0;
}

export function describe({ request, sentAt, reply }: Call, connection?: Connection): string {
  const sender = connection ? ` by ${connection.client} to ${connection.node}` : '';
  return `${JSON.stringify(request)} sent at ${sentAt}${sender} with reply ${JSON.stringify(reply)?.slice(0, 300)}`;
}
