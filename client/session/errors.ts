import { Problem } from '../../protocol/claims/problems.ts';
import { isClaimWrite } from '../../protocol/claims/wire.ts';
import { formatBytes, type OverQuota, RAISE_QUOTA } from '../../protocol/quotas.ts';
import { ErrorCode, OpCode } from '../../protocol/zookeeper/codes.ts';
import { messageOf } from '../../runtime/errors.ts';

const WATCHING: readonly number[] = [OpCode.addWatch, OpCode.getData, OpCode.exists, OpCode.getChildren2];

/** After `connectionLoss` a write may or may not have been applied; any other code is final. */
export class ZooKeeperError extends Error {
  constructor(
    readonly code: number,
    /** For `quotaExceeded`: the kind of request, and the tenant's quota if that was in the way. */
    readonly refused: { readonly opCode?: number; readonly overQuota?: OverQuota | undefined } = {},
  ) {
    super(Object.entries(ErrorCode).find(([, known]) => known === code)?.[0] ?? `error ${code}`);
  }
}

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof ZooKeeperError && codes.includes(error.code);
}

export function isDisconnection(error: unknown): boolean {
  return hasCode(error, ErrorCode.connectionLoss, ErrorCode.sessionExpired);
}

/** For `catch`: turns the given codes into null. */
export function tolerate(...codes: number[]): (error: unknown) => null {
  return (error) => {
    if (hasCode(error, ...codes)) return null;
    throw error;
  };
}

export function asProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  if (isDisconnection(error)) {
    return new Problem('unavailable', 'the connection to the ensemble was lost during the request: try again');
  }
  if (error instanceof ZooKeeperError && error.code === ErrorCode.quotaExceeded) {
    return new Problem('ensemble-full', whyFull(error.refused));
  }
  if (hasCode(error, ErrorCode.noAuth)) {
    return new Problem('forbidden', "the ensemble denies this sidecar access: check its root and the znodes' ACLs");
  }
  return new Problem('internal', `unexpected failure: ${messageOf(error)}`);
}

export function rulesTooLow(whatNeeds: string, version: number, otherAdvice = ''): Problem {
  const advice = `upgrade all its nodes and lift any --max-rules-version${otherAdvice}`;
  return new Problem('unavailable', `${whatNeeds} an ensemble at rules version ${version}: ${advice}`);
}

function whyFull({ opCode = OpCode.multi, overQuota }: ZooKeeperError['refused']): string {
  if (WATCHING.includes(opCode)) {
    return overQuota
      ? `the tenant ${overQuota.tenant} has reached its quota of ${overQuota.quota} watches on this node: close some streams, or ${RAISE_QUOTA}`
      : "the ensemble's node has no memory left for watches: close some streams, or give the nodes more memory";
  }
  const [full, raise] = overQuota
    ? [`the tenant ${overQuota.tenant} has filled its quota of ${formatBytes(overQuota.quota)}`, RAISE_QUOTA]
    : ["the ensemble's tree is full", 'raise its limit, or any that setquota has put on this path'];
  return isClaimWrite(opCode)
    ? `${full}, and the room kept for claims is taken too: release claims, delete data, or ${raise}`
    : `${full}: delete data, or ${raise}`;
}
