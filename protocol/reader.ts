const TWO_TO_32 = 0x1_0000_0000;

/** The bytes do not hold what their reader expected. */
export class MalformedError extends Error {}

/** Reads ZooKeeper's big-endian encoding, which Quorate's own messages and files use too. */
export class Reader {
  constructor(
    public bytes: Buffer,
    public offset = 0,
    public end = bytes.length,
  ) {}

  get remaining(): number {
    return this.end - this.offset;
  }

  /** Points at other bytes, so that a hot loop needs only one reader. */
  reset(bytes: Buffer, offset: number, end: number): this {
    this.bytes = bytes;
    this.offset = offset;
    this.end = end;
    return this;
  }

  /** Steps over `length` bytes and returns where they start. */
  skip(length: number): number {
    const start = this.offset;
    if (length < 0 || length > this.end - start) {
      throw new MalformedError(`a field of ${length} bytes does not fit the ${this.end - start} that remain`);
    }
    this.offset = start + length;
    return start;
  }

  byte(): number {
    return this.bytes.readUInt8(this.skip(1));
  }

  boolean(): boolean {
    return this.byte() !== 0;
  }

  int(): number {
    return this.bytes.readInt32BE(this.skip(4));
  }

  /** An int64, exact up to 2^53. */
  long(): number {
    const at = this.skip(8);
    return this.bytes.readInt32BE(at) * TWO_TO_32 + this.bytes.readUInt32BE(at + 4);
  }

  bigLong(): bigint {
    return this.bytes.readBigInt64BE(this.skip(8));
  }

  /** A view of the underlying bytes, not a copy. */
  nullableBuffer(): Buffer | null {
    const length = this.int();
    return length === -1 ? null : this.bytes.subarray(this.skip(length), this.offset);
  }

  buffer(): Buffer {
    return present(this.nullableBuffer());
  }

  nullableString(encoding: 'utf8' | 'latin1' = 'utf8'): string | null {
    const length = this.int();
    return length === -1 ? null : this.bytes.toString(encoding, this.skip(length), this.offset);
  }

  string(encoding: 'utf8' | 'latin1' = 'utf8'): string {
    return present(this.nullableString(encoding));
  }

  nullableList<T>(readItem: (reader: this) => T): T[] | null {
    const count = this.int();
    if (count === -1) return null;
    if (count < 0 || count > this.remaining) throw new MalformedError(`a list of ${count} items does not fit`);
    const items: T[] = [];
    for (let read = 0; read < count; read++) items.push(readItem(this));
    return items;
  }

  list<T>(readItem: (reader: this) => T): T[] {
    return present(this.nullableList(readItem));
  }
}

function present<T>(value: T | null): T {
  if (value === null) throw new MalformedError('a required field is null');
  return value;
}
