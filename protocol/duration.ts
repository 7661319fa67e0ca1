const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const PART = /(\d+(?:\.\d+)?|\.\d+) ?(ms|s|m|h) ?/gy;

/** Reads `500ms`, `10s` or `1m30s` as milliseconds. Only zero needs no unit: a bare 10 could mean anything. */
export function parseDuration(text: string): number {
  const tidy = text.trim().toLowerCase();
  if (tidy === '0') return 0;
  let totalMs = 0;
  let consumed = 0;
  for (const [part, amount, unit = ''] of tidy.matchAll(PART)) {
    totalMs += Number(amount) * (UNIT_MS[unit] ?? NaN);
    consumed += part.length;
  }
  if (consumed === 0 || consumed < tidy.length || !Number.isSafeInteger(Math.round(totalMs))) {
    throw new Error(`${JSON.stringify(text)} is not a duration: give a number and a unit, such as 500ms, 10s or 2m`);
  }
  return Math.round(totalMs);
}

export function formatDuration(ms: number): string {
  return ms % 1000 === 0 ? `${ms / 1000}s` : `${ms}ms`;
}
