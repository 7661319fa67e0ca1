// One story, in order. From the second test on, a witness holds a lock and keeps writing.
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { selectorText } from '../../operator/ensemble/names.ts';
import { kindOf, Kinds } from '../../operator/kubernetes/kinds.ts';
import { eventually, isReady, nameOf, Namespace, PATIENCE_MS, run, uidsOf } from './support/cluster.ts';
import { Installation } from './support/installation.ts';
import { addApp, appSpec, askWitness, crash, witnessSpec } from './support/pods.ts';

jest.setTimeout(PATIENCE_MS);
const shop = new Namespace('shop');
const outside = new Namespace('outside');
const operator = new Installation([`watchNamespaces={${shop.name}}`]);
const EVENT = kindOf<{ metadata: { resourceVersion: string }; message: string }>('v1', 'Event');

const change = (spec: object) => shop.patch(Kinds.ensemble, 'coord', { spec });
const volumes = () => shop.list(Kinds.volume, selectorText('coord'));

let lastRenewals = 0;
async function expectWitnessUnharmed(query: '' | '?all' = '') {
  const report = await askWitness(shop, 'witness', query);
  expect(report).toMatchObject({ tokens: [expect.any(Number)], losses: [], missing: [] });
  expect(report.read).toBeGreaterThan(0);
  expect(report.renewals).toBeGreaterThan(lastRenewals);
  lastRenewals = report.renewals;
}

async function expectMembers(count: number) {
  const { members } = await shop.settled();
  const names = Array.from({ length: count }, (_, ordinal) => `coord-${ordinal}`);
  expect(
    members!
      .filter(({ voter }) => voter)
      .map(({ name }) => name)
      .sort(),
  ).toEqual(names);
  expect((await shop.nodes()).map(nameOf)).toEqual(names);
  expect((await volumes()).map(nameOf)).toEqual(names.map((name) => `data-${name}`));
}

beforeAll(() => Promise.all([operator.prepare(), shop.create(), outside.create()]));
afterAll(() => operator.remove(shop, outside));

test('`helm template | kubectl apply` installs it, and a second time changes nothing', async () => {
  const manifests = await operator.helm('template');
  await run('kubectl', ['apply', '-f', '-'], manifests);
  await operator.ready();
  // This fails if the server would store anything different, such as an emptied CA.
  expect(await run('kubectl', ['diff', '-f', '-'], await operator.helm('template'))).toBe('');
});

test('an app that comes before its ensemble waits for it, and an empty spec will do', async () => {
  const pod = await addApp(shop, 'witness', 'coord', witnessSpec());
  expect(pod.spec!.initContainers).toMatchObject([{ name: 'quorate' }]);
  expect((await shop.add(Kinds.ensemble, 'coord', {})).spec).toMatchObject({ replicas: 3, storage: { size: '1Gi' } });
  await expectMembers(3);
  await eventually('the witness is at work', async () => {
    const { tokens, read } = await askWitness(shop, 'witness');
    return tokens.length > 0 && read > 0;
  });
});

