import { setTimeout as sleep } from 'node:timers/promises';
import type { Address } from '../../protocol/address.ts';
import * as zk from '../../protocol/zookeeper/operations.ts';
import { WireClient } from '../support/wire-client.ts';
import type { Ensemble } from './contenders.ts';
import { VALUE } from './requests.ts';

const RETRY_MS = 10;
const GIVE_UP_MS = 60_000;

/** From the signal to the leader until a write that was sent after it succeeds, through either other node. */
export async function timeFailover(ensemble: Ensemble, signal: 'SIGKILL' | 'SIGSTOP') {
  const leader = await ensemble.leader();
  const survivors = ensemble.servers.filter((server) => server !== leader).map(({ address }) => address);
  const writers = await Promise.all(survivors.map(ensemble.system === 'etcd' ? etcdWriter : zooKeeperWriter));
  // Not in step with anybody's heartbeat.
  await sleep(Math.random() * 200);

  const done = new AbortController();
  const giveUp = setTimeout(() => done.abort(), GIVE_UP_MS);
  const startedAt = performance.now();
  leader.program.signal(signal);
  await Promise.any(writers.map((write) => write(done.signal)));
  const seconds = (performance.now() - startedAt) / 1000;
  done.abort();
  clearTimeout(giveUp);

  await leader.program.stop();
  leader.start();
  await ensemble.serving();
  return { seconds };
}

async function zooKeeperWriter(address: Address) {
  let client = await WireClient.connect(address);
  await client.code(zk.create('/failover', VALUE));
  return async (signal: AbortSignal) => {
    signal.addEventListener('abort', () => void client.drop());
    while ((await client.code(zk.setData('/failover', VALUE))) !== 0) {
      await sleep(RETRY_MS, null, { signal });
      client = await WireClient.connect(address).catch(() => client);
    }
  };
}

/** etcd lets a write that went to a dead leader wait out a long timeout, so new ones go out meanwhile. */
async function etcdWriter({ host, port }: Address) {
  const body = JSON.stringify({ key: btoa('failover'), value: VALUE.toString('base64') });
  const put = async (signal?: AbortSignal) =>
    (await fetch(`http://${host}:${port}/v3/kv/put`, { method: 'POST', body, signal })).ok;
  await put();
  return async (signal: AbortSignal) => {
    const success = new AbortController();
    while (!success.signal.aborted) {
      signal.throwIfAborted();
      put(AbortSignal.any([signal])).then(
        (ok) => ok && success.abort(),
        () => null,
      );
      await sleep(RETRY_MS, null, { signal: success.signal }).catch(() => null);
    }
  };
}
