/** Upper bounds, for `writesByDuration`. */
export const WRITE_BOUNDS_MS = [1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, Infinity];

/** Plain numbers, since a metrics library is too slow for the request path. They are read when scraped. */
export class ClientStats {
  /** All but pings. */
  requests = 0;
  pings = 0;
  writes = 0;
  /** Replies and events. */
  sent = 0;
  /** From reading a write to applying it, summed. Reads are answered in the turn that reads them. */
  writeMs = 0;
  longestWriteMs = 0;
  /** Connections closed for bad input or for passing a limit. */
  refused = 0;
  readonly writesByDuration = WRITE_BOUNDS_MS.map(() => 0);

  wrote(ms: number): void {
    this.writeMs += ms;
    this.longestWriteMs = Math.max(this.longestWriteMs, ms);
    const bucket = WRITE_BOUNDS_MS.findIndex((bound) => ms <= bound);
    this.writesByDuration[bucket] = (this.writesByDuration[bucket] ?? 0) + 1;
  }
}
