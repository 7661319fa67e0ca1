// The README's commands and the other examples, beside the quick start's ensemble.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { eventually, nameOf, run, ROOT } from '../support/cluster.ts';
import { operator } from '../support/installation.ts';
import { Story } from '../support/story.ts';
import { example, shop } from './quickstart.ts';

export const examples = new Story('examples');

examples.step("the README's commands take a lock in a pod and show it", async () => {
  const commands = readFileSync(join(ROOT, 'README.md'), 'utf8').match(/^kubectl exec .*/gm)!;
  const script = commands.map((line) => line.replace('kubectl', `kubectl --namespace ${shop.name}`)).join('\n');
  const output = await run('sh', ['-ec', script]);
  expect(output).toMatch(/"name":"mine".*"token":\d+/);
  expect(output).toMatch(/coord-\d +leader/);
});

examples.step('a sidecar that is written out by hand works, and the CronJob is accepted', async () => {
  // Its image can't be pulled everywhere, so the CronJob is kept from starting. test/compat/ runs its command.
  const cronJob = example('cronjob/cronjob.yaml').replace('\nspec:\n', '\nspec:\n  suspend: true\n');
  const manifests = [example('without-webhook.yaml'), cronJob].join('---\n');
  expect(await shop.kubectl(['apply', '--warnings-as-errors', '-f', '-'], manifests)).toContain('report created');
  for (const pod of await shop.readyPods('app=by-hand', 2)) {
    await eventually('it has had the lock', async () =>
      /held with token \d+/.test(await operator.log(shop, nameOf(pod), 'app')),
    );
  }
  await shop.kubectl(['delete', '--wait=false', '-f', '-'], manifests);
});
