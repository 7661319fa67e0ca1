// The options of the requests for configuration and counters.
import { z } from 'zod';
import { MAX_KEY_TTL_DAYS, MAX_KEY_TTL_MS } from './values.ts';
import { duration, StateOptions } from './options.ts';
import { LIMITS } from './terms.ts';

export const PrefixOptions = z.strictObject({ prefix: z.string().optional().describe('Only keys that start so') });
export type PrefixOptions = z.infer<typeof PrefixOptions>;

export const ListOptions = StateOptions.extend({
  ...PrefixOptions.shape,
  values: z.boolean().optional().describe('Adds the values, all as they were at one instant'),
});
export type ListOptions = z.infer<typeof ListOptions>;

const keyTtl = duration(
  LIMITS.minTtlMs,
  MAX_KEY_TTL_MS,
  `${MAX_KEY_TTL_DAYS}d, or leave it out for a key that does not expire`,
);

export const PutOptions = z.strictObject({
  ttl: keyTtl.optional().describe('How long until the key is deleted. Without it, the key does not expire'),
});
/** The ttl is in milliseconds. */
export type PutOptions = z.infer<typeof PutOptions>;

export const AddOptions = z.strictObject({
  by: z
    .int(`give a whole number from ${Number.MIN_SAFE_INTEGER} to ${Number.MAX_SAFE_INTEGER}`)
    .meta({ format: 'int64' })
    .optional()
    .describe('What to add, which may be negative; 1 by default'),
});
export type AddOptions = z.infer<typeof AddOptions>;
