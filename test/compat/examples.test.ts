import { afterAll, expect, test } from '@jest/globals';
import { mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { load } from 'js-yaml';
import { useSidecars } from '../sidecar/fixture.ts';
import { Program } from '../support/process.ts';
import type { TestSidecar } from '../support/sidecar.ts';
import { until } from '../support/wait.ts';
import { outputOf, python } from './support/programs.ts';

const world = useSidecars();
const folder = mkdtempSync(join(tmpdir(), 'quorate-examples-'));
const programs: Program[] = [];
afterAll(async () => {
  await Promise.all(programs.map((program) => program.stop()));
  rmSync(folder, { recursive: true });
});

const source = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const beside = (sidecar: TestSidecar, env = {}) => ({ env: { QUORATE_URL: sidecar.url, ...env } });
const kept = (program: Program) => (programs.push(program), program);
const prints = (program: Program, text: string) => until(`it prints ${text}`, () => program.output.includes(text));

test.concurrent('the CronJob never overlaps, and starts at most once for each time', async () => {
  const manifest = readFileSync(source('examples/cronjob/cronjob.yaml'), 'utf8');
  for (const [, path] of manifest.matchAll(/--from-file=(\S+)/g)) {
    symlinkSync(source(path!), join(folder, basename(path!)));
  }
  const { command } = load(manifest).spec.jobTemplate.spec.template.spec.containers[0];
  const log = join(folder, 'log');
  const args = ['-c', `"$@" >>${log}`, 'sh', ...command.map((word: string) => word.replace('/scripts', folder))];
  const pod = (sidecar: TestSidecar, slot: number) =>
    outputOf(kept(new Program('sh', args, beside(sidecar, { JOB_NAME: `report-${slot}` }))));

  const twins = [pod(world.a, 100), pod(world.b, 100)];
  await until('the first run starts', () => readFileSync(log, 'utf8').includes('starting'));
  await Promise.all([...twins, pod(world.b, 105)]);
  await pod(world.a, 100);
  const lines = readFileSync(log, 'utf8').trim().split('\n');
  const runs = lines.filter((line) => !line.startsWith('skipping 100'));
  expect(runs).toEqual(['starting 100', 'finished 100', 'starting 105', 'finished 105']);
  expect(lines).toHaveLength(6);
});

test.concurrent('a paused leader is fenced off once its successor has written', async () => {
  const database = join(folder, 'ledger.db');
  const start = (sidecar: TestSidecar) =>
    kept(python([source('examples/fenced-leader.py'), database], beside(sidecar)));
  const old = start(world.a);
  await prints(old, 'wrote\nworking');
  old.signal('SIGSTOP');
  const next = start(world.b);
  await prints(next, 'wrote');
  old.signal('SIGCONT');
  await prints(old, 'fenced off\nnot leading');
  await Promise.all([old.stop(), next.stop()]);

  const query = 'import sqlite3, sys; print([t for t, in sqlite3.connect(sys.argv[1]).execute(sys.argv[2])])';
  const tokens = JSON.parse(await outputOf(python(['-c', query, database, 'SELECT token FROM ledger ORDER BY rowid'])));
  expect(new Set(tokens).size).toBeGreaterThan(1);
  expect(tokens).toEqual(tokens.toSorted((a: number, b: number) => a - b));
});

test.concurrent('workers share every shard, and take over those of one that dies', async () => {
  const workers = [world.a, world.a, world.b].map((sidecar) =>
    kept(new Program(process.execPath, [source('examples/sharded-worker.mjs')], beside(sidecar))),
  );
  const shardsOf = ({ output }: Program): number[] => JSON.parse(output.match(/\[.*\]/g)!.at(-1)!);
  const settled = () =>
    until('each shard has one owner', async () => {
      const { members } = await world.a.get('/v1/groups/indexers');
      const owned = workers.flatMap(shardsOf);
      return members.length === workers.length && owned.length === 12 && new Set(owned).size === 12;
    });
  await settled();
  const [busiest] = workers.sort((a, b) => shardsOf(b).length - shardsOf(a).length).splice(0, 1);
  const orphans = shardsOf(busiest!);
  await busiest!.stop();
  await settled();
  expect(workers.flatMap(shardsOf)).toEqual(expect.arrayContaining(orphans));
});

test.concurrent('live config follows a value that curl sets and deletes', async () => {
  const app = kept(python([source('examples/live-config.py')], beside(world.a)));
  const curl = (...args: string[]) =>
    outputOf(new Program('curl', ['-fsS', '--noproxy', '*', ...args, `${world.b.url}/v1/config/app/greeting`]));
  await prints(app, '(not set)');
  await curl('-X', 'PUT', '-d', 'héllo: all');
  await prints(app, 'héllo');
  await curl('-X', 'DELETE');
  await prints(app, 'all\ngreeting');
  expect(app.output).toBe('greeting: (not set)\ngreeting: héllo: all\ngreeting: (not set)\n');
});
