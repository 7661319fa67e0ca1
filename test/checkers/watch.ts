import { ErrorCode } from '../../protocol/zookeeper/codes.ts';
import { parentOf } from '../../protocol/zookeeper/paths.ts';
import { type Answered, answeredCalls, changesOf, describe, isAnswered, isRead, isWrite } from './calls.ts';
import type { Change, Connection, History, Notification } from './history.ts';
import { countLeading, groupBy } from './sorted.ts';

type Effect = Omit<Notification, 'position'>;

interface Watch {
  /** It was set on the state at this zxid... */
  zxid: number;
  /** ...when the znode had last changed at this one, if it existed. */
  readonly changedZxid: number | undefined;
}

/** What the answered writes did. */
interface Timeline {
  readonly byZxid: Map<number, Effect[]>;
  /** In order of zxid. */
  readonly byWatch: Map<string, Effect[]>;
}

/** A watch fires once, in order, and before its client can read the change that caused it. */
export function* checkWatch(history: History): Generator<string> {
  const writes = answeredCalls(history).filter(({ request }) => isWrite(request) && request.op !== 'close');
  const byZxid = new Map(writes.map((call) => [call.reply.zxid, effectsOf(call)]));
  const effects = [...byZxid.values()].flat().sort((a, b) => a.zxid - b.zxid);
  const timeline = { byZxid, byWatch: groupBy(effects, watchFiredBy) };
  for (const connections of groupBy(history.connections, ({ session }) => session).values()) {
    const watches = new SessionWatches(timeline);
    for (const connection of connections) {
      for (const fault of watches.follow(connection)) yield `${connection.client} on ${connection.node}: ${fault}`;
    }
  }
}

class SessionWatches {
  private readonly set = new Map<string, Watch>();
  private seenZxid = 0;

  constructor(private readonly timeline: Timeline) {}

  *follow({ calls, notifications }: Connection): Generator<string> {
    const restores = calls.filter(({ request }) => request.op === 'rewatch').length;
    if (restores === 0) this.set.clear();
    const replies = calls.filter(isAnswered);
    const events = groupBy(notifications, ({ position }) => position);
    for (let position = 0; position <= replies.length; position++) {
      for (const event of events.get(position) ?? []) yield* this.fired(event, position < restores);
      const call = replies[position];
      if (call) yield* this.answered(call);
    }
  }

  /** An event that makes up for a change between two connections carries the node's zxid, not the change's. */
  private *fired(event: Notification, isCatchingUp: boolean): Generator<string> {
    const { type, path, zxid } = event;
    const name = `${type} of ${path} at zxid ${zxid}`;
    const key = watchFiredBy(event);
    const watch = this.set.get(key);
    this.set.delete(key);
    if (!watch) return yield `${name} fired with no watch set`;
    if (zxid <= watch.zxid) yield `${name} is no later than its watch`;
    if (zxid < this.seenZxid) yield `${name} came after zxid ${this.seenZxid}`;
    this.seenZxid = zxid;
    if (isCatchingUp) return;
    if (this.firstChange(key, watch) < zxid) yield `${name} is not the first change since its watch was set`;
    const cause = this.timeline.byZxid.get(zxid);
    if (cause && !cause.some((effect) => effect.type === type && effect.path === path)) {
      yield `${name} is not what that write did`;
    }
  }

  private *answered(call: Answered): Generator<string> {
    const { request, reply } = call;
    this.seenZxid = reply.zxid;
    if (request.op === 'rewatch' && request.moreFollow) return;
    for (const [key, watch] of this.set) {
      // A znode that comes and goes between two connections leaves nothing for setWatches to notice.
      if (request.op === 'rewatch' && watch.changedZxid === undefined) watch.zxid = reply.zxid;
      const missedZxid = this.firstChange(key, watch);
      if (missedZxid > reply.zxid) continue;
      this.set.delete(key);
      yield `the watch on ${key} had not fired for zxid ${missedZxid} by ${describe(call)}`;
    }
    if (!isRead(request)) return;
    const key = `${request.op === 'list' ? 'children' : 'data'} of ${request.path}`;
    const watch = this.set.get(key);
    if (watch && watch.changedZxid !== reply.changedZxid) {
      yield `the watch on ${key} had not fired for the change that shows in ${describe(call)}`;
    }
    const setsWatch = request.watch && (reply.error === ErrorCode.ok || request.op === 'exists');
    if (setsWatch && !watch) this.set.set(key, { zxid: reply.zxid, changedZxid: reply.changedZxid });
  }

  private firstChange(key: string, watch: Watch): number {
    const effects = this.timeline.byWatch.get(key) ?? [];
    return effects[countLeading(effects, ({ zxid }) => zxid <= watch.zxid)]?.zxid ?? Infinity;
  }
}

/** Folders whose children are watched are never deleted, so each event fires just one kind of watch. */
function watchFiredBy({ type, path }: Effect): string {
  return `${type === 'childrenChanged' ? 'children' : 'data'} of ${path}`;
}

function effectsOf({ request, reply: { error, zxid } }: Answered): Effect[] {
  const effectsOfOne = ({ op, path }: Change): Effect[] => {
    if (op === 'check') return [];
    if (op === 'set') return [{ type: 'dataChanged', path, zxid }];
    return [
      { type: op === 'create' ? 'created' : 'deleted', path, zxid },
      { type: 'childrenChanged', path: parentOf(path), zxid },
    ];
  };
  return error === ErrorCode.ok ? changesOf(request).flatMap(effectsOfOne) : [];
}
