import type { Violation } from '../../checkers/promises.ts';
import { emptyHistory, type Recorder } from '../../checkers/history.ts';
import { Dice, seededRandom } from '../dice.ts';
import { Scheduler } from './scheduler.ts';

export type Trace = (line: string) => void;

/** What every part of one run shares: its time, its only source of chance, and its findings. */
export class World implements Recorder {
  readonly scheduler = new Scheduler();
  readonly dice: Dice;
  readonly history = emptyHistory();
  readonly violations: Violation[] = [];
  /** How often each fault and each rare path came up. */
  readonly counts: Record<string, number> = {};

  constructor(
    seed: number,
    private readonly trace?: Trace,
  ) {
    this.dice = new Dice(seededRandom(seed));
  }

  now(): number {
    return this.scheduler.now;
  }

  tell(who: string, what: string, fields: unknown = ''): void {
    this.trace?.(`${this.now().toFixed(3).padStart(10)} ${who} ${what} ${fields && JSON.stringify(fields)}`);
  }

  count(what: string, times = 1): void {
    if (times > 0) this.counts[what] = (this.counts[what] ?? 0) + times;
  }

  /** Keeps the first of each name. The run goes on, to show which promises break as a result. */
  violate(name: string, detail: string): void {
    if (this.violations.some((violation) => violation.name === name)) return;
    this.tell('VIOLATION', name, detail);
    this.violations.push({ name, detail: `at ${this.now().toFixed(3)}: ${detail}` });
  }

  crashed(who: string, error: unknown): void {
    this.violate('No crash', `${who} threw ${error instanceof Error ? error.stack : String(error)}`);
  }
}
