// The options that apps send to the sidecar, in a query or a body.
import { z } from 'zod';
import { isChosenId, isGeneratedId } from './ids.ts';
import { Problem } from './problems.ts';
import { KINDS, LIMITS } from './terms.ts';
import { formatDuration, parseDuration } from '../duration.ts';

const NEEDS_UNIT = 'give a number and a unit as a string, such as "500ms", "10s" or "2m"';

const ID_ADVICE =
  'leave it out, and use the id in the answer. A chosen id must hold a new random UUID, ' +
  'in up to 128 letters, digits and "_-.:@"';

/** Gives milliseconds. `longest` is how a refusal words `maxMs`. */
export function duration(
  minMs: number,
  maxMs: number = LIMITS.durationMs,
  longest = `${maxMs / 3_600_000}h`,
): z.ZodType<number> {
  return z.union([z.string(), z.literal(0)], NEEDS_UNIT).transform((given, context) => {
    try {
      const ms = parseDuration(String(given));
      if (ms >= minMs && ms <= maxMs) return ms;
      context.addIssue(`choose from ${formatDuration(minMs)} to ${longest}`);
    } catch {
      context.addIssue(`${JSON.stringify(given)} is not a duration: ${NEEDS_UNIT}`);
    }
    return NaN;
  });
}

function nestsDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((inner) => nestsDeeperThan(inner, depth - 1));
}

const wait = duration(0).optional().describe('How long to wait for the grant');
const metadata = z
  .unknown()
  .refine((value) => !nestsDeeperThan(value, LIMITS.metadataDepth), `nest at most ${LIMITS.metadataDepth} levels`)
  .optional()
  .describe('Any JSON, shown to everyone who lists the claim');

const GroupOptions = z.strictObject({
  ttl: duration(LIMITS.minTtlMs).optional().describe('How long the claim outlives its last renewal; 10s by default'),
  wait,
  metadata,
  id: z
    .string()
    .refine((id) => isChosenId(id) || isGeneratedId(id), ID_ADVICE)
    .optional()
    .describe('Holds a new UUID, and makes a retry to the same sidecar process return the same claim'),
  renew: z.boolean().optional().describe('Makes a streamed claim need renewals too, once it is held'),
});

const LockOptions = GroupOptions.extend({
  mode: z.enum(['exclusive', 'shared']).optional(),
  permits: z.int().min(1).max(LIMITS.permits).optional().describe('How many may hold at once'),
}).refine(({ mode, permits = 1 }) => mode !== 'shared' || permits === 1, {
  path: ['permits'],
  error: 'a shared lock has no limit on holders: leave out either mode or permits',
});

const ShardOptions = GroupOptions.extend({
  count: z
    .int(`give the number of shards, from 1 to ${LIMITS.shards}`)
    .min(1)
    .max(LIMITS.shards)
    .describe('How many shards the members share. All must give the same'),
});

export const CLAIM_OPTIONS = {
  locks: LockOptions,
  elections: GroupOptions,
  groups: GroupOptions,
  shards: ShardOptions,
};
/** Durations are in milliseconds. */
export type ClaimOptions = z.infer<typeof LockOptions> & { count?: number };

export const RenewOptions = z.strictObject({
  wait,
  metadata,
  ttl: duration(LIMITS.minTtlMs).optional().describe("If given, it must be the claim's own"),
});

const ReleasedShard = z.union(
  [z.int().min(0), z.strictObject({ shard: z.int().min(0), token: z.int().meta({ format: 'int64' }) })],
  'give the number of a shard, or {"shard":3,"token":17} as it was listed',
);
export type ReleasedShard = z.infer<typeof ReleasedShard>;

export const ShardRenewOptions = RenewOptions.extend({
  wait: wait.describe('How long to wait for the list of shards to change; at most a third of the ttl is used'),
  released: z
    .array(ReleasedShard)
    .optional()
    .describe('Shards that are no longer listed, and that the app has stopped'),
});
export type RenewOptions = z.infer<typeof ShardRenewOptions>;

export const RevokeOptions = z.strictObject({
  owner: z.string().optional().describe("Only this sidecar's claims"),
  token: z.int().meta({ format: 'int64' }).optional().describe('Only the claim with this token'),
  id: z
    .string()
    .optional()
    .describe('Only the claim with this id. An id that an app chose is known only to its sidecar'),
  reason: z
    .string()
    .trim()
    .regex(/^[^\p{Cc}\u2028\u2029]*$/u, 'write one line, with no control characters')
    .refine((text) => Buffer.byteLength(text) <= LIMITS.reasonBytes, `keep it within ${LIMITS.reasonBytes} bytes`)
    .optional()
    .describe('Told to the app that loses the claim, and kept in the history'),
});
export type RevokeOptions = z.infer<typeof RevokeOptions>;

export const StateOptions = z.strictObject({
  changes: z.boolean().optional().describe('Makes a stream send the state once, and then only what changed'),
});
export type StateOptions = z.infer<typeof StateOptions>;

