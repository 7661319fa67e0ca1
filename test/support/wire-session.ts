import { connect, type Socket } from 'node:net';
import { FrameSplitter } from '../../protocol/frames.ts';
import { Reader } from '../../protocol/reader.ts';
import { Writer } from '../../protocol/writer.ts';
import { OpCode, Xid } from '../../protocol/zookeeper/codes.ts';
import {
  type ConnectReply,
  type ConnectRequest,
  readConnectReply,
  writeConnectRequest,
} from '../../protocol/zookeeper/handshake.ts';
import {
  closeSession,
  type Operation,
  readReplyHeader,
  readWatchEvent,
  type WatchEvent,
  writeRequest,
} from '../../protocol/zookeeper/operations.ts';

/** A server that owes a reply for this long is hung up on. */
const SILENCE_MS = 30_000;

export interface WireReply {
  readonly xid: number;
  readonly zxid: number;
  readonly error: number;
  readonly body: Reader;
  /** Those that arrived since the reply before this one. */
  readonly events: WatchEvent[];
}

interface Arrival {
  readonly frame: Reader;
  readonly events: WatchEvent[];
}

/** One connection that sends exactly what it is told to: no pings, no retries, no checks. */
export class WireSession {
  granted!: ConnectReply;
  lastZxidSeen = 0;
  readonly closed: Promise<void>;
  private readonly socket: Socket;
  private events: WatchEvent[] = [];
  private readonly awaited: { resolve(arrival: Arrival): void; reject(error: Error): void }[] = [];
  private nextXid = 1;

  private constructor(readonly port: number) {
    const socket = (this.socket = connect(port, '127.0.0.1'));
    const frames = new FrameSplitter(64 * 1024 * 1024);
    socket.setNoDelay(true).on('error', () => null);
    socket.setTimeout(SILENCE_MS).on('timeout', () => this.awaited.length > 0 && socket.destroy());
    socket.on('data', (chunk) => {
      frames.push(chunk);
      for (let frame = frames.next(); frame; frame = frames.next()) {
        const copy = new Reader(frame.bytes, frame.offset, frame.end);
        const { xid, zxid } = readReplyHeader(frame);
        if (xid === Xid.event) this.events.push(readWatchEvent(frame, zxid));
        else this.awaited.shift()?.resolve({ frame: copy, events: this.events.splice(0) });
      }
    });
    this.closed = new Promise<void>((resolve) => socket.on('close', () => resolve())).then(() => {
      for (const { reject } of this.awaited.splice(0)) reject(new Error('the connection closed'));
    });
  }

  /** Rejects if the server closes without a reply. */
  static async open(port: number, request: Partial<ConnectRequest> = {}) {
    const session = new WireSession(port);
    const writer = new Writer();
    const fresh = { lastZxidSeen: 0, timeoutMs: 40_000, sessionId: 0n, password: Buffer.alloc(16) };
    writeConnectRequest(writer, { ...fresh, hasReadOnlyFlag: true, ...request });
    session.granted = readConnectReply((await session.exchange(writer)).frame);
    return session;
  }

  async send(operation: Pick<Operation<unknown>, 'opCode' | 'write'>): Promise<WireReply> {
    const writer = new Writer();
    const xid = operation.opCode === OpCode.auth ? Xid.auth : this.nextXid++;
    writeRequest(writer, xid, { ...operation, read: () => null });
    const { frame, events } = await this.exchange(writer);
    const header = readReplyHeader(frame);
    this.lastZxidSeen = Math.max(this.lastZxidSeen, header.zxid);
    return { ...header, body: frame, events };
  }

  /** Rejects with the code in its message unless the server says yes. */
  async call<Result>(operation: Operation<Result>) {
    const { error, body, zxid } = await this.send(operation);
    if (error !== 0) throw new Error(`ZooKeeper error ${error}`);
    return operation.read(body, zxid);
  }

  authenticate(scheme: string, credential: string) {
    return this.send({ opCode: OpCode.auth, write: (writer) => writer.int(0).string(scheme).string(credential) });
  }

  async close() {
    await this.send(closeSession).catch(() => null);
    await this.drop();
  }

  /** Leaves the session alive. */
  drop() {
    this.socket.destroy();
    return this.closed;
  }

  private exchange(writer: Writer) {
    return new Promise<Arrival>((resolve, reject) => {
      if (this.socket.destroyed) return reject(new Error('the connection closed'));
      this.awaited.push({ resolve, reject });
      this.socket.write(writer.take());
    });
  }
}
