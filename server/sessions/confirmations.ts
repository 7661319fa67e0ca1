import type { Confirm, Confirmed } from '../peers/messages.ts';

/** Renewals are gathered for this long, and an unanswered question is repeated with them. */
const RENEW_EVERY_MS = 200;

export const NO_SESSION = 0;

interface Waiter {
  readonly sessionId: number;
  readonly done: (sessionIsAlive: boolean) => void;
}

/** This node's side of pings, syncs and session renewals: one question to the leader at a time, for all its clients. */
export class Confirmations {
  private waiters: Waiter[] = [];
  private readonly active = new Set<number>();
  private asked: { readonly id: number; readonly sessionIds: Set<number>; readonly waiters: Waiter[] } | null = null;
  private askedAt = -Infinity;
  private readonly answered: { readonly answer: Confirmed; readonly waiters: Waiter[] }[] = [];

  /** `nextId` starts at random, so that an answer meant for an earlier process matches nothing. */
  constructor(
    private readonly now: () => number,
    private nextId: number,
  ) {}

  /** The session's client has been heard from. */
  renew(sessionId: number): void {
    this.active.add(sessionId);
  }

  /**
   * Calls back once a quorum has backed the leader in a round begun after this call, and this node has applied all
   * that was committed before it. If the session was alive then, it lasts a full timeout from before that round.
   */
  confirm(sessionId: number, done: Waiter['done']): void {
    this.waiters.push({ sessionId, done });
  }

  /** The leader or the link to it has changed. */
  askAgain(): void {
    this.askedAt = -Infinity;
  }

  get hasQuestion(): boolean {
    return this.asked === null && this.waiters.length > 0;
  }

  takeRequest(): Confirm | null {
    if (!this.asked && this.active.size === 0 && this.waiters.length === 0) return null;
    if (!this.hasQuestion && this.now() - this.askedAt < RENEW_EVERY_MS) return null;
    if (!this.asked) {
      this.asked = { id: this.nextId++, sessionIds: new Set(), waiters: this.waiters };
      this.waiters = [];
    }
    const { id, sessionIds, waiters } = this.asked;
    for (const { sessionId } of waiters) if (sessionId !== NO_SESSION) sessionIds.add(sessionId);
    for (const sessionId of this.active) sessionIds.add(sessionId);
    this.active.clear();
    this.askedAt = this.now();
    return { type: 'confirm', id, sessionIds: [...sessionIds] };
  }

  receive(answer: Confirmed): void {
    if (this.asked?.id !== answer.id) return;
    if (this.asked.waiters.length > 0) this.answered.push({ answer, waiters: this.asked.waiters });
    this.asked = null;
  }

  release(appliedIndex: number): void {
    for (let [next] = this.answered; next && next.answer.index <= appliedIndex; [next] = this.answered) {
      this.answered.shift();
      const lost = new Set(next.answer.lostSessionIds);
      for (const { sessionId, done } of next.waiters) done(!lost.has(sessionId));
    }
  }
}