export const HistoryOptions = z.strictObject({
  kind: z.enum([...KINDS, ''], `choose from ${KINDS.join(', ')}`).optional(),
  name: z.string().optional(),
  at: z.string().optional().describe('Only the claims that held then: RFC 3339 with a zone, a Unix time, or "1h ago"'),
  limit: z.int().min(1).max(LIMITS.historyClaims).optional().describe('The most claims to list; 100 by default'),
});
export type HistoryOptions = z.infer<typeof HistoryOptions>;

export const NoOptions = z.strictObject({});

/** Options whose value in a query is JSON rather than plain text. */
const JSON_OPTIONS: readonly string[] = [
  'by',
  'changes',
  'count',
  'limit',
  'metadata',
  'permits',
  'released',
  'renew',
  'token',
  'values',
];

const LISTED_FAULTS = 8;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** The body is JSON or a form, whatever its content type says: `curl -d` labels both as a form. */
export function parseOptions<Schema extends z.ZodObject>(
  schema: Schema,
  query: string,
  body?: Buffer,
): z.infer<Schema> {
  const given = new Map<string, unknown>();
  const released: unknown[] = [];
  for (const [option, value] of [...formEntries(query), ...bodyEntries(body)]) {
    if (!Object.hasOwn(schema.shape, option)) {
      const known = Object.keys(schema.shape).join(', ');
      const advice = known ? `choose from ${known}` : 'this request takes none';
      throw new Problem('bad-option', `unknown option ${JSON.stringify(option.slice(0, 64))}: ${advice}`);
    }
    // Many serializers write null for a field that was left unset.
    if (value === null && option !== 'metadata') continue;
    // A query gives a list by repeating its name, and some serializers write a list of one as its only item.
    if (option === 'released') {
      given.set(option, addReleased(released, value));
      continue;
    }
    if (given.has(option) && given.get(option) !== value) {
      throw new Problem('bad-option', `${option}: given twice; keep one`);
    }
    given.set(option, value);
  }
  const parsed = schema.safeParse(Object.fromEntries(given));
  if (!parsed.success) {
    const faults = parsed.error.issues
      .slice(0, LISTED_FAULTS)
      .map(({ path, message }) => `${path.join('.')}: ${message}`);
    throw new Problem('bad-option', faults.join('; '));
  }
  if (given.has('metadata') && Buffer.byteLength(JSON.stringify(given.get('metadata'))) > LIMITS.metadataBytes) {
    throw new Problem('too-large', `metadata: keep it within ${LIMITS.metadataBytes} bytes of JSON`);
  }
  return parsed.data;
}

/** The items get the same leeway as options do: quoted numbers, and capitals in their fields' names. */
function addReleased(released: unknown[], value: unknown): unknown[] {
  const unquoted = (item: unknown): unknown => (typeof item === 'string' && /^\d+$/.test(item) ? Number(item) : item);
  for (const item of [value].flat()) {
    const fields = typeof item === 'object' && item !== null ? Object.entries(item) : null;
    const tidy = fields && Object.fromEntries(fields.map(([field, given]) => [field.toLowerCase(), unquoted(given)]));
    if (released.push(tidy ?? unquoted(item)) > LIMITS.shards) {
      throw new Problem('too-large', `released: list at most ${LIMITS.shards} shards`);
    }
  }
  return released;
}

function formEntries(form: string): [string, unknown][] {
  if (form === '') return [];
  return [...new URLSearchParams(form)].map(([option, text]) => textEntry(option, text));
}

/** Go and .NET write a field's name with capitals, and Java an enum's value. */
function textEntry(written: string, text: string): [string, unknown] {
  const option = written.toLowerCase();
  if (option === 'mode' || option === 'kind') return [option, text.toLowerCase()];
  if (!JSON_OPTIONS.includes(option)) return [option, text];
  try {
    if (option === 'released') return [option, (JSON.parse(`[${text}]`) as unknown[]).flat()];
    if (option === 'by' && /^[+ ]\d+$/.test(text)) return [option, Number(text)];
    // Python and .NET write a boolean as True.
    return [option, JSON.parse(option === 'metadata' ? text : text.toLowerCase())];
  } catch {
    throw new Problem('bad-option', `${option}: write it as JSON, such as 3, true, "text" or {"a":1}`);
  }
}

function bodyEntries(body: Buffer | undefined): [string, unknown][] {
  if (!body?.length) return [];
  let text: string;
  let json: unknown;
  try {
    text = utf8.decode(body).trim();
    json = /^(\w+=|$)/.test(text) ? undefined : JSON.parse(text);
  } catch (error) {
    throw new Problem('bad-request', `the body is not JSON in UTF-8: ${(error as Error).message}`);
  }
  if (json === undefined) return formEntries(text);
  if (typeof json !== 'object' || Array.isArray(json)) {
    throw new Problem('bad-request', 'the body must be a JSON object, such as {"ttl":"10s"}');
  }
  // Shell templates tend to quote every value.
  return Object.entries(json ?? {}).map(([option, value]) =>
    typeof value === 'string' && option.toLowerCase() !== 'metadata'
      ? textEntry(option, value)
      : [option.toLowerCase(), value],
  );
}
