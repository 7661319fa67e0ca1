import type { History } from './history.ts';
import { describeTenure, type Tenure, tenuresByContest } from './tenures.ts';

/** Each grant has an integer token, larger than that of every earlier conflicting grant. */
export function* checkFence(history: History): Generator<string> {
  for (const [contest, tenures] of tenuresByContest(history)) {
    const used = new Set<number>();
    let [highest, highestExclusive] = [-Infinity, -Infinity];
    for (const tenure of tenures) {
      const { claim, token } = tenure;
      const fault = (what: string): string => `${contest}: ${describeTenure(tenure)} ${what}`;
      if (!Number.isSafeInteger(token) || used.has(token)) yield fault('has no integer token of its own');
      if (claim.leases.some((lease) => lease.token !== token)) yield fault('changed its token');
      // No two holders of a semaphore conflict by themselves.
      const floor = claim.permits > 1 ? -Infinity : claim.shared ? highestExclusive : highest;
      if (token <= floor) yield fault(`was granted after token ${floor}`);
      used.add(token);
      highest = Math.max(highest, token);
      if (!claim.shared) highestExclusive = Math.max(highestExclusive, token);
    }
    yield* checkFencedWrites(contest, tenures);
  }
}

/** The later of two sole holders came after all that the earlier one wrote under its claim. */
function* checkFencedWrites(contest: string, tenures: Tenure[]): Generator<string> {
  const writes = tenures
    .filter(({ claim }) => !claim.shared && claim.permits === 1)
    .flatMap(({ claim, token }) => claim.fencedZxids.map((zxid) => ({ zxid, token })));
  let highest = -Infinity;
  for (const { zxid, token } of writes.sort((a, b) => a.zxid - b.zxid)) {
    if (token < highest) yield `${contest}: token ${token} wrote at zxid ${zxid}, after token ${highest} had written`;
    highest = Math.max(highest, token);
  }
}
