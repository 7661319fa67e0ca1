import type { Clock } from '../runtime/environment.ts';

export const TICK_MS = 25;
const LONGEST_STEP_MS = 200;

/**
 * Monotonic time that all but stands still while this process is paused. A node that wakes up has not yet read what
 * came meanwhile, and must not blame its peers or clients for the silence. Running slow never shortens a lease.
 */
export function runningTime(clock: Clock): () => number {
  let sampledAt = clock.now();
  let elapsed = 0;
  return () => {
    const now = clock.now();
    elapsed += Math.min(now - sampledAt, LONGEST_STEP_MS);
    sampledAt = now;
    return elapsed;
  };
}
