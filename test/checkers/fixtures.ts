// A small vocabulary for writing histories by hand.
import {
  type Call,
  type Claim,
  type Connection,
  emptyHistory,
  type History,
  type Reply,
  type Request,
} from './history.ts';
import { checkPromises } from './promises.ts';

/** The names of the promises that a history breaks. */
export function broken(parts: Partial<History>): string[] {
  return [...new Set(checkPromises({ ...emptyHistory(), ...parts }).map(({ name }) => name))];
}

/** Sent at `sentAt`, and answered a millisecond later. */
export function answered(sentAt: number, request: Request, zxid: number, rest: Partial<Reply> = {}): Call {
  return { request, sentAt, reply: { at: sentAt + 1, position: -1, zxid, error: 0, ...rest } };
}

export function unanswered(sentAt: number, request: Request): Call {
  return { request, sentAt };
}

/** Unless a reply says otherwise, it came in turn. */
export function connection(client: string, calls: Call[], rest: Partial<Connection> = {}): Connection {
  const inTurn = calls.map((call, position) =>
    call.reply?.position === -1 ? { ...call, reply: { ...call.reply, position } } : call,
  );
  const session = client.charCodeAt(0) - 'a'.charCodeAt(0) + 1;
  return { client, node: 'm0', session, timeoutMs: 1000, calls: inTurn, notifications: [], ...rest };
}

/** An exclusive claim on one lock, with one lease. */
export function claim(token: number, at: number, until: number, rest: Partial<Claim> = {}): Claim {
  const terms = { kind: 'locks', name: 'job', shared: false, permits: 1, ttlMs: 1000 } as const;
  return { ...terms, id: `claim ${token}`, askedAt: 0, leases: [{ at, until, token }], fencedZxids: [], ...rest };
}
