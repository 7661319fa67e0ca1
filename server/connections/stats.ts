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
}
