import { createdIn, isListingOf } from './calls.ts';
import { type Call, type Connection, type History, LEDGER } from './history.ts';
import { groupBy } from './sorted.ts';

const SEQUENCE_DIGITS = 10;

/** A listing of the ledger that followed a sync. */
export interface Audit {
  readonly syncedAt: number;
  /** The sequence numbers of the znodes that an entry's create made. */
  copiesOf(entry: Call): number[];
}

export function auditsOf({ connections }: History): Audit[] {
  return connections.flatMap(({ calls }) =>
    calls.flatMap((call, position) => {
      const before = calls[position - 1];
      if (!isListingOf(LEDGER, call) || before?.request.op !== 'sync') return [];
      const byPrefix = groupBy(call.reply.names ?? [], (name) => name.slice(0, -SEQUENCE_DIGITS));
      const copiesOf = ({ request }: Call): number[] =>
        (byPrefix.get(createdIn(LEDGER, request) ?? '') ?? []).map((name) => Number(name.slice(-SEQUENCE_DIGITS)));
      return { syncedAt: before.sentAt, copiesOf };
    }),
  );
}

export function entriesOf({ calls }: Connection): Call[] {
  return calls.filter(({ request }) => createdIn(LEDGER, request) !== null);
}
