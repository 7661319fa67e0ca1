// Real nodes and sidecars under one fault after another, judged by the simulator's checkers. See docs/guarantees.md.
import { rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { callControl } from '../../client/control/control.ts';
import { type CertificateSubject, createAuthority, issue } from '../../operator/pki/issue.ts';
import type { ControlRequest } from '../../protocol/control.ts';
import { CertificateRole } from '../../protocol/roles.ts';
import { silentLog } from '../../runtime/silent-log.ts';
import { systemClock, systemRandom } from '../../runtime/system.ts';
import { tcpDialer } from '../../runtime/tcp.ts';
import { type Disturbance, emptyHistory } from '../checkers/history.ts';
import { checkPromises } from '../checkers/promises.ts';
import { Dice, seededRandom } from '../sim/dice.ts';
import { saveSecret } from '../support/tls.ts';
import { until } from '../support/wait.ts';
import { type Fault, FAULTS } from './faults.ts';
import { buildBridge, Host, PORTS } from './host.ts';
import { MemoryWatch } from './memory.ts';
import { startTraffic } from './traffic.ts';

const EVERYTHING = 'kill -9 everything';
/** After this share of the run, one node and one sidecar are never killed again, so that a leak would show. */
const WARM_UP = 0.2;
/** Readiness can lag a fault's last effects, such as a retransmission. */
const SETTLE_MS = 500;
const FINISH_MS = 90_000;
const CERTIFICATE_MS = 30 * 24 * 3_600_000;
/** The workload keeps adding znodes, and in an hour would fill the default tree of so small a disk. */
const TREE_SIZE = '128Mi';

const { values } = parseArgs({
  options: {
    minutes: { type: 'string', default: '0' },
    seed: { type: 'string', default: '1' },
    tls: { type: 'boolean' },
  },
});
const durationMs = Number(values.minutes) * 60_000;
const dice = new Dice(seededRandom(Number(values.seed)));
const recorder = { history: emptyHistory(), now: () => performance.now() };

buildBridge();
const nodes = ['m0', 'm1', 'm2'].map((name) => new Host(name));
const sidecars = ['s0', 's1', 's2'].map((name) => new Host(name));
const hosts = [...nodes, ...sidecars];
const survivors = [nodes[2]!, sidecars[2]!];
const memory = survivors.map((host) => new MemoryWatch(host, nodes.includes(host)));
const struck = new Map<string, number>();

const authority = values.tls && (await createAuthority(Date.now(), CERTIFICATE_MS));
async function credentialsOf(subject: CertificateSubject) {
  return authority && { ca: authority.cert, ...(await issue(authority, subject, Date.now(), CERTIFICATE_MS)) };
}
const own = await credentialsOf({ commonName: 'test', unit: CertificateRole.admin, hosts: [] });
const dial = tcpDialer(own ? { current: own } : null);
const environment = { clock: systemClock, random: systemRandom, dial, log: silentLog };

const control = ({ address }: Host, request: ControlRequest = { call: 'status' }) =>
  callControl(environment, { host: address, port: PORTS.peer }, request);
const statuses = () => Promise.all(nodes.map((node) => control(node)));

/** Resolves to the leader, once every process is ready and every node votes. */
async function healthy() {
  await Promise.all(hosts.map((host) => host.ready()));
  return until('the ensemble is whole', async () => {
    const all = await statuses();
    const leader = all.find(({ role }) => role === 'leader');
    const isWhole = leader?.members.every(({ id, voter, caughtUp }, at) => id === all[at]!.id && voter && caughtUp);
    return isWhole && leader?.membersCommitted && nodes.find(({ name }) => name === leader.name);
  });
}

async function chooseVictim(fault: Fault, spared: Host[]) {
  if (fault.victim !== 'leader') {
    return dice.pick((fault.victim === 'node' ? nodes : sidecars).filter((host) => !spared.includes(host)));
  }
  return until('a node that may be struck leads', async () => {
    const leader = await healthy();
    if (!spared.includes(leader)) return leader;
    const handover = { from: recorder.now(), to: recorder.now() + 1000, node: 'none' };
    recorder.history.disturbances.push(handover);
    await control(leader, { call: 'transferLeadership' });
    await sleep(SETTLE_MS);
    return null;
  });
}

async function strike(name: string, isWarm: boolean) {
  const fault = FAULTS[name]!;
  const victim = await chooseVictim(fault, isWarm && fault.isFatal ? survivors : []);
  const disturbance: Disturbance = {
    from: recorder.now(),
    to: Infinity,
    node: fault.reachesAll ? undefined : victim.name,
  };
  recorder.history.disturbances.push(disturbance);
  console.log(`${(disturbance.from / 1000).toFixed(1).padStart(7)} s  ${name} (${victim.name})`);
  await fault.strike(victim, { nodes, sidecars, dice });
  await healthy();
  await sleep(SETTLE_MS);
  disturbance.to = recorder.now();
  struck.set(name, (struck.get(name) ?? 0) + 1);
  await sleep(dice.between(0, 1000));
}

/** Deals every fault once, in a random order, and again until the time is up. */
async function strikeAll() {
  const startedAt = recorder.now();
  const isWarm = () => struck.has(EVERYTHING) && recorder.now() - startedAt >= WARM_UP * durationMs;
  await strike(EVERYTHING, false);
  for (let round = 0; round === 0 || recorder.now() - startedAt < durationMs; round++) {
    const deck = Object.keys(FAULTS).map((name) => ({ name, place: dice.between(0, 1) }));
    for (const { name } of deck.sort((a, b) => a.place - b.place)) {
      if (round > 0 && recorder.now() - startedAt >= durationMs) return;
      if (name === EVERYTHING && isWarm()) continue;
      await strike(name, isWarm());
      if (isWarm()) await Promise.all(memory.map((watch) => watch.sample()));
    }
  }
}

for (const host of nodes) {
  const bootstrap = nodes.map((node) => `${node.name}=${node.at('peer')}`).join(',');
  host.args = ['node', '--data-dir', join(host.disk, 'data'), '--bootstrap', bootstrap, '--snapshot-every', '256Ki'];
  host.args.push('--client-listen', host.at('client'), '--peer-listen', host.at('peer'), '--max-tree-size', TREE_SIZE);
}
for (const host of sidecars) {
  host.args = ['sidecar', '--listen', host.at('api'), '--ensemble', nodes.map((node) => node.at('client')).join(',')];
}
for (const host of hosts) {
  const role = nodes.includes(host) ? { unit: CertificateRole.node, hosts: [host.address] } : { hosts: [] };
  const credentials = await credentialsOf({ commonName: host.name, ...role });
  if (credentials) host.args.push('--tls-dir', saveSecret('/run', credentials));
}
for (const host of hosts) host.start();
await healthy();

const finishTraffic = startTraffic(environment, recorder, nodes, sidecars);
await strikeAll();
const stuck = sleep(FINISH_MS).then(() => Promise.reject(new Error('the clients made no progress after the faults')));
await Promise.race([finishTraffic(), stuck]);
const [tree] = await until('all nodes have identical trees', async () => {
  const all = await statuses();
  return new Set(all.map(({ zxid, digest, znodes }) => `${zxid} ${digest} ${znodes}`)).size === 1 && all;
});

const { history } = recorder;
// It is saved before it is judged, so that a checker that throws does not cost the whole run.
const historyPath = join(tmpdir(), `quorate-faults-${Date.now()}.json`);
writeFileSync(historyPath, JSON.stringify(history));
const calls = history.connections.flatMap((connection) => connection.calls);
const memories = memory.map((watch) => watch.report());
const failures = [
  ...checkPromises(history).map(({ name, detail }) => `${name}: ${detail}`),
  ...memories.filter(({ isFlat }) => !isFlat).map(({ name }) => `the memory of ${name} grew`),
];
console.log(
  JSON.stringify({
    minutes: Number((recorder.now() / 60_000).toFixed(1)),
    faults: [...struck.values()].reduce((sum, count) => sum + count),
    kinds: struck.size,
    requests: calls.length,
    answered: calls.filter(({ reply }) => reply).length,
    grants: history.claims.filter(({ leases }) => leases.length > 0).length,
    shardLeases: history.claims.flatMap(({ shardLeases = [] }) => shardLeases).length,
    znodes: tree!.znodes,
    memoryMiB: Object.fromEntries(memories.map(({ name, quarters }) => [name, quarters])),
    failures,
  }),
);
if (failures.length > 0) console.log(`The history is in ${historyPath}`);
else rmSync(historyPath);
process.exit(failures.length > 0 ? 1 : 0);
