import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { MalformedError } from '../../../protocol/reader.ts';
import { Writer } from '../../../protocol/writer.ts';
import { EntryKind } from '../../../server/raft/entry.ts';
import type { Save } from '../../../server/raft/raft.ts';
import { decodeSegment, encodeFrame, encodeSegmentHeader } from '../../../server/storage/segment.ts';
import { anyBytes, mutations, SEEDED } from '../../support/properties.ts';

const SALT = 0xfeedbeef;
const anyEntry = fc.record({ term: fc.nat(), kind: fc.constant(EntryKind.commands), payload: anyBytes(40) });
const anySave = fc.record({
  term: fc.nat(),
  votedFor: fc.option(fc.string()),
  commitIndex: fc.nat(),
  previousIndex: fc.nat(),
  previousTerm: fc.nat(),
  entries: fc.array(anyEntry, { maxLength: 3 }),
});
const anySaves = fc.array(anySave, { minLength: 1, maxLength: 5 });

function encode(saves: Save[], salt = SALT) {
  let bytes = encodeSegmentHeader(salt);
  let lastStart = 0;
  for (const save of saves) {
    lastStart = bytes.length;
    bytes = Buffer.concat([bytes, encodeFrame(new Writer(), save, lastStart, salt)]);
  }
  return { bytes, lastStart };
}

test('a last write that is cut short, or has any part unwritten, is dropped and all before it is kept', () => {
  fc.assert(
    fc.property(anySaves, fc.nat(), fc.nat(), fc.nat(), fc.nat(255), (saves, length, holeAt, holeBytes, filler) => {
      const { bytes, lastStart } = encode(saves);
      const span = bytes.length - lastStart;
      const hole = lastStart + (holeAt % span);
      const torn = Buffer.from(bytes)
        .fill(filler, hole, Math.min(bytes.length, hole + (holeBytes % span)))
        .subarray(0, lastStart + (length % (span + 1)));
      const whole = torn.equals(bytes);
      expect(decodeSegment(torn)).toEqual({
        salt: SALT,
        saves: whole ? saves : saves.slice(0, -1),
        intactBytes: whole ? bytes.length : lastStart,
      });
    }),
    SEEDED,
  );
});

test('one flipped bit anywhere before the last write is damage', () => {
  fc.assert(
    fc.property(anySaves, fc.nat(), fc.nat(7), (saves, at, bit) => {
      const { bytes, lastStart } = encode(saves);
      bytes[at % lastStart]! ^= 1 << bit;
      expect(() => decodeSegment(bytes)).toThrow(MalformedError);
    }),
    SEEDED,
  );
});

test('however it is spoiled, it never yields a save that was not written', () => {
  fc.assert(
    fc.property(anySaves, mutations, (saves, spoil) => {
      try {
        const read = decodeSegment(spoil(encode(saves).bytes)).saves;
        expect(read).toEqual(saves.slice(0, read.length));
      } catch (error) {
        if (!(error instanceof MalformedError)) throw error;
      }
    }),
    SEEDED,
  );
});

test('a stored value that imitates a frame does not make a tear look like damage', () => {
  const empty = { term: 1, votedFor: null, commitIndex: 0, previousIndex: 0, previousTerm: 0, entries: [] };
  const holding = (payload: Buffer) => ({ ...empty, entries: [{ term: 1, kind: EntryKind.commands, payload }] });
  const payloadAt = encode([holding(Buffer.alloc(0))]).bytes.length;
  const tornHolding = (salt: number) => {
    const { bytes, lastStart } = encode([holding(encodeFrame(new Writer(), empty, payloadAt, salt))]);
    return bytes.fill(0, lastStart, lastStart + 16);
  };
  expect(decodeSegment(tornHolding(0)).saves).toEqual([]);
  expect(() => decodeSegment(tornHolding(SALT))).toThrow(MalformedError);
});
