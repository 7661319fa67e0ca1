import { afterEach, beforeAll, afterAll, expect, test } from '@jest/globals';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { callControl } from '../../client/control/control.ts';
import { createAuthority, issue, type KeyPair } from '../../operator/pki/issue.ts';
import { CertificateRole } from '../../protocol/roles.ts';
import { systemClock } from '../../runtime/system.ts';
import { tcpDialer } from '../../runtime/tcp.ts';
import { Service } from '../sidecar/service.ts';
import { TestNode } from '../support/ensemble.ts';
import { reservePort, runQuorate } from '../support/process.ts';
import { TestSidecar } from '../support/sidecar.ts';
import { saveSecret } from '../support/tls.ts';
import { until } from '../support/wait.ts';
import { WireClient } from '../support/wire-client.ts';

const HOUR_MS = 3_600_000;
const folder = mkdtempSync(join(tmpdir(), 'quorate-causes-'));
const stops: (() => unknown)[] = [];
let authority: KeyPair;
let stranger: KeyPair;
let nodes = 0;

beforeAll(async () => {
  authority = await createAuthority(Date.now() - 4 * HOUR_MS, 8 * HOUR_MS);
  stranger = await createAuthority(Date.now(), HOUR_MS);
});
afterEach(() => Promise.all(stops.splice(0).map((stop) => stop())));
afterAll(() => rmSync(folder, { recursive: true }));

async function credentials({ issuer = authority, ca = authority.cert, unit = '', ageMs = 0 } = {}) {
  const identity = { commonName: 'red', unit, hosts: ['localhost'] };
  return { ca, ...(await issue(issuer, identity, Date.now() - ageMs, HOUR_MS)) };
}

const tls = async (options?: Parameters<typeof credentials>[0]) => [
  '--tls-dir',
  saveSecret(folder, await credentials(options)),
];

/** A `peer` that never starts keeps it from ever having a leader. */
async function startNode(flags: string[] = [], peer?: string) {
  const node = await TestNode.reserve(`m${nodes++}`, folder);
  const seats = [`${node.name}=localhost:${node.ports.peer}`, ...(peer ? [`absent=${peer}`] : [])];
  node.flags = ['--bootstrap', seats.join(','), ...flags];
  node.start();
  stops.push(() => node.kill());
  if (peer) await until('it listens', async () => (await fetch(`${node.adminUrl}/healthz`)).ok);
  else await node.ready();
  await node.limitsInForce();
  return node;
}

const startTlsNode = async (ageMs = 0) => startNode(await tls({ unit: CertificateRole.node, ageMs }));
const at = (node: TestNode, port: keyof TestNode['ports'] = 'client') => `localhost:${node.ports[port]}`;
const nobody = async () => `127.0.0.1:${await reservePort()}`;

async function launch(address: string, flags: string[] = []) {
  const env = { NODE_OPTIONS: `--import=${new URL('many-addresses.mjs', import.meta.url)}` };
  const sidecar = await TestSidecar.launch('pod', address, flags, env);
  stops.push(() => sidecar.stop());
  return sidecar;
}

async function expectReadinessAndLog({ adminUrl, program }: TestSidecar, cause: RegExp) {
  let said = '';
  const saysIt = async () => cause.test((said = await (await fetch(`${adminUrl}/readyz`)).text()));
  await until('/readyz names the cause', saysIt, { timeoutMs: 10_000 }).catch(() => null);
  expect(said).toMatch(cause);
  await until('the log names the cause', () => cause.test(program.output));
}

async function expectEverywhere(sidecar: TestSidecar, cause: RegExp) {
  await expectReadinessAndLog(sidecar, cause);
  const answers = await Promise.all([
    sidecar.call('POST', '/v1/locks/x'),
    sidecar.call('GET', '/v1/locks/x'),
    sidecar.call('PUT', '/v1/config/x', 'x'),
  ]);
  const refusal = { status: 503, body: { code: 'unavailable', detail: expect.stringMatching(cause) } };
  expect(answers).toMatchObject([refusal, refusal, refusal]);
}

test('the wait after a restore is named, also beside addresses that have less to tell', async () => {
  const backups = mkdtempSync(join(folder, 'backups-'));
  const source = await startNode();
  const client = await WireClient.connect(source.clientAddress);
  await client.close();
  expect((await runQuorate(['backup', '--peers', source.peerAddress, backups])).code).toBe(0);
  const restored = await startNode(['--restore-from', backups]);
  const addresses = [await nobody(), at(restored), 'missing.test:2181', at(restored, 'admin')];
  await expectEverywhere(await launch(addresses.join(',')), /for 60s after a restore.*wait/);
});