describe('is refused, in words that say what to do', () => {
  test.each([
    [{ replicas: 4 }, 'choose 1, 3, 5 or 7 nodes'],
    [{ maxTtl: '60' }, 'write a duration with its unit'],
    [{ maxTtl: '1s' }, 'from 10s to 1h'],
    [{ image: '' }, 'name an image'],
    [{ storage: { size: '2GB' } }, 'write a size with its unit, such as 512Mi or 1Gi'],
    [{ storage: { size: '512Mi' } }, 'a volume cannot shrink'],
    [{ storage: { storageClassName: 'fast' } }, 'storageClassName cannot change'],
    [{ resources: { limits: { memory: '64Mi' } } }, 'at least 256Mi'],
    [{ resources: { requests: { memory: '2Gi' }, limits: { memory: '1Gi' } } }, 'must not exceed limits.memory'],
    [{ pod: { labels: { 'quorate.dev/ensemble': 'coord' } } }, 'the operator relies on these labels'],
  ])('a change to %j', async (spec, words) => {
    await expect(change(spec)).rejects.toThrow(words);
  });

  test.each([
    ['1st', 'starts with a letter'],
    ['a'.repeat(51), 'up to 50'],
    ['coord-peers', "doesn't end in -peers"],
  ])('the name %s', async (name, words) => {
    await expect(shop.add(Kinds.ensemble, name, {})).rejects.toThrow(words);
  });

  test('a misspelt field in kubectl apply, and an even number in kubectl scale', async () => {
    const yaml =
      'apiVersion: quorate.dev/v1alpha1\nkind: CoordinationEnsemble\nmetadata: {name: x}\nspec: {replica: 3}';
    await expect(shop.kubectl(['apply', '-f', '-'], yaml)).rejects.toThrow('unknown field "spec.replica"');
    await expect(shop.kubectl(['scale', 'ensemble/coord', '--replicas=2'])).rejects.toThrow('choose 1, 3, 5 or 7');
  });

  test('a sidecar on the host network', async () => {
    const spec = { ...appSpec(), hostNetwork: true };
    const adding = shop.add(Kinds.pod, 'exposed', { spec }, { 'quorate.dev/ensemble': 'coord' });
    await expect(adding).rejects.toThrow('with hostNetwork, any process on the machine');
  });

  test('a pod that is not restricted, which shows that all the others are', async () => {
    const spec = { ...appSpec(), securityContext: {} };
    await expect(shop.add(Kinds.pod, 'lax', { spec })).rejects.toThrow('violates PodSecurity "restricted');
  });

  test("an ensemble that would take over another's Service; it stays so through the tests below", async () => {
    const service = await shop.add(Kinds.service, 'taken', { spec: { ports: [{ port: 80 }] } });
    await shop.add(Kinds.ensemble, 'taken', {});
    await shop.progress(/^Blocked: the Service taken belongs to something else/, 'taken');
    expect(await shop.get(Kinds.service, 'taken')).toEqual(service);
  });
});

test('a change rolls through the nodes, the leader last, although the operator crashes meanwhile', async () => {
  await outside.add(Kinds.ensemble, 'unwatched', {});
  const before = await shop.nodes();
  const { leader } = await shop.settled();
  const pod = {
    labels: { team: 'checkout' },
    tolerations: [{ key: 'dedicated', operator: 'Exists' }],
    securityContext: { runAsUser: 1_000_680_000 },
  };
  await change({ maxTtl: '2m', resources: { requests: { cpu: 0.05 } }, clients: { plaintext: true }, pod });

  let fewestServing = 3;
  const replaced = new Set<string>();
  const watching = eventually('all three are replaced', async () => {
    const pods = await shop.nodes();
    const serving = pods.filter((node) => isReady(node) && !node.metadata!.deletionTimestamp);
    fewestServing = Math.min(fewestServing, serving.length);
    for (const node of pods) if (!uidsOf(before).includes(node.metadata!.uid!)) replaced.add(nameOf(node));
    return replaced.size === 3;
  });
  await eventually('the roll has begun', () => replaced.size > 0);
  await crash(operator.namespace, await operator.leader(), 'operator');
  await watching;
  await shop.settled();

  expect(fewestServing).toBe(2);
  expect([...replaced].at(-1)).toBe(leader);
  expect((await shop.list(EVENT)).map(({ message }) => message)).toContain(`asking ${leader} to hand over leadership`);
  for (const { metadata, spec } of await shop.nodes()) {
    expect(metadata!.labels).toMatchObject(pod.labels);
    expect(spec!.tolerations).toContainEqual(pod.tolerations[0]);
    expect(spec!.containers[0]!.resources!.requests!.cpu).toBe('50m');
  }
  await expectWitnessUnharmed();
});

test('the new settings are in force', async () => {
  await eventually('a ttl of 2m is granted', async () => {
    const { status, body } = await shop.call('witness', 'POST', '/locks/long?ttl=2m');
    expect(body).toHaveProperty('token');
    return status === 201 && shop.call('witness', 'DELETE', `/locks/long/${body.id}`);
  });
  const ruok = `
    const socket = (await import('node:net')).connect(2181, 'coord');
    socket.on('data', (answer) => console.log(JSON.stringify(String(answer)))).write('ruok');`;
  expect(await shop.evaluate('witness', ruok)).toBe('imok');
});

