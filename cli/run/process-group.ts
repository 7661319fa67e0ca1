import { setTimeout as sleep } from 'node:timers/promises';
import { now } from './lease.ts';

const POLL_MS = 10;
/** Bounded, since a dead process stays in its group until it is reaped, which a container's first process may never do. */
const DYING_MS = 200;

export const FORWARDED_SIGNALS = ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGUSR1', 'SIGUSR2'] as const;

/** Returns whether anyone was there to receive it. */
export function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}

/** Asks the group to end, and at `killAt` makes it. */
export async function stopGroup(group: number, killAt: number): Promise<void> {
  signalGroup(group, 'SIGTERM');
  if (await empties(group, killAt)) return;
  signalGroup(group, 'SIGKILL');
  await empties(group, now() + DYING_MS);
}

async function empties(group: number, deadline: number): Promise<boolean> {
  while (signalGroup(group, 0)) {
    if (now() >= deadline) return false;
    await sleep(POLL_MS);
  }
  return true;
}