test('a TLS name mismatch is named', async () => {
  const { ports } = await startTlsNode();
  await expectEverywhere(
    await launch(`127.0.0.1:${ports.client}`, await tls()),
    /certificate for another name.*--ensemble/,
  );
});

test('each other fault of TLS is named', async () => {
  const [node, stale, plain] = await Promise.all([startTlsNode(), startTlsNode(2 * HOUR_MS), startNode()]);
  const both = `${authority.cert}\n${stranger.cert}`;
  const cases: [string, string[], RegExp][] = [
    [at(node), await tls({ ca: stranger.cert }), /certificate that this sidecar does not trust.*ca\.crt/],
    [at(stale), await tls(), /certificate that is not valid now.*expired/],
    [at(node), await tls({ issuer: stranger }), /this sidecar's certificate, which was not signed by a CA in ca\.crt/],
    [at(node), await tls({ issuer: stranger, ca: both }), /does not trust the CA of this sidecar's certificate/],
    [at(node), await tls({ ageMs: 2 * HOUR_MS }), /this sidecar's certificate, which expired at/],
    [at(node), [], /expects TLS.*--tls-dir/],
    [at(plain), await tls(), /does not answer in TLS/],
    [at(node, 'admin'), await tls(), /does not answer in TLS/],
    [at(node, 'peer'), await tls(), /not a node's client port/],
  ];
  for (const [address, flags, cause] of cases) {
    const sidecar = await launch(address, flags);
    await expectReadinessAndLog(sidecar, cause);
    await sidecar.stop();
  }
});

test('each wrong address is named', async () => {
  const node = await startNode();
  await expectReadinessAndLog(await launch('missing.test:2181'), /missing\.test:2181 has a name that does not resolve/);
  await expectReadinessAndLog(await launch(await nobody()), /refuses connections/);
  await expectReadinessAndLog(await launch(at(node, 'peer')), /not a node's client port/);
  await expectReadinessAndLog(await launch(at(node, 'admin')), /not a node's client port/);
});

test('a tenant that is not admitted is named, and gets in once it is', async () => {
  const node = await startTlsNode();
  const sidecar = await launch(at(node), await tls({ unit: CertificateRole.tenant }));
  await expectReadinessAndLog(sidecar, /does not admit the tenant/);
  const dial = tcpDialer({ current: await credentials({ unit: CertificateRole.admin }) });
  const peer = { host: 'localhost', port: node.ports.peer };
  await callControl({ clock: systemClock, dial }, peer, { call: 'setTenants', tenants: ['red'] });
  await until('it is ready', async () => (await fetch(`${sidecar.adminUrl}/readyz`)).ok);
});

test('the limit on connections is named', async () => {
  const node = await startNode(['--max-connections', '1']);
  await WireClient.connect(node.clientAddress);
  await expectReadinessAndLog(await launch(at(node)), /limit on connections.*--max-connections/);
});

test('the limit on sessions is named, even when only a second ttl runs into it', async () => {
  const sidecar = await launch(at(await startNode(['--max-sessions', '1'])));
  expect((await sidecar.call('POST', '/v1/locks/first')).status).toBe(201);
  expect((await sidecar.call('POST', '/v1/locks/second?ttl=30s')).body.detail).toMatch(/limit of 1.*--max-sessions/);
});

test('a node that is hung is named', async () => {
  const node = await startNode();
  node.program.signal('SIGSTOP');
  await expectReadinessAndLog(await launch(at(node)), /is not answering/);
});

test('streams follow the cause as it changes, from no leader to a node that is behind', async () => {
  // Zxids start at the time of founding, so the older ensemble is behind whatever the newer has shown.
  const older = await startNode();
  const [newer, leaderless] = await Promise.all([startNode(), nobody().then((peer) => startNode([], peer))]);
  const service = await Service.start(newer.ports.client);
  stops.push(() => service.close());
  const sidecar = await launch(service.address);
  await sidecar.call('POST', '/v1/locks/x?ttl=60s');
  const streams = [await sidecar.stream('POST', '/v1/locks/x?ttl=60s'), await sidecar.stream('GET', '/v1/locks/x')];
  await Promise.all([streams[0]!.seen('waiting'), streams[1]!.seen('state')]);

  service.usual = leaderless.ports.client;
  await newer.kill();
  for (const stream of streams) await stream.seen('unavailable', ({ detail }) => /has no leader/.test(detail));
  await expectReadinessAndLog(sidecar, /has no leader/);
  service.usual = older.ports.client;
  await streams[0]!.seen('unavailable', ({ detail }) => /is behind/.test(detail));
  await expectReadinessAndLog(sidecar, /is behind/);
});
