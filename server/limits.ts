const KiB = 1024;
const MiB = 1024 * KiB;

// These decide the outcome of writes, so they are part of the rules that every node applies alike.
export const MAX_PATH_LENGTH = 4096;
export const MAX_PATH_DEPTH = 256;
export const MAX_MULTI_OPERATIONS = 10_000;
export const MAX_ACL_ENTRIES = 64;
export const MAX_ACL_ID_LENGTH = 1024;

/** These too, but they follow the leader's flags, through the log. */
export interface Settings {
  readonly maxTreeBytes: number;
  readonly maxSessions: number;
}

export const DEFAULT_SETTINGS: Settings = { maxTreeBytes: 1024 * MiB, maxSessions: 50_000 };

/** What one node allows its own clients. */
export interface ClientLimits {
  readonly minSessionMs: number;
  readonly maxSessionMs: number;
  readonly maxConnections: number;
  readonly handshakeMs: number;
  /** Past either of these, the node stops reading from the connection until it has answered some. */
  readonly maxQueuedRequests: number;
  readonly maxQueuedRequestBytes: number;
  /** Past this much unread output, it stops answering reads... */
  readonly pauseOutputBytes: number;
  /** ...and past this much, which events can bring about, it closes the connection. */
  readonly maxOutputBytes: number;
  /** Input and output held for all connections together. Past it, the connection that holds most is closed. */
  readonly maxBufferedBytes: number;
  /** Memory for all watches. One connection may use half. */
  readonly maxWatchBytes: number;
}

export const DEFAULT_CLIENT_LIMITS: ClientLimits = {
  minSessionMs: 1000,
  maxSessionMs: 60_000,
  maxConnections: 20_000,
  handshakeMs: 10_000,
  maxQueuedRequests: 1000,
  maxQueuedRequestBytes: 4 * MiB,
  pauseOutputBytes: 1 * MiB,
  maxOutputBytes: 32 * MiB,
  maxBufferedBytes: 64 * MiB,
  maxWatchBytes: 128 * MiB,
};

/** How much log a node keeps. */
export interface Retention {
  readonly segmentBytes: number;
  /** A snapshot is due after this much log, or the size of the last snapshot if that is more. */
  readonly snapshotEveryBytes: number;
  /** Applied entries kept in memory, so that a briefly absent follower needs no snapshot. */
  readonly trailingBytes: number;
  /** How far the leader lets that grow for a follower that is catching up. */
  readonly maxTrailingBytes: number;
  readonly snapshotChunkBytes: number;
}

export const DEFAULT_RETENTION: Retention = {
  segmentBytes: 8 * MiB,
  snapshotEveryBytes: 32 * MiB,
  trailingBytes: 4 * MiB,
  maxTrailingBytes: 64 * MiB,
  snapshotChunkBytes: 512 * KiB,
};
