import { describe } from './calls.ts';
import type { History } from './history.ts';
import { type Audit, auditsOf, entriesOf } from './ledger.ts';

/** A node drops clients only for a fault that reaches it. Writes in flight are applied at most once, and in order. */
export function* checkSeamless(history: History): Generator<string> {
  for (const { client, node, droppedAt } of history.connections) {
    if (droppedAt === undefined) continue;
    const excused = history.disturbances.some(
      (fault) => (fault.node ?? node) === node && fault.from <= droppedAt && droppedAt <= fault.to,
    );
    if (!excused) yield `${node} dropped ${client} at ${droppedAt}, though no fault reached that node`;
  }
  for (const audit of auditsOf(history)) yield* checkOnceInOrder(history, audit);
}

function* checkOnceInOrder({ connections }: History, audit: Audit): Generator<string> {
  const latest = new Map<string, number>();
  for (const connection of connections) {
    let skipped = false;
    for (const entry of entriesOf(connection)) {
      const [sequence, ...repeats] = audit.copiesOf(entry);
      if (sequence === undefined) {
        skipped = true;
        continue;
      }
      if (repeats.length > 0) yield `applied ${repeats.length + 1} times: ${describe(entry, connection)}`;
      if (skipped) yield `applied without a write sent before it: ${describe(entry, connection)}`;
      if (sequence < (latest.get(connection.client) ?? 0)) {
        yield `applied before a write sent earlier: ${describe(entry, connection)}`;
      }
      latest.set(connection.client, sequence);
    }
  }
}
