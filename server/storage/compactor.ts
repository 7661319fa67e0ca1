import type { Log } from '../../runtime/environment.ts';
import type { Applier } from '../applier.ts';
import type { Retention } from '../limits.ts';
import type { Raft } from '../raft/raft.ts';
import { ImageCursor } from '../state/image.ts';
import type { Storage } from './recovery.ts';

/** A follower that has been silent for longer will get a snapshot instead of the entries that it missed. */
const ABSENCE_MS = 5000;

/** Keeps the log bounded: on the disk by writing snapshots, and in memory by forgetting applied entries. */
export class Compactor {
  snapshotsWritten = 0;
  private wanted = false;
  private writing = false;
  /** What the last snapshot left of the log. */
  private leftoverBytes = 0;

  constructor(
    private readonly raft: Raft,
    private readonly applier: Applier,
    private readonly storage: Storage,
    private readonly retention: Retention,
    private readonly log: Log,
    private readonly fail: (error: unknown) => void,
  ) {}

  requestSnapshot(): void {
    if (!this.writing) this.wanted = true;
  }

  /** A new snapshot would send a follower that is fetching the current one back to the start, so it waits longer. */
  tick(snapshotIsBeingFetched: boolean): void {
    const { wal, snapshots } = this.storage;
    const dueBytes = Math.max(this.retention.snapshotEveryBytes, snapshots.current?.bytes ?? 0);
    if (wal.bytes - this.leftoverBytes >= (snapshotIsBeingFetched ? 4 : 1) * dueBytes) this.requestSnapshot();
    // The follower will need all the entries that come while it fetches, and a larger snapshot takes longer.
    const fetchBytes = snapshotIsBeingFetched ? 2 * dueBytes : 0;
    this.trimMemory(Math.max(this.retention.maxTrailingBytes, fetchBytes));
  }

  /** Call only between entries. */
  snapshotIfWanted(): void {
    if (!this.wanted) return;
    this.wanted = false;
    this.writing = true;
    this.writeSnapshot().catch(this.fail);
  }

  private async writeSnapshot(): Promise<void> {
    const { wal, snapshots } = this.storage;
    const { index, state } = this.applier;
    const header = { position: this.raft.log.positionAt(index), writerTerm: this.raft.term };
    await snapshots.write(header, new ImageCursor(state));
    await wal.removeUpTo(index);
    this.leftoverBytes = wal.bytes;
    this.writing = false;
    this.snapshotsWritten++;
    this.log.debug('wrote a snapshot', { index, bytes: snapshots.current?.bytes });
  }

  private trimMemory(maxTrailingBytes: number): void {
    const { log, leadership } = this.raft;
    const { trailingBytes } = this.retention;
    const limit = Math.min(this.applier.index, log.durableIndex);
    if (log.bytesBetween(log.base.index, limit) < 1.25 * trailingBytes) return;
    const wantedAfter = leadership?.slowestIndex(ABSENCE_MS) ?? limit;
    let index = log.base.index;
    while (index < limit && log.bytesBetween(index, limit) > (index < wantedAfter ? trailingBytes : maxTrailingBytes)) {
      index++;
    }
    log.forgetUpTo(index);
  }
}
