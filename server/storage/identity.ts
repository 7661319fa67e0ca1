import { crc32 } from 'node:zlib';
import { z } from 'zod';
import { UsageError } from '../../runtime/errors.ts';
import { DamageError, type Disk, FORMAT_VERSION, replaceFile } from './disk.ts';

export const IDENTITY_FILE = 'identity';

const Identity = z.object({
  name: z.string(),
  memberId: z.string(),
  /** Set when the member was born to replace a damaged one, which must never found an ensemble. */
  clusterId: z.string().nullable(),
  /** Lets a missing last segment be told from a short log. */
  newestSegment: z.number(),
});
export type Identity = Readonly<z.infer<typeof Identity>>;

/** A line of JSON, then a line with its checksum. */
export function writeIdentity(disk: Disk, identity: Identity): Promise<void> {
  const json = JSON.stringify({ format: FORMAT_VERSION, ...identity });
  return replaceFile(disk, IDENTITY_FILE, Buffer.from(`${json}\n${crc32(json)}\n`));
}

export async function readIdentity(disk: Disk): Promise<Identity> {
  const [json = '', checksum] = (await disk.read(IDENTITY_FILE)).toString().split('\n');
  if (json === '' || checksum !== String(crc32(json))) throw new DamageError(IDENTITY_FILE, 'its checksum is wrong');
  const stored: unknown = JSON.parse(json);
  const { format } = z.object({ format: z.number() }).parse(stored);
  if (format !== FORMAT_VERSION) {
    throw new UsageError(`the data directory has format ${format}, and this release reads ${FORMAT_VERSION}: upgrade`);
  }
  return Identity.parse(stored);
}
