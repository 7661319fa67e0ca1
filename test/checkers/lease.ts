import type { History } from './history.ts';
import { describeTenure, shutOut, type Tenure, tenuresByContest } from './tenures.ts';

/** While a lease runs and its app has not let go, no conflicting claim is granted. */
export function* checkLease(history: History): Generator<string> {
  for (const [contest, tenures] of tenuresByContest(history)) {
    let holders: Tenure[] = [];
    for (const tenure of tenures) {
      holders = holders.filter(({ to }) => to > tenure.from);
      if (shutOut(tenure, holders)) {
        yield `${contest} went to ${describeTenure(tenure)} during ${holders.map(describeTenure).join(' and ')}`;
      }
      holders.push(tenure);
    }
  }
}
