import type { Reader } from '../reader.ts';
import type { Writer } from '../writer.ts';

const PROTOCOL_VERSION = 0;

export interface ConnectReply {
  /** Zero in a reply means that the session is gone. */
  readonly timeoutMs: number;
  /** Zero in a request asks for a new session. */
  readonly sessionId: bigint;
  readonly password: Buffer;
  /** Old clients send no read-only flag, and must get none back. */
  readonly hasReadOnlyFlag: boolean;
}

export interface ConnectRequest extends ConnectReply {
  readonly lastZxidSeen: number;
}

export function writeConnectRequest(writer: Writer, request: ConnectRequest): void {
  const frame = writer.beginFrame();
  writeSession(writer.int(PROTOCOL_VERSION).long(request.lastZxidSeen), request).endFrame(frame);
}

export function readConnectRequest(reader: Reader): ConnectRequest {
  reader.int();
  return { lastZxidSeen: reader.long(), ...readSession(reader) };
}

export function writeConnectReply(writer: Writer, reply: ConnectReply): void {
  const frame = writer.beginFrame();
  writeSession(writer.int(PROTOCOL_VERSION), reply).endFrame(frame);
}

export function readConnectReply(reader: Reader): ConnectReply {
  reader.int();
  return readSession(reader);
}

function writeSession(writer: Writer, session: ConnectReply): Writer {
  writer.int(session.timeoutMs).bigLong(session.sessionId).buffer(session.password);
  return session.hasReadOnlyFlag ? writer.boolean(false) : writer;
}

function readSession(reader: Reader): ConnectReply {
  return {
    timeoutMs: reader.int(),
    sessionId: reader.bigLong(),
    password: Buffer.from(reader.nullableBuffer() ?? []),
    hasReadOnlyFlag: reader.remaining > 0,
  };
}
