import { resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { callControl } from '../client/control.ts';
import { type Address, formatAddress } from '../protocol/address.ts';
import type { NodeStatus } from '../protocol/control.ts';
import { readCredentials } from '../runtime/credentials.ts';
import type { Environment } from '../runtime/environment.ts';
import { messageOf, UsageError } from '../runtime/errors.ts';
import { systemClock } from '../runtime/system.ts';
import { tcpDialer } from '../runtime/tcp.ts';
import { encodeBackup, readBackup, writeBackup } from '../server/backup/backup-file.ts';
import { type Backup, summarize } from '../server/backup/backup.ts';
import { fetchBackup } from '../server/backup/fetch.ts';
import { datedPath, isFolder, prune, readBackupAt, stage } from '../server/backup/places.ts';

const STANDARD_STREAM = '-';
const STATUS_MS = 10_000;

type Network = Pick<Environment, 'clock' | 'dial'>;

export interface BackupOptions {
  readonly peers: readonly Address[];
  readonly tlsDir?: string;
  readonly keep?: number;
  readonly withoutQuorum: boolean;
}

export interface RestoreOptions {
  readonly dataDir?: string;
  readonly verify: boolean;
}

export async function runBackup(target: string, options: BackupOptions): Promise<void> {
  const { keep, tlsDir } = options;
  const intoFolder = target !== STANDARD_STREAM && (target.endsWith('/') || (await isFolder(target)));
  if (keep !== undefined && !intoFolder) throw new UsageError(`--keep needs an existing folder, and ${target} is none`);
  const network = { clock: systemClock, dial: tcpDialer(tlsDir ? { current: await readCredentials(tlsDir) } : null) };
  const take = (): Promise<Backup> => takeBackup(network, options);

  if (target === STANDARD_STREAM) {
    if (process.stdout.isTTY)
      throw new UsageError('a backup is binary: redirect it to a file, with no terminal between');
    await pipeline(encodeBackup(await take()), process.stdout).catch((cause: unknown) => {
      throw new UsageError(`cannot write the backup to standard output: ${messageOf(cause)}`, { cause });
    });
    return;
  }
  const file = intoFolder ? datedPath(target, new Date()) : target;
  const summary = await writeBackup(file, take);
  if (keep !== undefined) await prune(target, keep, file);
  console.log(JSON.stringify({ file, ...summary }));
}

export async function runRestore(source: string, { dataDir, verify }: RestoreOptions): Promise<void> {
  const path = resolve(source);
  const read = (): Promise<Backup> =>
    source === STANDARD_STREAM ? readBackup('on standard input', process.stdin) : readBackupAt(path);
  if (verify) {
    console.log(JSON.stringify(summarize(await read())));
    return;
  }
  if (!dataDir) throw new UsageError('give --data-dir to restore into, or --verify only to check the backup');
  console.log(JSON.stringify(await stage(resolve(dataDir), read)));
  console.error(`Now start the node that is first in --bootstrap on ${dataDir}, and the others on empty folders.`);
}

async function takeBackup(network: Network, { peers, withoutQuorum }: BackupOptions): Promise<Backup> {
  const failures: string[] = [];
  const answering: { address: Address; status: NodeStatus }[] = [];
  const attempt = <T>(address: Address, work: Promise<T>): Promise<T | null> =>
    work.catch((error: unknown) => {
      failures.push(`${formatAddress(address)}: ${messageOf(error)}`);
      return null;
    });
  await Promise.all(
    peers.map(async (address) => {
      const status = await attempt(address, callControl(network, address, { call: 'status' }, STATUS_MS));
      if (status) answering.push({ address, status });
    }),
  );
  if (new Set(answering.flatMap(({ status }) => status.clusterId ?? [])).size > 1) {
    throw new UsageError('--peers lists nodes of more than one ensemble');
  }
  answering.sort((a, b) => compareSources(a.status, b.status));
  // The next best survivor would silently give less.
  for (const { address } of withoutQuorum ? answering.slice(0, 1) : answering) {
    const backup = await attempt(address, fetchBackup(network, address, withoutQuorum));
    if (backup) return backup;
  }
  throw new UsageError(`no node gave a backup. --peers takes peer ports, such as 2888.\n${failures.join('\n')}`);
}

/** Within a quorum, a follower first, to spare the leader. Without one, the log that Raft would elect. */
function compareSources(a: NodeStatus, b: NodeStatus): number {
  const rank = ({ ready, role }: NodeStatus): number => (!ready ? 2 : role === 'leader' ? 1 : 0);
  return rank(a) - rank(b) || b.lastTerm - a.lastTerm || b.lastIndex - a.lastIndex;
}
