import { MalformedError } from '../../protocol/reader.ts';
import { Writer } from '../../protocol/writer.ts';
import type { Random } from '../../runtime/environment.ts';
import type { Save } from '../raft/raft.ts';
import { type AppendFile, DamageError, type Disk, replaceFile } from './disk.ts';
import { type Identity, writeIdentity } from './identity.ts';
import { decodeSegment, encodeFrame, encodeSegmentHeader } from './segment.ts';

interface SegmentFile {
  readonly number: number;
  bytes: number;
  /** The highest index that any of its saves mentions; -1 while it has none. */
  lastIndex: number;
}

/** Raft's saves, in numbered segment files. The caller makes one call to `save` at a time. */
export class WriteAheadLog {
  private readonly segments: SegmentFile[] = [];
  private tail: { readonly file: AppendFile; readonly salt: number; readonly segment: SegmentFile } | null = null;
  private tailSalt = 0;
  private readonly writer = new Writer(64 * 1024);

  constructor(
    private readonly disk: Disk,
    private readonly identity: Identity,
    private readonly random: Random,
    private readonly segmentBytes: number,
  ) {}

  get bytes(): number {
    return this.segments.reduce((sum, segment) => sum + segment.bytes, 0);
  }

  get newestFile(): string {
    return this.nameOf(this.segments.at(-1)?.number ?? 1);
  }

  /** Reads every save, changing nothing. Returns how many bytes of a torn last write it will cut off. */
  async read(onSave: (save: Save) => void): Promise<number> {
    const pattern = new RegExp(`^log-${this.identity.memberId}-(\\d+)$`);
    const numbers = (await this.disk.list()).flatMap((name) => pattern.exec(name)?.slice(1).map(Number) ?? []);
    const newest = Math.max(0, ...numbers);
    const expected = this.identity.newestSegment;
    if (newest < expected) throw new DamageError(this.nameOf(expected), 'it is missing');

    let tornBytes = 0;
    for (const number of numbers.sort((a, b) => a - b)) {
      const bytes = await this.disk.read(this.nameOf(number));
      try {
        const { salt, saves, intactBytes } = decodeSegment(bytes);
        tornBytes = bytes.length - intactBytes;
        if (tornBytes > 0 && number < newest) throw new MalformedError(`it breaks off at byte ${intactBytes}`);
        saves.forEach(onSave);
        const lastIndex = saves.reduce((highest, save) => Math.max(highest, lastIndexOf(save)), -1);
        this.segments.push({ number, bytes: intactBytes, lastIndex });
        this.tailSalt = salt;
      } catch (error) {
        throw error instanceof MalformedError ? new DamageError(this.nameOf(number), error.message) : error;
      }
    }
    // A missing segment shows in the saves that follow it, unless there are none yet.
    if (newest > 1 && this.segments.at(-1)?.lastIndex === -1 && !numbers.includes(newest - 1)) {
      throw new DamageError(this.nameOf(newest - 1), 'it is missing');
    }
    return tornBytes;
  }

  /** Makes durable what `read` saw, which after a mere process crash may be only in the page cache. */
  async open(): Promise<void> {
    const segment = this.segments.at(-1);
    if (!segment) return this.startSegment();
    await this.disk.syncNames();
    await this.appendTo(segment, this.tailSalt);
  }

  async save(save: Save): Promise<void> {
    if (this.tail && this.tail.segment.bytes >= this.segmentBytes) await this.startSegment();
    if (!this.tail) throw new Error('the log is not open');
    const { file, salt, segment } = this.tail;
    const frame = encodeFrame(this.writer, save, segment.bytes, salt);
    await file.append(frame);
    await file.sync();
    segment.bytes += frame.length;
    segment.lastIndex = Math.max(segment.lastIndex, lastIndexOf(save));
  }

  /** Deletes what a durable snapshot covers, but never the latest ballot. */
  async removeUpTo(index: number): Promise<void> {
    for (;;) {
      const [oldest, next] = this.segments;
      if (!oldest || !next || oldest.lastIndex > index || next.lastIndex < 0) return;
      this.segments.shift();
      await this.disk.remove(this.nameOf(oldest.number));
    }
  }

  private async startSegment(): Promise<void> {
    const number = (this.segments.at(-1)?.number ?? 0) + 1;
    const salt = this.random.bytes(4).readUInt32BE();
    const header = encodeSegmentHeader(salt);
    await this.tail?.file.close();
    await replaceFile(this.disk, this.nameOf(number), header);
    const segment = { number, bytes: header.length, lastIndex: -1 };
    this.segments.push(segment);
    await this.appendTo(segment, salt);
  }

  private async appendTo(segment: SegmentFile, salt: number): Promise<void> {
    const file = await this.disk.open(this.nameOf(segment.number), segment.bytes);
    await file.sync();
    if (segment.number > this.identity.newestSegment) {
      await writeIdentity(this.disk, { ...this.identity, newestSegment: segment.number });
    }
    this.tail = { file, salt, segment };
  }

  private nameOf(number: number): string {
    return `log-${this.identity.memberId}-${String(number).padStart(8, '0')}`;
  }
}

function lastIndexOf({ previousIndex, entries }: Save): number {
  return previousIndex + entries.length;
}
