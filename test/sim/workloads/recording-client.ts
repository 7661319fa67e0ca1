import type { Address } from '../../../protocol/address.ts';
import { FrameSplitter } from '../../../protocol/frames.ts';
import type { Reader } from '../../../protocol/reader.ts';
import { Writer } from '../../../protocol/writer.ts';
import { ErrorCode, EventType, PASSWORD_BYTES, Xid } from '../../../protocol/zookeeper/codes.ts';
import { readConnectReply, writeConnectRequest } from '../../../protocol/zookeeper/handshake.ts';
import { ping, readReplyHeader, readWatchEvent, writeRequest } from '../../../protocol/zookeeper/operations.ts';
import type { Cancel, Environment, Socket } from '../../../runtime/environment.ts';
import { isRead } from '../../checkers/calls.ts';
import type { Call, Connection, Notification, Recorder, Reply, Request } from '../../checkers/history.ts';
import { type Exchange, exchangeFor, type WatchedPaths } from './requests.ts';

const MAX_REPLY_BYTES = 256 * 1024 * 1024;
const EVENT_NAMES = new Map(Object.entries(EventType).map(([name, type]) => [type, name as Notification['type']]));

export interface Server {
  /** As disturbances name it. */
  readonly name: string;
  readonly address: Address;
}

export interface ClientOptions {
  /** Unique in the history. */
  readonly name: string;
  readonly timeoutMs: number;
  /** How long a node may leave a handshake or a ping unanswered. */
  readonly patienceMs: number;
}

interface Link {
  readonly socket: Socket;
  readonly server: Server;
  readonly pending: Map<number, { call: Call; exchange: Exchange; settle(reply: Reply | null): void }>;
  readonly pings: { readonly recordedAt: number; readonly sentAt: number }[];
  readonly greeted: (isOpen: boolean) => void;
  record: Connection | null;
  replies: number;
  cancelTimer: Cancel;
}

/** Behaves as stock ZooKeeper clients do, watches restored and all, and writes down all that it sends and hears. */
export class RecordingClient {
  private link: Link | null = null;
  private session: { readonly record: Connection; readonly password: Buffer } | null = null;
  private seenZxid = 0;
  private readonly watched: WatchedPaths = { data: new Set(), absent: new Set(), children: new Set() };
  private readonly output = new Writer();

  constructor(
    private readonly environment: Environment,
    private readonly recorder: Recorder,
    private readonly options: ClientOptions,
  ) {}

  /** The session, while it is connected. */
  get sessionId(): number | null {
    return this.link?.record?.session ?? null;
  }

  /** Resumes the session, or opens one if the last has ended. Resolves to whether that worked. */
  connect(server: Server): Promise<boolean> {
    this.leave();
    return new Promise((greeted) => {
      const { clock, dial } = this.environment;
      const frames = new FrameSplitter(MAX_REPLY_BYTES);
      const socket = dial(server.address, {
        data: (chunk) => {
          frames.push(chunk);
          for (let frame; this.link === link && (frame = frames.next());) {
            if (link.record) this.receive(link, link.record, frame);
            else this.greeted(link, frame);
          }
        },
        closed: () => this.dropped(link),
      });
      const cancelTimer = clock.after(this.options.patienceMs, () => this.dropped(link));
      const link: Link = {
        socket,
        server,
        pending: new Map(),
        pings: [],
        greeted,
        record: null,
        replies: 0,
        cancelTimer,
      };
      this.link = link;
      writeConnectRequest(this.output, {
        lastZxidSeen: this.seenZxid,
        timeoutMs: this.options.timeoutMs,
        sessionId: BigInt(this.session?.record.session ?? 0),
        password: this.session?.password ?? Buffer.alloc(PASSWORD_BYTES),
        hasReadOnlyFlag: true,
      });
      socket.write(this.output.take());
    });
  }

