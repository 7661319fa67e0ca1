import type { Session } from '../state/state.ts';

/** When each session expires. Only a leader has these, and each new one starts every session afresh. */
export class Deadlines {
  private readonly deadlines = new Map<number, number>();
  /** Condemned: their expiry is in the log, but not yet applied. */
  private readonly expiring = new Set<number>();
  /** Never later than any deadline, so that most ticks look at none. */
  private earliest = Infinity;

  /** Returns false if it is too late. */
  renew(session: Session | undefined, now: number): boolean {
    if (!session || this.expiring.has(session.id)) return false;
    const deadline = Math.max(now + session.timeoutMs, this.deadlines.get(session.id) ?? 0);
    this.deadlines.set(session.id, deadline);
    this.earliest = Math.min(this.earliest, deadline);
    return true;
  }

  forget(sessionId: number): void {
    this.deadlines.delete(sessionId);
    this.expiring.delete(sessionId);
  }

  /** The caller must append the expiry of each. */
  takeExpired(now: number): number[] {
    if (now <= this.earliest) return [];
    const expired: number[] = [];
    this.earliest = Infinity;
    for (const [sessionId, deadline] of this.deadlines) {
      if (now > deadline) expired.push(sessionId);
      else this.earliest = Math.min(this.earliest, deadline);
    }
    for (const sessionId of expired) {
      this.deadlines.delete(sessionId);
      this.expiring.add(sessionId);
    }
    return expired;
  }
}
