// Why a claim was not made, in the words that its app reads.
import type { Entry } from '../../protocol/claims/answers.ts';
import { END_REASONS, lostProblem, Problem } from '../../protocol/claims/problems.ts';
import { formatDuration } from '../../protocol/duration.ts';
import { CLAIMS_RULES_VERSION } from '../../protocol/rules-version.ts';
import { ErrorCode } from '../../protocol/zookeeper/codes.ts';
import { asProblem, hasCode, rulesTooLow } from '../session/errors.ts';
import type { Ending } from './claim-state.ts';

const OWNERS_NAMED = 5;

export function busy(holders: readonly Entry[]): Problem {
  const owners = [...new Set(holders.map(({ owner }) => owner))].slice(0, OWNERS_NAMED).join(', ');
  const cause = holders.length > 0 ? `held by ${owners}` : 'changing hands';
  return new Problem('busy', `the lock is ${cause}: try again, or give a longer wait`, { holders });
}

export function permitsDiffer(agreed: number, asked: number): Problem {
  const detail = `this lock is in use with permits ${agreed}, not ${asked}: all contenders must agree`;
  return new Problem('permits-mismatch', detail);
}

export function countDiffers(agreed: number, asked: number | undefined): Problem {
  const advice = 'all members must agree, so stop the others first or use a new name';
  return new Problem('count-mismatch', `this set has ${agreed} shards, not ${asked}: ${advice}`);
}

export function ttlTooLong(maxMs: number): Problem {
  const detail = `ttl: this ensemble allows at most ${formatDuration(maxMs)}; ask for less, or raise its maxTtl`;
  return new Problem('ttl-too-long', detail);
}

export function notHeld(): Problem {
  return new Problem('not-held', 'the claim is still waiting in the queue: wait until it is granted');
}

/** For a failure of one of Quorate's own requests. An old node does not know those, and the first rules reject them. */
export function asClaimProblem(error: unknown): Problem {
  if (!hasCode(error, ErrorCode.unimplemented, ErrorCode.marshallingError)) return asProblem(error);
  return rulesTooLow('this sidecar needs', CLAIMS_RULES_VERSION, ', or use the sidecar of its own release');
}

export function acquireProblem(error: unknown): Problem {
  if (!hasCode(error, ErrorCode.badArguments)) return asClaimProblem(error);
  return new Problem('unavailable', 'this name has used up its sequence numbers: they restart once it has no claims');
}

/** What a caller hears whose claim ended before it was granted. */
export function refusalOf(ending: Ending): Problem {
  const { reason, problem } = ending;
  if (problem) return problem;
  if (reason === 'shutdown') return new Problem('shutting-down', END_REASONS.shutdown);
  if (reason === 'session-expired') return new Problem('unavailable', `${END_REASONS[reason]}: try again`);
  return lostProblem(ending);
}
