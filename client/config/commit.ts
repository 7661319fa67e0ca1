// Sends one transaction of keys or counters, which a claim may fence.
import { lostProblem, Problem } from '../../protocol/claims/problems.ts';
import { VALUES_RULES_VERSION } from '../../protocol/claims/values.ts';
import { ErrorCode } from '../../protocol/zookeeper/codes.ts';
import { check, multi, type Operation } from '../../protocol/zookeeper/operations.ts';
import type { Claims } from '../claims/claims.ts';
import { hasCode, isDisconnection, rulesTooLow, ZooKeeperError } from '../session/errors.ts';
import { REACH_MS, type SessionPool } from '../session/session-pool.ts';
import { within } from '../support/waiting.ts';

export interface Fenced {
  /** The id of a claim that must hold when the write commits. */
  readonly claim?: string | undefined;
}

/** Gives the znode of the claim that a write depends on, or throws once that claim has ended. */
export type Fence = (() => string) | null;

export function fenceOf(claims: Claims, { claim }: Fenced): Fence {
  return claim === undefined ? null : claims.fence(claim);
}

/**
 * Resolves to the results of the operations, or throws the `ZooKeeperError` of the one that failed. `ifUnknown` is what
 * to tell the app if the ensemble does not answer.
 */
export async function commit<Result>(
  pool: SessionPool,
  fence: Fence,
  operations: readonly Operation<Result>[],
  ifUnknown: string,
): Promise<(Result | undefined)[]> {
  const outcomeUnknown = (): Problem => new Problem('outcome-unknown', `the ensemble did not answer ${ifUnknown}`);
  const session = await pool.reach();
  const sent = session.send(multi<Result | undefined>(fence ? [check(fence()), ...operations] : operations));
  const outcome = await within(pool.environment.clock, REACH_MS, sent, outcomeUnknown).catch((error: unknown) => {
    if (hasCode(error, ErrorCode.marshallingError)) {
      throw rulesTooLow('expiring keys and counters need', VALUES_RULES_VERSION);
    }
    throw isDisconnection(error) ? outcomeUnknown() : error;
  });
  if (outcome.ok) return outcome.results.slice(fence ? 1 : 0);
  if (fence && outcome.index === 0 && outcome.error === ErrorCode.noNode) {
    // The claim's znode is gone, and the claim may know why by now.
    fence();
    throw lostProblem({ reason: 'session-expired' });
  }
  throw new ZooKeeperError(outcome.error, outcome);
}
