import type { Claim, Disturbance, History } from './history.ts';

/** What "at once" may take. */
const AT_ONCE_MS = 1000;

/** A claim ends at once when its app lets go, and within ttl + 10% + 1 s when the app falls silent. */
export function* checkRelease({ claims, sightings, disturbances }: History): Generator<string> {
  const lastSeen = new Map<string, number>();
  for (const { askedAt, ids } of sightings) {
    for (const id of ids) lastSeen.set(id, Math.max(askedAt, lastSeen.get(id) ?? askedAt));
  }
  const faults = disturbances.toSorted((a, b) => a.from - b.from);
  for (const claim of claims) {
    const seenAt = lastSeen.get(claim.id);
    if (seenAt === undefined || seenAt <= (claim.letGoAt ?? claim.abandonedAt ?? Infinity)) continue;
    const dueAt = endIsDueAt(claim, faults);
    if (seenAt > dueAt) yield `${claim.id} should have ended by ${dueAt}, but was still there at ${seenAt}`;
  }
}

/** A fault before the end is due restarts the clock, since it may change the leader or cut the sidecar off. */
function endIsDueAt({ letGoAt, abandonedAt = Infinity, ttlMs }: Claim, faults: Disturbance[]): number {
  const expiryMs = 1.1 * ttlMs + 1000;
  const since = letGoAt ?? abandonedAt;
  let dueAt = since + (letGoAt === undefined ? expiryMs : AT_ONCE_MS);
  for (const { from, to } of faults) if (from <= dueAt && to >= since) dueAt = Math.max(dueAt, to + expiryMs);
  return dueAt;
}
