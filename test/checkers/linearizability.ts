// Looks for one order of all calls on a folder of registers that explains every reply.
//
// The zxids in the replies propose the order of the answered calls, which leaves only the unanswered writes to search
// over. Nothing rests on those zxids being honest: order.ts holds them to real time, and this file to the model.
import { parentOf } from '../../protocol/zookeeper/paths.ts';
import { type Answered, answeredCalls, changesOf, describe, isAnswered, isRead, isWrite } from './calls.ts';
import { type Connection, type History, REGISTERS, type Request } from './history.ts';
import { type Folder, step, write } from './registers.ts';
import { groupBy } from './sorted.ts';

/** The writes on one folder that a connection left unanswered. Any first few may have been applied, in order. */
interface Tail {
  readonly writes: readonly { readonly request: Request; readonly afterZxid: number }[];
  /** The client's next handshake came before this zxid, and fenced them off. */
  readonly lastZxid: number;
}

/** One way that things may have gone. */
interface World {
  readonly folder: Folder;
  /** For each open tail, how many of its writes have been applied. */
  readonly applied: readonly number[];
  /** The last zxid used. */
  readonly zxid: number;
}

export function* checkRegisters(
  history: History,
  knownBefore: (time: number) => number,
  maxWorlds: number,
): Generator<string> {
  const answered = answeredCalls(history);
  const taken = new Set(answered.filter(({ request }) => isWrite(request)).map(({ reply }) => reply.zxid));
  const tails = groupBy(tailsOf(history, knownBefore), ({ writes }) => folderOf(writes[0]!.request));
  for (const [folder, calls] of groupBy(answered, ({ request }) => folderOf(request))) {
    const failure = folder === null ? null : search(calls, tails.get(folder) ?? [], taken, maxWorlds);
    if (failure) yield `${folder}: ${failure}`;
  }
}

function search(calls: Answered[], tails: Tail[], taken: ReadonlySet<number>, maxWorlds: number): string | null {
  const startOf = (tail: Tail): number => tail.writes[0]!.afterZxid;
  const upcoming = tails.sort((a, b) => startOf(b) - startOf(a));
  let open: Tail[] = [];
  let worlds: World[] = [{ folder: {}, applied: [], zxid: 0 }];

  for (const call of calls.sort((a, b) => zxidBefore(a) - zxidBefore(b) || a.reply.zxid - b.reply.zxid)) {
    const { zxid } = call.reply;
    while (upcoming.length > 0 && startOf(upcoming.at(-1)!) < zxid) {
      open.push(upcoming.pop()!);
      worlds = worlds.map((world) => ({ ...world, applied: [...world.applied, 0] }));
    }
    const before =
      open.length === 0 && worlds.length === 1 ? worlds : branch(worlds, open, zxidBefore(call), taken, maxWorlds);
    if (!before) return `gave up: over ${maxWorlds} orders remain before ${describe(call)}`;
    const staysOpen = open.map(({ lastZxid }) => lastZxid > zxid);
    open = open.filter((_, index) => staysOpen[index]);
    worlds = before.flatMap((world) => {
      const folder = step(world.folder, call);
      return folder ? { folder, applied: world.applied.filter((_, index) => staysOpen[index]), zxid } : [];
    });
    if (worlds.length === 0) {
      return `no order explains ${describe(call)}; one state before it is ${JSON.stringify(before[0]?.folder)}`;
    }
  }
  return null;
}

/** Every distinct world that unanswered writes can lead to by `upToZxid`. Null if there are too many. */
function branch(
  worlds: World[],
  open: Tail[],
  upToZxid: number,
  taken: ReadonlySet<number>,
  maxWorlds: number,
): World[] | null {
  const found = new Map<string, World>();
  const queue = [...worlds];
  for (const world of queue) {
    const registers = Object.entries(world.folder).filter(([, register]) => register);
    const key = JSON.stringify([world.applied, registers.sort(([a], [b]) => (a < b ? -1 : 1))]);
    // Of two equal worlds, the one that has used fewer zxids can do all that the other can.
    if ((found.get(key)?.zxid ?? Infinity) <= world.zxid) continue;
    if (found.set(key, world).size > maxWorlds) return null;
    for (const [index, { writes, lastZxid }] of open.entries()) {
      const count = world.applied[index]!;
      const next = writes[count];
      if (!next) continue;
      let zxid = Math.max(world.zxid, next.afterZxid) + 1;
      while (zxid <= upToZxid && taken.has(zxid)) zxid++;
      if (zxid > Math.min(upToZxid, lastZxid)) continue;
      const { folder } = write(world.folder, next.request, null);
      queue.push({ folder, applied: world.applied.with(index, count + 1), zxid });
    }
  }
  return [...found.values()];
}

function* tailsOf({ connections }: History, knownBefore: (time: number) => number): Generator<Tail> {
  const fences = new Map<string, number>();
  for (const connection of connections.toReversed()) {
    const lastZxid = fences.get(connection.client) ?? Infinity;
    yield* tailsOn(connection, lastZxid, knownBefore);
    const first = connection.calls.find(isAnswered);
    if (first) fences.set(connection.client, zxidBefore(first));
  }
}

function* tailsOn({ calls, session }: Connection, lastZxid: number, knownBefore: (time: number) => number) {
  const seenZxid = calls.findLast(isAnswered)?.reply.zxid ?? session;
  const writes = calls
    .filter((call) => !call.reply && isWrite(call.request))
    .map(({ request, sentAt }) => ({ request, afterZxid: Math.max(seenZxid, knownBefore(sentAt)) }));
  for (const group of groupBy(writes, ({ request }) => folderOf(request)).values()) yield { writes: group, lastZxid };
}

/** The zxid of the state that the call met. */
function zxidBefore({ request, reply }: Answered): number {
  return isWrite(request) ? reply.zxid - 1 : reply.zxid;
}

function folderOf(request: Request): string | null {
  const path = isRead(request) ? request.path : changesOf(request)[0]?.path;
  const folder = path !== undefined && request.op !== 'list' ? parentOf(path) : path;
  return folder?.startsWith(`${REGISTERS}/`) ? folder : null;
}
