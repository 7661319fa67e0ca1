// The bytes of a snapshot: checksummed blocks, a header first and an empty one last. docs/architecture.md has the layout.
import { crc32 } from 'node:zlib';
import { FrameSplitter } from '../../protocol/frames.ts';
import { MalformedError, type Reader } from '../../protocol/reader.ts';
import { Writer } from '../../protocol/writer.ts';
import { decodeConfiguration, encodeConfiguration } from '../raft/configuration.ts';
import type { LogPosition } from '../raft/log.ts';
import { ImageLoader } from '../state/image.ts';
import type { State } from '../state/state.ts';
import { FORMAT_VERSION } from './disk.ts';

const MAGIC = Buffer.from('QSNP').readInt32BE();
const MAX_BLOCK_BYTES = 64 * 1024 * 1024;

export interface SnapshotHeader {
  readonly position: LogPosition;
  /** The writer's term at the time, which is no earlier than the one that committed `position`. */
  readonly writerTerm: number;
}

export interface Snapshot extends SnapshotHeader {
  readonly state: State;
}

/** Each checksum continues the one before, so that a block can't be lost, repeated or moved unnoticed. */
export class SnapshotEncoder {
  private checksum = 0;

  header({ position, writerTerm }: SnapshotHeader): Buffer {
    const writer = new Writer().int(MAGIC).int(FORMAT_VERSION).long(writerTerm).long(position.index);
    writer.long(position.term).buffer(position.configuration && encodeConfiguration(position.configuration));
    return this.block(writer.take());
  }

  block(records: Buffer): Buffer {
    this.checksum = crc32(records, this.checksum);
    const prefix = new Writer(8).int(4 + records.length).int(this.checksum);
    return Buffer.concat([prefix.take(), records]);
  }

  end(): Buffer {
    return this.block(Buffer.alloc(0));
  }
}

/** Builds the state as the bytes arrive, in pieces of any size. Throws `MalformedError` on anything amiss. */
export class SnapshotDecoder {
  private readonly blocks = new FrameSplitter(MAX_BLOCK_BYTES);
  private readonly image = new ImageLoader();
  private checksum = 0;
  private header: SnapshotHeader | null = null;
  private ended = false;

  push(bytes: Buffer): void {
    this.blocks.push(bytes);
    while (!this.ended) {
      const block = this.blocks.next();
      if (!block) return;
      const expected = block.int() >>> 0;
      this.checksum = crc32(block.bytes.subarray(block.offset, block.end), this.checksum);
      if (this.checksum !== expected) throw new MalformedError('a checksum is wrong');
      if (!this.header) this.header = readHeader(block);
      else if (block.remaining > 0) this.image.load(block);
      else this.ended = true;
    }
  }

  finish(): Snapshot {
    if (!this.header || !this.ended) throw new MalformedError('it ends too early');
    if (this.blocks.bufferedBytes > 0) throw new MalformedError('it goes on after its end');
    return { ...this.header, state: this.image.finish() };
  }
}

function readHeader(reader: Reader): SnapshotHeader {
  if (reader.int() !== MAGIC) throw new MalformedError('it is not a snapshot');
  const format = reader.int();
  if (format !== FORMAT_VERSION) throw new MalformedError(`it claims format ${format}`);
  const writerTerm = reader.long();
  const index = reader.long();
  const term = reader.long();
  const members = reader.nullableBuffer();
  return { writerTerm, position: { index, term, configuration: members && decodeConfiguration(members) } };
}
