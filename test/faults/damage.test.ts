import { afterEach, expect, test } from '@jest/globals';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TestEnsemble } from '../support/ensemble.ts';
import { CLOSED, WireClient } from '../support/wire-client.ts';
import { until } from '../support/wait.ts';

let ensemble: TestEnsemble;
afterEach(() => ensemble.stop());

test('a damaged node with no leader to heal from serves nothing, names the file, and stops with it untouched', async () => {
  ensemble = await TestEnsemble.start(1);
  const node = ensemble.nodes[0]!;
  await node.kill();
  const name = readdirSync(node.dataDir).find((file) => file.startsWith('log-'))!;
  const damaged = readFileSync(join(node.dataDir, name));
  damaged[40]! ^= 1;
  writeFileSync(join(node.dataDir, name), damaged);
  const identity = readFileSync(join(node.dataDir, 'identity'));

  node.start();
  await until('it has noticed', () => node.program.output.includes('waiting to heal'));
  await expect(WireClient.connect(node.clientAddress)).rejects.toBe(CLOSED);
  expect(await node.program.exited).toBe(1);
  expect(node.program.output.trim().split('\n').at(-1)).toContain(`${name} is damaged`);
  expect([name, 'identity'].map((file) => readFileSync(join(node.dataDir, file)))).toEqual([damaged, identity]);
});
