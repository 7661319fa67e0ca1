// An app that knows nothing of Quorate, behind a Service that follows its leader.
import { expect } from '@jest/globals';
import type { V1Job } from '@kubernetes/client-node';
import { kindOf, Kinds } from '../../../operator/kubernetes/kinds.ts';
import { eventually, nameOf, Namespace } from '../support/cluster.ts';
import { appSpec } from '../support/pods.ts';
import { Story } from '../support/story.ts';

export const leaders = new Story('no code');
const { step } = leaders;
const shop = new Namespace('leaders');
const DEPLOYMENT = kindOf('apps/v1', 'Deployment');
const JOB = kindOf<V1Job>('batch/v1', 'Job');
/** Longer than any wait here, so nothing passes by waiting it out. */
const TTL = '10m';
const WEB = `
  import { createServer } from 'node:http';
  import { hostname } from 'node:os';
  process.on('SIGTERM', () => process.exit(0));
  createServer(({ url }, response) => {
    response.end(JSON.stringify(hostname()));
    if (url === '/hang') setTimeout(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0), 100);
  }).listen(8080);`;

const get = (url: string) =>
  shop.evaluate(
    'coord-0',
    `console.log(await (await fetch('${url}', { signal: AbortSignal.timeout(3000) })).text())`,
    'node',
  );

/** Waits until the election, the label and the Service agree on one of these pods. */
function routedLeader(pods: string[]) {
  return eventually('the Service leads to the leader', async () => {
    const labelled = await shop.list(Kinds.pod, 'quorate.dev/leader=true');
    expect(labelled).toHaveLength(1);
    const pod = labelled[0]!;
    expect(pods).toContain(nameOf(pod));
    const { leader } = (await shop.call(nameOf(pod), 'GET', '/elections/web')).body;
    expect(leader).toMatchObject({ owner: nameOf(pod), metadata: { address: pod.status!.podIP } });
    expect(await get('http://web/')).toBe(leader.owner);
    return leader;
  });
}

const webPods = async (version: string) => (await shop.readyPods(`version=${version}`, 2)).map(nameOf);

step('a label and annotations put the leader behind a Service', async () => {
  await shop.create();
  await shop.addEnsemble('coord', { maxTtl: TTL });
  await shop.settled();
  const { containers, securityContext } = appSpec(WEB);
  const readinessProbe = { httpGet: { path: '/', port: 'http' }, periodSeconds: 2, timeoutSeconds: 3 };
  const template = {
    metadata: {
      labels: { app: 'web', version: 'one', 'quorate.dev/ensemble': 'coord' },
      annotations: { 'quorate.dev/election': 'web', 'quorate.dev/group': 'webs', 'quorate.dev/ttl': TTL },
    },
    spec: {
      securityContext,
      automountServiceAccountToken: false,
      containers: [{ ...containers[0], readinessProbe, ports: [{ name: 'http', containerPort: 8080 }] }],
    },
  };
  const strategy = { rollingUpdate: { maxSurge: 2 } };
  await shop.add(DEPLOYMENT, 'web', {
    spec: { replicas: 2, strategy, selector: { matchLabels: { app: 'web' } }, template },
  });
  const selector = { app: 'web', 'quorate.dev/leader': 'true' };
  await shop.add(Kinds.service, 'web', { spec: { selector, ports: [{ port: 80, targetPort: 'http' }] } });
  await routedLeader(await webPods('one'));
});

step('a rolling update hands over without waiting out the ttl', async () => {
  const before = await routedLeader(await webPods('one'));
  await shop.patch(DEPLOYMENT, 'web', { spec: { template: { metadata: { labels: { version: 'two' } } } } });
  expect((await routedLeader(await webPods('two'))).token).toBeGreaterThan(before.token);
});

step("the Service moves on when the leader's container hangs", async () => {
  const pods = await webPods('two');
  const before = await routedLeader(pods);
  expect(await get('http://web/hang')).toBe(before.owner);
  const after = await routedLeader(pods.filter((pod) => pod !== before.owner));
  expect(after.token).toBeGreaterThan(before.token);
  await eventually('the hung pod has left the group', async () => {
    const { members } = (await shop.call(after.owner, 'GET', '/groups/webs')).body;
    expect(members).toMatchObject([{ owner: after.owner }]);
    return true;
  });
  await shop.delete(DEPLOYMENT, 'web');
});

step('a Job with the sidecar completes', async () => {
  const spec = appSpec(`
    const url = process.env.QUORATE_URL + '/v1/locks/job';
    const lock = await (await fetch(url + '?wait=60s', { method: 'POST' })).json();
    process.exit((await fetch(url + '/' + lock.id, { method: 'DELETE' })).status === 204 ? 0 : 1);`);
  const metadata = { labels: { 'quorate.dev/ensemble': 'coord' } };
  await shop.add(JOB, 'once', { spec: { template: { metadata, spec: { ...spec, restartPolicy: 'Never' } } } });
  await eventually('it has succeeded', async () => (await shop.get(JOB, 'once'))!.status!.completionTime);
  await shop.remove();
});
