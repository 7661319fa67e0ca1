// What ZooKeeper's snapshots and logs have in common.
import adler from 'adler-32';
import { MalformedError, type Reader } from '../../protocol/reader.ts';
import { type AclEntry, OPEN_ACL, readAcl } from '../../protocol/zookeeper/acl.ts';
import { shareIfOpen } from '../tree/access.ts';

export const FILE_HEADER_BYTES = 16;
const FILE_VERSION = 2;

export function checksumOf(bytes: Buffer): number {
  return adler.buf(bytes) >>> 0;
}

export function readFileHeader(reader: Reader, magic: 'ZKSN' | 'ZKLG'): void {
  const found = reader.bytes.toString('latin1', reader.skip(magic.length), reader.offset);
  if (found !== magic) throw new MalformedError(`it does not start with ${magic}`);
  const version = reader.int();
  if (version !== FILE_VERSION) throw new MalformedError(`it claims format ${version}`);
  reader.long();
}

/** ZooKeeper lets anyone through a stored ACL that is empty. */
export function readStoredAcl(reader: Reader): readonly AclEntry[] {
  const acl = readAcl(reader);
  return acl.length === 0 ? OPEN_ACL : shareIfOpen(acl);
}
