import { describe, succeeded } from './calls.ts';
import type { History } from './history.ts';
import { auditsOf, entriesOf } from './ledger.ts';

/** No acknowledged write is lost. The history must end with a synced listing of the ledger. */
export function* checkDurable(history: History): Generator<string> {
  const audits = auditsOf(history);
  for (const entry of history.connections.flatMap(entriesOf).filter(succeeded)) {
    const later = audits.filter(({ syncedAt }) => syncedAt >= entry.reply.at);
    if (later.length === 0) yield `gave up: no synced listing of the ledger follows ${describe(entry)}`;
    if (later.some((audit) => audit.copiesOf(entry).length === 0)) yield `lost: ${describe(entry)}`;
  }
}
