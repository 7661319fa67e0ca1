import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { kindOf, Kinds } from '../../operator/kubernetes/kinds.ts';
import { metric } from '../support/process.ts';
import { eventually, Namespace, PATIENCE_MS } from './support/cluster.ts';
import { Installation } from './support/installation.ts';

jest.setTimeout(PATIENCE_MS);
const operator = new Installation();
const fleet = new Namespace('fleet');

beforeAll(async () => {
  await Promise.all([operator.prepare(), fleet.create()]);
  // The operator's work is under test, not the kubelet's.
  const hard = { pods: '0', persistentvolumeclaims: '0' };
  await fleet.add(kindOf('v1', 'ResourceQuota'), 'objects-only', { spec: { hard } });
  await operator.helm('install');
  await operator.ready();
});
afterAll(() => operator.remove(fleet));

test('the second 50 ensembles cost the operator no more than the first 50', async () => {
  const url = operator.adminUrl(operator.namespace, await eventually('a replica leads', () => operator.leader()));
  const usage = async () => ({
    seconds: performance.now() / 1000,
    cpuSeconds: await metric(url, 'quorate_process_cpu_seconds_total'),
    mebibytes: (await metric(url, 'quorate_process_resident_memory_bytes')) / 2 ** 20,
    writes: await metric(url, 'quorate_operator_api_writes_total'),
  });
  const growTo = async (total: number) => {
    await Promise.all(Array.from({ length: 50 }, (_, index) => fleet.add(Kinds.ensemble, `e${total - index}`, {})));
    await eventually(`${total} wait for their pods`, async () => {
      const ensembles = await fleet.list(Kinds.ensemble);
      return ensembles.filter(({ status }) => status?.conditions?.[1]?.message.includes('has no pod')).length === total;
    });
    return usage();
  };

  const [none, half, all] = [await eventually('it answers', usage), await growTo(50), await growTo(100)];
  process.stdout.write(`${JSON.stringify({ none, half, all })}\n`);
  expect(await fleet.list(Kinds.statefulSet)).toHaveLength(100);
  // Were the cost quadratic, the second half would take three times the first.
  expect(all.writes - half.writes).toBeLessThan(1.5 * (half.writes - none.writes));
  expect(all.cpuSeconds - half.cpuSeconds).toBeLessThan(2 * (half.cpuSeconds - none.cpuSeconds));
  expect(all.mebibytes - none.mebibytes).toBeLessThan(100);
});
