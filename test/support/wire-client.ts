import net from 'node:net';
import { text } from 'node:stream/consumers';
import type { Address } from '../../protocol/address.ts';
import { FrameSplitter } from '../../protocol/frames.ts';
import { Writer } from '../../protocol/writer.ts';
import { Xid } from '../../protocol/zookeeper/codes.ts';
import {
  type ConnectReply,
  type ConnectRequest,
  readConnectReply,
  writeConnectRequest,
} from '../../protocol/zookeeper/handshake.ts';
import {
  type Operation,
  ping,
  readReplyHeader,
  readWatchEvent,
  type WatchEvent,
  writeRequest,
} from '../../protocol/zookeeper/operations.ts';

export const CLOSED = { code: 'closed' };

export function handshakeBytes(request: Partial<ConnectRequest> = {}) {
  const writer = new Writer();
  const fresh = { lastZxidSeen: 0, timeoutMs: 60_000, sessionId: 0n, password: Buffer.alloc(16) };
  writeConnectRequest(writer, { ...fresh, hasReadOnlyFlag: true, ...request });
  return writer.take();
}

export function requestBytes(operation: Operation<unknown>, xid = 1) {
  const writer = new Writer();
  writeRequest(writer, xid, operation);
  return writer.take();
}

/** Sends the bytes, and resolves to all that the other side says before it closes. */
export function exchange(address: Address, bytes: Buffer | string) {
  const socket = net.connect(address);
  socket.write(bytes);
  return text(socket).catch(() => '');
}

/** One connection that does only what a test tells it to: it neither pings nor reconnects. A failed call rejects with `{code}`. */
export class WireClient {
  session!: ConnectReply;
  readonly events: WatchEvent[] = [];
  /** The xid of everything received, in order. */
  readonly arrivals: number[] = [];
  lastZxid = 0;
  readonly closed: Promise<unknown>;
  private readonly frames = new FrameSplitter(2 ** 30);
  private readonly calls = new Map<
    number,
    { operation: Operation<unknown>; settle: (error: unknown, result?: unknown) => void }[]
  >();
  private nextXid = 1;

  private constructor(readonly socket: net.Socket) {
    socket.setNoDelay(true).on('error', () => null);
    socket.on('data', (chunk) => this.receive(chunk));
    this.closed = new Promise((resolve) => socket.on('close', resolve)).then(() => {
      for (const call of [...this.calls.values()].flat()) call.settle(CLOSED);
    });
  }

  /** Rejects if the node closes with no reply. */
  static async connect(to: Address | net.Socket, request: Partial<ConnectRequest> = {}) {
    const client = new WireClient(to instanceof net.Socket ? to : net.connect(to));
    client.socket.write(handshakeBytes(request));
    // Not `once`, which would reject with a reset that happens to come before the close.
    const greeted = new Promise((resolve) => client.socket.once('greeted', resolve));
    await Promise.race([greeted, client.closed.then(() => Promise.reject(CLOSED))]);
    return client;
  }

  get isOpen() {
    return !this.socket.destroyed;
  }

  resumeAt(address: Address) {
    return WireClient.connect(address, { ...this.session, lastZxidSeen: this.lastZxid });
  }

  call<Result>(operation: Operation<Result>, xid = this.nextXid++) {
    return new Promise<Result>((resolve, reject) => {
      if (!this.isOpen) return reject(CLOSED);
      const settle = (error: unknown, result?: unknown) => (error ? reject(error) : resolve(result as Result));
      this.calls.set(xid, [...(this.calls.get(xid) ?? []), { operation, settle }]);
      this.socket.cork();
      this.socket.write(requestBytes(operation, xid));
      process.nextTick(() => this.socket.uncork());
    });
  }

  /** The reply's error code, which is 0 for success. */
  code(operation: Operation<unknown>) {
    return this.call(operation).then(
      () => 0,
      (error) => error.code,
    );
  }

  ping() {
    return this.call(ping, Xid.ping);
  }

  drop() {
    this.socket.destroy();
    return this.closed;
  }

  private receive(chunk: Buffer) {
    this.frames.push(chunk);
    for (let frame = this.frames.next(); frame; frame = this.frames.next()) {
      if (!this.session) {
        this.session = readConnectReply(frame);
        this.socket.emit('greeted');
        continue;
      }
      const { xid, zxid, error } = readReplyHeader(frame);
      this.arrivals.push(xid);
      if (xid === Xid.event) {
        this.events.push(readWatchEvent(frame, zxid));
        continue;
      }
      this.lastZxid = Math.max(this.lastZxid, zxid);
      const call = this.calls.get(xid)?.shift();
      if (this.calls.get(xid)?.length === 0) this.calls.delete(xid);
      if (error) call?.settle({ code: error });
      else call?.settle(null, call.operation.read(frame, zxid));
    }
  }
}

/** A request of any opcode and body, whose reply's body is ignored. */
export function raw(opCode: number, write: (writer: Writer) => unknown = () => null): Operation<undefined> {
  return { opCode, write, read: () => undefined };
}
