import type { Log, LogFields } from '../runtime/environment.ts';

const QUIET_MS = 30_000;
const MAX_DISTINCT = 100;

export type Warn = (message: string, fields: LogFields) => void;

/** For warnings that others can provoke at will: each is logged once in a while, and only so many of them. */
export function seldomWarn(log: Log, now: () => number): Warn {
  const logged = new Set<string>();
  let since = now();
  return (message, fields) => {
    if (now() - since > QUIET_MS) {
      logged.clear();
      since = now();
    }
    const key = message + JSON.stringify(fields);
    if (logged.has(key) || logged.size >= MAX_DISTINCT) return;
    logged.add(key);
    log.warn(message, fields);
  };
}