test('a bad image stops at one node, and reverting heals it', async () => {
  const before = uidsOf(await shop.nodes());
  await change({ image: 'localhost/quorate:no-such-tag' });
  const status = await shop.progress(/^Rolling: waiting: coord-\d cannot start \((ErrImage|ImagePull)/);
  expect(status).toMatchObject({ readyReplicas: 2, conditions: [{ type: 'Ready', status: 'True' }, {}] });
  await change({ image: null });
  await shop.settled();
  expect(uidsOf(await shop.nodes()).filter((uid) => before.includes(uid))).toHaveLength(2);
  await expectWitnessUnharmed();
});

test('3, 5, 3, 5, 3 restarts none of the first three, and reuses no retired volume', async () => {
  const originals = uidsOf(await shop.nodes());
  const seenVolumes = new Set<string>();
  for (const replicas of [5, 3, 5, 3]) {
    await shop.kubectl(['scale', 'ensemble/coord', `--replicas=${replicas}`]);
    await expectMembers(replicas);
    for (const uid of uidsOf(await volumes())) seenVolumes.add(uid);
  }
  expect(seenVolumes.size).toBe(7);
  expect(uidsOf(await shop.nodes())).toEqual(originals);
  await expectWitnessUnharmed();
});

test('a node that loses its volume is replaced, and every volume grows', async () => {
  const { clusterId } = await shop.settled();
  const [lost] = uidsOf(await volumes());
  await shop.delete(Kinds.volume, 'data-coord-0');
  await shop.delete(Kinds.pod, 'coord-0');
  await shop.readyPods(selectorText('coord'), 3);
  await change({ storage: { size: '2Gi' } });
  await expectMembers(3);

  const now = await volumes();
  expect(uidsOf(now)).not.toContain(lost);
  expect(now.map(({ spec }) => spec!.resources!.requests!.storage)).toEqual(['2Gi', '2Gi', '2Gi']);
  expect(now[0]!.metadata!.annotations).toMatchObject({ 'quorate.dev/cluster-id': clusterId });
  await expectWitnessUnharmed('?all');
});

test('a size that no volume was granted can be taken back', async () => {
  await shop.add(kindOf('v1', 'LimitRange'), 'small', {
    spec: { limits: [{ type: 'PersistentVolumeClaim', max: { storage: '2Gi' } }] },
  });
  await change({ storage: { size: '100Gi' } });
  await shop.progress(/^Blocked: .*maximum storage usage/);
  await expect(change({ storage: { size: '1Gi' } })).rejects.toThrow('a volume cannot shrink');
  await change({ storage: { size: '2Gi' } });
  await shop.settled();
});

test('an operator that is confined has left the other namespace alone', async () => {
  expect((await outside.get(Kinds.ensemble, 'unwatched'))!.status).toBeUndefined();
  const pod = await outside.add(Kinds.pod, 'app', { spec: appSpec() }, { 'quorate.dev/ensemble': 'unwatched' });
  expect(pod.spec!.initContainers).toBeUndefined();
});

test('deleting the ensemble keeps its volumes, and applying it again brings the data back', async () => {
  const { clusterId } = await shop.settled();
  await shop.delete(Kinds.pod, 'witness');
  await shop.delete(Kinds.ensemble, 'coord');
  await eventually('the nodes are gone', async () => (await shop.nodes()).length === 0);

  await shop.add(Kinds.ensemble, 'coord', { spec: { replicas: 1, storage: { whenDeleted: 'Delete' } } });
  await eventually('its Secret is there', () => shop.get(Kinds.secret, 'coord-client-tls'));
  await addApp(shop, 'reader', 'coord');
  await expectMembers(1);
  expect((await shop.settled()).clusterId).toBe(clusterId);
  await eventually('the data is back', async () => {
    expect((await shop.call('reader', 'GET', '/config/witness/100')).body).toBe('value 100');
    return true;
  });
});

test('with `whenDeleted: Delete`, the volumes go too', async () => {
  await shop.delete(Kinds.ensemble, 'coord');
  await eventually('no volume is left', async () => (await volumes()).length === 0);
  expect(await shop.list(Kinds.secret, selectorText('coord'))).toEqual([]);
});
