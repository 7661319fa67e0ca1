import { MalformedError } from '../../protocol/reader.ts';
import type { Snapshot, SnapshotDecoder } from '../storage/snapshot-format.ts';
import type { SnapshotDraft, SnapshotStore } from '../storage/snapshot-store.ts';
import type { Reporter } from '../support/events.ts';
import type { SnapshotChunk, SnapshotRequest } from './messages.ts';

const ASK_AGAIN_MS = 300;

interface Download {
  readonly index: number;
  readonly draft: SnapshotDraft;
  readonly decoder: SnapshotDecoder;
}

/** Pulls a snapshot from the leader, writing and decoding each chunk before it asks for the next. */
export class SnapshotFetcher {
  /** True from the instant that a sound snapshot's last chunk arrives. Nothing but a crash then stops its install. */
  hasReceivedSnapshot = false;
  private download: Download | null = null;
  private damagedIndex = 0;
  private askedAt = -Infinity;
  private busy = false;

  constructor(
    private readonly store: SnapshotStore,
    private readonly now: () => number,
    private readonly reporter: Reporter,
    /** Called once the whole snapshot is durable on this node. */
    private readonly install: (snapshot: Snapshot) => void,
  ) {}

  get isUnfinished(): boolean {
    return this.download !== null && !this.busy;
  }

  takeRequest(leastIndex: number): SnapshotRequest | null {
    if (this.busy || this.now() - this.askedAt < ASK_AGAIN_MS) return null;
    this.askedAt = this.now();
    const { download, damagedIndex } = this;
    this.damagedIndex = 0;
    const index = download?.index ?? damagedIndex;
    const offset = download?.draft.bytes ?? 0;
    return { type: 'snapshotRequest', leastIndex, index, offset, damaged: !download && damagedIndex > 0 };
  }

  async receive(chunk: SnapshotChunk): Promise<void> {
    const continues = chunk.index === this.download?.index && chunk.offset === this.download.draft.bytes;
    const restarts = chunk.offset === 0 && chunk.index !== this.download?.index;
    if (this.busy || !(continues || restarts)) return;
    this.busy = true;
    try {
      // Decoding comes before any wait for the disk. That way a snapshot of later rules stops the node before it has
      // made a file, and no peer is greeted between the last chunk's arrival and `hasReceivedSnapshot`.
      const decoder = (continues ? this.download?.decoder : null) ?? this.store.newDecoder();
      const snapshot = decode(decoder, chunk);
      if (snapshot) this.hasReceivedSnapshot = true;
      if (restarts) await this.abandon();
      this.download ??= { index: chunk.index, draft: await this.store.draft(), decoder };
      const { draft } = this.download;
      await draft.append(chunk.bytes);
      if (snapshot) await this.publish(draft, snapshot);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.reporter.onEvent('snapshot-discarded');
      this.reporter.log.warn('discarded a snapshot from the leader', { reason: error.message });
      this.damagedIndex = chunk.index;
      await this.abandon();
    }
    this.busy = false;
    this.askedAt = -Infinity;
  }

  async abandon(): Promise<void> {
    const { download } = this;
    this.download = null;
    if (download) await this.store.discard(download.draft);
  }

  private async publish(draft: SnapshotDraft, snapshot: Snapshot): Promise<void> {
    this.download = null;
    await this.store.publish(draft, snapshot.position.index, snapshot.state.rulesVersion);
    this.install(snapshot);
  }
}

/** Returns the snapshot if this chunk was its last. */
function decode(decoder: SnapshotDecoder, { offset, bytes, totalBytes }: SnapshotChunk): Snapshot | null {
  if (bytes.length === 0) throw new MalformedError('it ends too early');
  decoder.push(bytes);
  return offset + bytes.length < totalBytes ? null : decoder.finish();
}
