/** Shares of the longest lease seen, which is nearly the ttl. */
const RENEW_SHARE = 0.2;
const GRACE_SHARE = 0.2;
const MARGIN_SHARE = 0.1;

/** When the command must be stopped, unless a renewal comes first. Times are by `now`. */
export interface Lease {
  readonly spanMs: number;
  readonly killAt: number;
}

/** Monotonic, and unlike `performance.now` the same in every process. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** Counting from when the request was sent is safe however late its answer is read. */
export function extend(lease: Lease | null, sentAt: number, validForMs: number): Lease {
  const spanMs = Math.max(lease?.spanMs ?? 0, validForMs);
  return { spanMs, killAt: Math.max(lease?.killAt ?? 0, sentAt + validForMs - spanMs * MARGIN_SHARE) };
}

export function renewEveryMs(lease: Lease): number {
  return lease.spanMs * RENEW_SHARE;
}

/** From SIGTERM to SIGKILL. */
export function graceMs(lease: Lease): number {
  return lease.spanMs * GRACE_SHARE;
}

export function terminateAt(lease: Lease): number {
  return lease.killAt - graceMs(lease);
}
