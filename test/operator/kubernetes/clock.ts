import { setImmediate as settle } from 'node:timers/promises';
import type { Clock } from '../../../runtime/environment.ts';

/** A clock that moves only when told to. */
export class ManualClock implements Clock {
  private time = 0;
  private readonly timers = new Set<{ at: number; action: () => void }>();

  now = () => this.time;
  wall = () => this.time;
  soon = (action: () => void) => void this.after(0, action);

  after(delayMs: number, action: () => void) {
    const timer = { at: this.time + delayMs, action };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  async advance(ms: number, eachTick = () => {}) {
    for (const end = this.time + ms; this.time < end; eachTick()) {
      this.time += 100;
      for (const timer of [...this.timers]) if (timer.at <= this.time && this.timers.delete(timer)) timer.action();
      await settle();
    }
  }
}
