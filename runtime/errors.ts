/** The program cannot go on, for a reason that its user can fix. Shown without a stack trace. */
export class UsageError extends Error {}

export function messageOf(error: unknown): string {
  // A dial that tried both IPv4 and IPv6 fails with no message of its own.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
