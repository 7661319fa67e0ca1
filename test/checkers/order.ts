import { describe, isWrite, zxidKnownBefore } from './calls.ts';
import type { Call, History } from './history.ts';
import { checkRegisters } from './linearizability.ts';

/**
 * Writes are linearizable, and so are reads after a sync. A session's requests take effect in the order sent, and its
 * view never goes back. It gives up if more than `maxWorlds` orders of unanswered writes are possible at once.
 */
export function* checkOrder(history: History, maxWorlds = 200_000): Generator<string> {
  const knownBefore = zxidKnownBefore(history);
  const views = new Map<number, number>();
  const writes = new Map<number, Call>();
  for (const connection of history.connections) {
    for (const [position, call] of connection.calls.entries()) {
      const { request, sentAt, reply } = call;
      if (!reply) continue;
      const fault = (what: string): string => `${what}: ${describe(call, connection)}`;
      const isChange = isWrite(request);
      const metZxid = isChange ? reply.zxid - 1 : reply.zxid;
      const view = views.get(connection.session) ?? connection.session;
      views.set(connection.session, reply.zxid);

      if (reply.position !== position) yield fault('answered out of turn');
      if (metZxid < view) yield fault(`the session had already seen zxid ${view}`);
      if ((isChange || request.op === 'sync') && metZxid < knownBefore(sentAt)) {
        yield fault(`zxid ${knownBefore(sentAt)} was known before it was sent`);
      }
      if (!isChange) continue;
      const rival = writes.get(reply.zxid);
      if (rival) yield fault(`it shares its zxid with ${describe(rival)}`);
      writes.set(reply.zxid, call);
    }
  }
  yield* checkRegisters(history, knownBefore, maxWorlds);
}
