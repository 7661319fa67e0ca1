import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `probe` returns something truthy without throwing, and returns that. */
export async function until<T>(
  what: string,
  probe: () => T | Promise<T>,
  { timeoutMs = 30_000, everyMs = 25 } = {},
): Promise<Exclude<NonNullable<T>, false>> {
  const deadline = performance.now() + timeoutMs;
  for (let cause: unknown; ; await sleep(everyMs)) {
    try {
      const value = await probe();
      if (value) return value as Exclude<NonNullable<T>, false>;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) throw new Error(`timed out waiting until ${what}`, { cause });
  }
}
