// Where backups lie: in a folder of dated files, or staged in a data directory.
import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { UsageError } from '../../runtime/errors.ts';
import { IDENTITY_FILE } from '../storage/identity.ts';
import { ownDirectory } from '../storage/ownership.ts';
import { readBackup, writeBackup } from './backup-file.ts';
import type { Backup, BackupSummary } from './backup.ts';
import type { RestoreSource } from './restorer.ts';

const STAGED_FILE = 'restore.backup';
const DATED_FILE = /^quorate-\d{8}T\d{9}Z\.backup$/;
const DATED_DRAFT = /^quorate-\d{8}T\d{9}Z\.backup\.[\da-f]+\.tmp$/;

export async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => null))?.isDirectory() ?? false;
}

export function datedPath(folder: string, time: Date): string {
  return join(folder, `quorate-${time.toISOString().replaceAll(/[-:.]/g, '')}.backup`);
}

/** Deletes the oldest dated backups, and drafts that killed runs left. It spares `justTaken` and all else. */
export async function prune(folder: string, keep: number, justTaken: string): Promise<void> {
  const others = (await newestFirst(folder)).filter((path) => path !== justTaken);
  for (const path of others.slice(keep - 1)) await rm(path, { force: true });
  const drafts = (await readdir(folder)).filter((name) => DATED_DRAFT.test(name)).map((name) => join(folder, name));
  for (const path of drafts) if (path < justTaken) await rm(path, { force: true });
}

/** A folder stands for its newest dated backup. */
export async function readBackupAt(path: string): Promise<Backup> {
  const [file] = (await isFolder(path)) ? await newestFirst(path) : [path];
  if (file === undefined) throw new UsageError(`the folder ${path} has no quorate-TIME.backup: name the backup's file`);
  return readBackup(file);
}

/** Leaves a backup in a new data directory (an absolute path), for its node to found from. */
export async function stage(dataDir: string, read: () => Promise<Backup>): Promise<BackupSummary> {
  await ownDirectory(dataDir);
  if ((await readdir(dataDir)).includes(IDENTITY_FILE)) {
    throw new UsageError(`${dataDir} already belongs to a node: restore into an empty folder`);
  }
  return writeBackup(join(dataDir, STAGED_FILE), read);
}

export async function findRestoreSource(dataDir: string, restoreFrom?: string): Promise<RestoreSource | undefined> {
  const staged = join(dataDir, STAGED_FILE);
  if (restoreFrom === undefined && !(await readdir(dataDir)).includes(STAGED_FILE)) return undefined;
  return { read: () => readBackupAt(restoreFrom ?? staged), release: () => rm(staged, { force: true }) };
}

async function newestFirst(folder: string): Promise<string[]> {
  const names = (await readdir(folder)).filter((name) => DATED_FILE.test(name));
  return names.sort((a, b) => (a < b ? 1 : -1)).map((name) => join(folder, name));
}
