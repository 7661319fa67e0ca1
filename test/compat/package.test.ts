import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { Program } from '../support/process.ts';
import { until } from '../support/wait.ts';
import { devArguments } from './support/dev.ts';
import { outputOf } from './support/programs.ts';

const folder = mkdtempSync(join(tmpdir(), 'quorate-test-'));
const env = { npm_config_prefer_offline: 'true', npm_config_audit: 'false', npm_config_fund: 'false' };
const run = (cwd: string, command: string, ...args: string[]) => outputOf(new Program(command, args, { cwd, env }));

afterAll(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));

/** What npm has before it packs a git URL: the tracked files and their dependencies, with nothing built. */
async function freshCheckout() {
  const copy = join(folder, 'checkout');
  const files = (await run('.', 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')).split('\0');
  for (const file of files.filter((name) => existsSync(name))) cpSync(file, join(copy, file));
  symlinkSync(resolve('node_modules'), join(copy, 'node_modules'));
  return copy;
}

test('packed from a fresh checkout and installed in an empty folder, it runs and grants a lock', async () => {
  await run(await freshCheckout(), 'npm', 'pack', '--pack-destination', folder);
  const tarball = readdirSync(folder).find((name) => name.endsWith('.tgz'))!;
  const app = join(folder, 'app');
  mkdirSync(app);
  await run(app, 'npm', 'install', '--prefix', app, join(folder, tarball));
  const installed = readdirSync(join(app, 'node_modules/quorate')).filter((name) => name !== 'node_modules');
  expect(installed.sort()).toEqual(['CHANGELOG.md', 'LICENSE', 'README.md', 'dist', 'package.json']);
  expect(existsSync(join(app, 'node_modules/typescript'))).toBe(false);

  const quorate = join(app, 'node_modules/.bin/quorate');
  const dev = new Program(quorate, await devArguments('data'), { cwd: app });
  try {
    const page = await until('quorate dev is ready', () => /Status page: (\S+)\n/.exec(dev.output)?.[1]);
    const url = /(http:\S+)\/v1/.exec(dev.output)![1]!;
    const held = await run(app, quorate, 'run', '--url', url, '--lock', 'packed', '--', 'printenv', 'QUORATE_TOKEN');
    expect(held).toMatch(/^\d+$/m);
    expect(await (await fetch(page)).text()).toContain('<title>Quorate</title>');
  } finally {
    await dev.stop();
  }
}, 300_000);
