import { z } from 'zod';
import { MalformedError } from '../../protocol/reader.ts';

/** Random, and stored on the member's disk: a lost disk is a lost member, whose promises nobody inherits. */
export type MemberId = string;

const Member = z.object({ name: z.string(), address: z.string(), id: z.string().nullable(), voter: z.boolean() });
export type Member = Readonly<z.infer<typeof Member>>;

const Configuration = z.object({ clusterId: z.string(), members: z.array(Member) });
export type Configuration = Readonly<z.infer<typeof Configuration>>;

export function voterIds(configuration: Configuration | null): MemberId[] {
  return (configuration?.members ?? []).flatMap(({ id, voter }) => (voter && id !== null ? [id] : []));
}

export function isQuorum(voters: readonly MemberId[], counts: (id: MemberId) => boolean): boolean {
  return 2 * voters.filter(counts).length > voters.length;
}

/** The highest value that a majority has reached. */
export function quorumValue(voters: readonly MemberId[], valueOf: (id: MemberId) => number): number {
  return voters.map(valueOf).sort((a, b) => b - a)[voters.length >> 1] ?? 0;
}

export function encodeConfiguration(configuration: Configuration): Buffer {
  return Buffer.from(JSON.stringify(configuration));
}

export function decodeConfiguration(bytes: Buffer): Configuration {
  try {
    return Configuration.parse(JSON.parse(bytes.toString()));
  } catch (cause) {
    throw new MalformedError('the list of members is unreadable', { cause });
  }
}
