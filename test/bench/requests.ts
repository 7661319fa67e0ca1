// Load in ZooKeeper's protocol. It sends ready-made bytes and reads only each reply's length, so that it isn't the limit.
import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';
import type { Address } from '../../protocol/address.ts';
import * as zk from '../../protocol/zookeeper/operations.ts';
import type { Credentials } from '../../runtime/credentials.ts';
import { handshakeBytes, requestBytes, WireClient } from '../support/wire-client.ts';
import { quantile } from './samples.ts';

export const VALUE = Buffer.alloc(100, 'v');
/** With the length in front. A failure has no body, so a reply of the right length is a success. */
const REPLY_BYTES = { setData: 88, getData: 88 + 4 + VALUE.length };
const INPUT = Buffer.alloc(64 * 1024);

export interface Load {
  readonly call: 'setData' | 'getData';
  readonly connections: number;
  readonly inFlight: number;
  readonly seconds: number;
  readonly credentials?: Credentials;
}

const dial = (options: Address & net.ConnectOpts, credentials?: Credentials) =>
  credentials ? tls.connect({ ...options, servername: 'localhost', ...credentials }) : net.connect(options);

/** A session whose input lands in `INPUT`, with no stream or allocation in between. */
async function openSession(address: Address, credentials?: Credentials) {
  const session: { onInput(bytes: number): void } = { onInput() {} };
  const onread = { buffer: INPUT, callback: (bytes: number) => (session.onInput(bytes), true) };
  const socket = dial({ ...address, onread }, credentials).setNoDelay(true);
  socket.write(handshakeBytes());
  await new Promise((resolve, reject) => {
    session.onInput = resolve;
    socket.once('error', reject).once('close', () => reject(new Error('a server refused a session')));
  });
  return Object.assign(session, { socket });
}

/** Each connection works on a znode of its own. `generatorCpu` is this process's share of one core. */
export async function driveRequests(addresses: Address[], load: Load) {
  const { call, inFlight, credentials } = load;
  const admin = await WireClient.connect(dial(addresses[0]!, credentials));
  const paths = Array.from({ length: load.connections }, (_, index) => `/bench-${index}`);
  await Promise.all(paths.map((path) => admin.code(zk.create(path, VALUE))));
  await admin.call(zk.closeSession);

  const sessions = await Promise.all(
    paths.map((_, index) => openSession(addresses[index % addresses.length]!, credentials)),
  );
  const replyBytes = REPLY_BYTES[call];
  const latencies: number[] = [];
  let answered = 0;
  const [startedAt, cpuBefore] = [performance.now(), process.cpuUsage()];
  const endsAt = startedAt + 1000 * load.seconds;
  const work = (session: (typeof sessions)[number], index: number) =>
    new Promise<void>((resolve, reject) => {
      const request = requestBytes(call === 'setData' ? zk.setData(paths[index]!, VALUE) : zk.getData(paths[index]!));
      const window = Buffer.concat(Array.from({ length: inFlight }, () => request));
      const { socket } = session;
      let partial = 0;
      let [waiting, sentAt] = [inFlight, performance.now()];
      socket.on('error', reject).on('close', () => reject(new Error('a server closed a connection under load')));
      session.onInput = (bytes) => {
        for (let at = (replyBytes - partial) % replyBytes; at + 4 <= bytes; at += replyBytes) {
          if (INPUT.readInt32BE(at) !== replyBytes - 4) reject(new Error(`a ${call} failed`));
        }
        const count = Math.floor((partial + bytes) / replyBytes);
        partial = (partial + bytes) % replyBytes;
        if (count === 0) return;
        const now = performance.now();
        if (now >= endsAt) return void ((waiting -= count) === 0 && resolve());
        answered += count;
        if (inFlight === 1) latencies.push(now - sentAt);
        sentAt = now;
        socket.write(count === inFlight ? window : window.subarray(0, count * request.length));
      };
      socket.write(window);
    });
  await Promise.all(sessions.map(work));
  const { user, system } = process.cpuUsage(cpuBefore);
  const generatorCpu = (user + system) / 1000 / (performance.now() - startedAt);
  for (const session of sessions) session.onInput = () => {};
  await Promise.all(sessions.map(({ socket }) => once(socket.end(requestBytes(zk.closeSession)), 'close')));
  return { perSecond: answered / load.seconds, p99Ms: quantile(latencies, 0.99) ?? 0, generatorCpu };
}