  /** Resolves to null if the connection ends first. */
  send(request: Request): Promise<Reply | null> {
    const { link } = this;
    if (!link?.record) return Promise.resolve(null);
    const call = { request, sentAt: this.recorder.now() };
    const xid = link.record.calls.push(call);
    const exchange = exchangeFor(request, this.watched, this.seenZxid);
    writeRequest(this.output, xid, exchange);
    link.socket.write(this.output.take());
    return new Promise((settle) => link.pending.set(xid, { call, exchange, settle }));
  }

  /** Hangs up, whatever is in flight. The session lives on. */
  leave(): void {
    const { link } = this;
    if (!link) return;
    this.link = null;
    link.cancelTimer();
    link.socket.destroy();
    link.greeted(false);
    for (const { settle } of link.pending.values()) settle(null);
  }

  private dropped(link: Link): void {
    if (this.link !== link) return;
    if (link.record) link.record.droppedAt = this.recorder.now();
    this.leave();
  }

  private greeted(link: Link, frame: Reader): void {
    const { timeoutMs, sessionId, password } = readConnectReply(frame);
    if (timeoutMs <= 0) {
      if (this.session) this.session.record.expiredAt = this.recorder.now();
      return this.endSession();
    }
    const { name: client } = this.options;
    link.record = {
      client,
      node: link.server.name,
      session: Number(sessionId),
      timeoutMs,
      calls: [],
      notifications: [],
    };
    this.recorder.history.connections.push(link.record);
    this.session = { record: link.record, password };
    link.cancelTimer();
    // Stock clients split a long list over several frames.
    void this.send({ op: 'rewatch', moreFollow: true });
    void this.send({ op: 'rewatch' });
    this.keepAlive(link, timeoutMs / 4);
    link.greeted(true);
  }

  private keepAlive(link: Link, everyMs: number): void {
    const { clock } = this.environment;
    if (clock.now() - (link.pings[0]?.sentAt ?? Infinity) > this.options.patienceMs) return this.dropped(link);
    link.pings.push({ recordedAt: this.recorder.now(), sentAt: clock.now() });
    writeRequest(this.output, Xid.ping, ping);
    link.socket.write(this.output.take());
    link.cancelTimer = clock.after(everyMs, () => this.keepAlive(link, everyMs));
  }

  private receive(link: Link, record: Connection, frame: Reader): void {
    const { xid, zxid, error } = readReplyHeader(frame);
    if (xid === Xid.ping) {
      record.pingedAt = link.pings.shift()?.recordedAt;
      return;
    }
    if (xid === Xid.event) {
      const { type, path } = readWatchEvent(frame, zxid);
      record.notifications.push({ position: link.replies, zxid, type: EVENT_NAMES.get(type)!, path });
      const { data, absent, children } = this.watched;
      for (const paths of type === EventType.childrenChanged ? [children] : [data, absent]) paths.delete(path);
      return;
    }
    const pending = link.pending.get(xid);
    if (!pending) throw new Error(`${record.node} answered xid ${xid}, which ${record.client} is not waiting for`);
    link.pending.delete(xid);
    const { call, exchange, settle } = pending;
    const body = error === ErrorCode.ok ? exchange.read(frame, zxid) : {};
    call.reply = { at: this.recorder.now(), position: link.replies++, zxid, error, ...body };
    // Until every watch is restored, the next connection must still make up for what they missed.
    if (!('moreFollow' in call.request)) this.seenZxid = Math.max(this.seenZxid, zxid);
    settle(call.reply);
    this.noteEffect(call.request, error);
  }

  private noteEffect(request: Request, error: number): void {
    if (request.op === 'close') return this.endSession();
    if (!isRead(request) || !request.watch) return;
    if (error === ErrorCode.ok) this.watched[request.op === 'list' ? 'children' : 'data'].add(request.path);
    else if (request.op === 'exists') this.watched.absent.add(request.path);
  }

  private endSession(): void {
    this.session = null;
    for (const paths of Object.values(this.watched)) paths.clear();
    this.leave();
  }
}
