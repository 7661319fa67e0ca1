// Load in ZooKeeper's protocol. It sends ready-made bytes and reads only each reply's code, so that it isn't the limit.
import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';
import type { Address } from '../../protocol/address.ts';
import { FrameSplitter } from '../../protocol/frames.ts';
import { ErrorCode } from '../../protocol/zookeeper/codes.ts';
import * as zk from '../../protocol/zookeeper/operations.ts';
import type { Credentials } from '../../runtime/credentials.ts';
import { handshakeBytes, requestBytes, WireClient } from '../support/wire-client.ts';
import { quantile } from './samples.ts';

export const VALUE = Buffer.alloc(100, 'v');
const CODE_OFFSET = 12;

export interface Load {
  readonly call: 'setData' | 'getData';
  readonly connections: number;
  readonly inFlight: number;
  readonly seconds: number;
  readonly credentials?: Credentials;
}

const dial = ({ port, host }: Address, credentials?: Credentials) =>
  credentials ? tls.connect({ host, port, servername: 'localhost', ...credentials }) : net.connect({ host, port });

/** Each connection works on a znode of its own. `generatorCpu` is this process's share of one core. */
export async function driveRequests(addresses: Address[], load: Load) {
  const { call, inFlight, credentials } = load;
  const admin = await WireClient.connect(dial(addresses[0]!, credentials));
  const paths = Array.from({ length: load.connections }, (_, index) => `/bench-${index}`);
  await Promise.all(paths.map((path) => admin.code(zk.create(path, VALUE))));
  await admin.call(zk.closeSession);

  const sockets = paths.map((_, index) => dial(addresses[index % addresses.length]!, credentials).setNoDelay(true));
  await Promise.all(sockets.map((socket) => (socket.write(handshakeBytes()), once(socket, 'data'))));

  const latencies: number[] = [];
  let answered = 0;
  const [startedAt, cpuBefore] = [performance.now(), process.cpuUsage()];
  const endsAt = startedAt + 1000 * load.seconds;
  const work = (socket: net.Socket, index: number) =>
    new Promise<void>((resolve, reject) => {
      const request = requestBytes(call === 'setData' ? zk.setData(paths[index]!, VALUE) : zk.getData(paths[index]!));
      const window = Buffer.concat(Array.from({ length: inFlight }, () => request));
      const frames = new FrameSplitter(Infinity);
      let [waiting, sentAt] = [inFlight, performance.now()];
      socket.on('error', reject).on('close', () => reject(new Error('a server closed a connection under load')));
      socket.on('data', (chunk) => {
        frames.push(chunk);
        let count = 0;
        for (let frame = frames.next(); frame; frame = frames.next(), count++) {
          const code = frame.bytes.readInt32BE(frame.offset + CODE_OFFSET);
          if (code !== ErrorCode.ok) reject(new Error(`${call} failed with ${code}`));
        }
        if (count === 0) return;
        const now = performance.now();
        if (now >= endsAt) return void ((waiting -= count) === 0 && resolve());
        answered += count;
        if (inFlight === 1) latencies.push(now - sentAt);
        sentAt = now;
        socket.write(count === inFlight ? window : window.subarray(0, count * request.length));
      });
      socket.write(window);
    });
  await Promise.all(sockets.map(work));
  const { user, system } = process.cpuUsage(cpuBefore);
  const generatorCpu = (user + system) / 1000 / (performance.now() - startedAt);
  await Promise.all(
    sockets.map((socket) =>
      once(socket.removeAllListeners('data').resume().end(requestBytes(zk.closeSession)), 'close'),
    ),
  );
  return { perSecond: answered / load.seconds, p99Ms: quantile(latencies, 0.99) ?? 0, generatorCpu };
}
