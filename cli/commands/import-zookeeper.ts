import { realpath } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { Command } from 'commander';
import { UsageError } from '../../runtime/errors.ts';
import { flag } from '../flags.ts';

export const importCommand = new Command('import-zookeeper')
  .description("turn a stopped ZooKeeper's data into a backup that an ensemble can start from")
  .argument('<data-dir>', "ZooKeeper's dataDir, which is only read")
  .argument('<file>', 'the backup to write; a folder gets a dated file')
  .addOption(flag('--log-dir <dir>', "ZooKeeper's dataLogDir, if it has one"))
  .action(async (dataDir: string, target: string, { logDir }: { logDir?: string }) => {
    const { writeBackup } = await import('../../server/backup/backup-file.ts');
    const { datedPath, isFolder } = await import('../../server/backup/places.ts');
    const { importZooKeeper } = await import('../../server/import/importer.ts');
    const file = (await isFolder(target)) ? datedPath(target, new Date()) : target;
    for (const source of [dataDir, logDir ?? dataDir]) {
      if (await isInside(dirname(file), source)) throw new UsageError(`write the backup somewhere outside ${source}`);
    }
    const summary = await writeBackup(file, () => importZooKeeper(dataDir, logDir, console.error));
    console.log(JSON.stringify({ file, ...summary }));
  });

/** False if either is missing, which reading or writing it will report. */
async function isInside(folder: string, outer: string): Promise<boolean> {
  const [inner, around] = await Promise.all([folder, outer].map((path) => realpath(path).catch(() => null)));
  return Boolean(inner && around && join(inner, sep).startsWith(join(around, sep)));
}
