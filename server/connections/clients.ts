import type { Accept } from '../../runtime/environment.ts';
import type { Requester } from '../state/machine.ts';
import type { Session } from '../state/state.ts';
import { isAdmitted } from '../tree/tenancy.ts';
import type { Warn } from '../warnings.ts';
import { Connection, type ConnectionOwner } from './connection.ts';
import type { Front } from './front.ts';

const CHECK_EVERY_MS = 250;
/** Clients get this much of each turn of the event loop, so that no crowd of them can delay a heartbeat. */
const TURN_MS = 20;
const NOT_A_TENANT = 'its certificate is for a tenant that the ensemble does not list';

export interface ClientsHost {
  warn: Warn;
  isServing(): boolean;
  answerWord(word: string): string | null;
  /** Asks for a call to `flush`, and for the outbox and confirmations to be sent. */
  schedule(): void;
}

/** All of a node's client connections, and the limits that they share. */
export class Clients implements ConnectionOwner {
  readonly connections = new Set<Connection>();
  private readonly bySession = new Map<number, Connection>();
  private readonly byTicket = new Map<number, Connection>();
  private awake: Connection[] = [];
  private heldBytes = 0;
  private checkedAt = 0;
  private spentMs = 0;

  constructor(
    readonly front: Front,
    private readonly host: ClientsHost,
  ) {}

  readonly accept: Accept = (socket) => {
    const { maxConnections } = this.front.limits;
    const connection = new Connection(this, socket);
    this.connections.add(connection);
    if (this.connections.size > maxConnections) connection.refuse(`the node has its ${maxConnections} connections`);
    return connection;
  };

  get isServing(): boolean {
    return this.host.isServing();
  }

  answerWord(word: number): string | null {
    const letters = Buffer.alloc(4);
    letters.writeInt32BE(word);
    return this.host.answerWord(letters.toString('latin1'));
  }

  /** Reads are answered here and now, without waiting for the node's next turn. */
  heardFrom(connection: Connection): void {
    const { front } = this;
    if (this.spentMs > TURN_MS) return connection.defer();
    this.pump(connection);
    if (!front.outbox.isEmpty || front.confirmations.hasQuestion) this.host.schedule();
  }

  awaitsSession(connection: Connection, ticket: number): void {
    this.byTicket.set(ticket, connection);
  }

  wake(connection: Connection): void {
    if (this.awake.push(connection) === 1) this.host.schedule();
  }

  holds(extraBytes: number): void {
    this.heldBytes += extraBytes;
    if (extraBytes < 0 || this.heldBytes <= this.front.limits.maxBufferedBytes) return;
    const largest = [...this.connections].reduce((a, b) => (b.heldBytes > a.heldBytes ? b : a));
    largest.refuse('the node is short of buffer space, and this connection holds the most');
  }

  closed(connection: Connection, refusal: string | null): void {
    this.connections.delete(connection);
    this.front.watches.removeAll(connection);
    if (connection.handshake) this.byTicket.delete(connection.handshake.ticket);
    if (this.bySession.get(connection.sessionId) === connection) this.bySession.delete(connection.sessionId);
    if (refusal === null) return;
    this.front.stats.refused++;
    this.host.warn('closed a client connection', { from: connection.socket.remoteHost, reason: refusal });
  }

  requesterOf(session: Session): Requester | null {
    const pipeline = this.bySession.get(session.id)?.pipeline;
    if (pipeline?.generation !== session.generation) return null;
    pipeline.clearWay();
    return pipeline;
  }

  attached(ticket: number, session: Session | null): void {
    if (session) this.sessionLeft(session);
    const connection = this.byTicket.get(ticket);
    if (!connection) return;
    this.byTicket.delete(ticket);
    if (session) {
      this.bySession.set(session.id, connection);
      connection.attached(session);
    } else if (!this.admits(connection)) {
      connection.refuse(NOT_A_TENANT);
    } else if (connection.handshake?.isResuming) {
      connection.close();
    } else {
      connection.refuse(`the ensemble has its ${this.front.applier.state.settings.maxSessions} sessions`);
    }
  }

  /** It has ended, or moved to another connection. */
  sessionLeft(session: Session): void {
    this.bySession.get(session.id)?.close();
  }

  /** The leader or the link to it has changed, so anything that was sent may have been lost. */
  resendAll(): void {
    this.front.outbox.take();
    for (const { pipeline, handshake } of this.connections) (pipeline ?? handshake)?.resend();
  }

  /** Their sessions are left to expire, so that their leases hold. */
  closeUnadmitted(): void {
    for (const connection of this.connections) if (!this.admits(connection)) connection.refuse(NOT_A_TENANT);
  }

  closeSessions(): void {
    for (const connection of this.connections) if (connection.pipeline ?? connection.handshake) connection.close();
  }

  tick(): void {
    const { time, limits } = this.front;
    if (time - this.checkedAt < CHECK_EVERY_MS) return;
    this.checkedAt = time;
    for (const connection of this.connections) {
      (connection.pipeline ?? connection.handshake)?.resendIfStuck();
      if (connection.pipeline || time - connection.openedAt < limits.handshakeMs) continue;
      connection.refuse(`its handshake took over ${limits.handshakeMs} ms`);
    }
  }

  flush(): void {
    const { awake } = this;
    this.awake = [];
    this.spentMs = 0;
    for (const [position, connection] of awake.entries()) {
      if (this.spentMs > TURN_MS) {
        this.awake = [...awake.slice(position), ...this.awake];
        return this.host.schedule();
      }
      connection.isAwake = false;
      this.pump(connection);
    }
  }

  private admits({ identities }: Connection): boolean {
    return isAdmitted(identities, this.front.applier.state.tenants);
  }

  private pump(connection: Connection): void {
    const { front } = this;
    front.time = front.now();
    connection.pump();
    this.spentMs += front.now() - front.time;
  }
}
