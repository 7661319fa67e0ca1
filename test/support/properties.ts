import fc from 'fast-check';

/** The same cases on every run, unless SEED and RUNS ask for others. */
export const SEEDED = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 300) };

export const anyBytes = (maxLength: number) =>
  fc.uint8Array({ maxLength, size: 'max' }).map((bytes) => Buffer.from(bytes));

/** Functions that spoil well-formed bytes a little, which gets deeper into a parser than noise does. */
export const mutations = fc
  .array(fc.tuple(fc.constantFrom('set', 'int', 'cut', 'insert'), fc.nat(), fc.nat(255)), {
    minLength: 1,
    maxLength: 3,
  })
  .map((steps) => (original: Buffer) => {
    let bytes = Buffer.from(original);
    for (const [kind, place, value] of steps) {
      const at = place % Math.max(1, bytes.length);
      if (kind === 'set') bytes[at] = value;
      if (kind === 'int' && at + 4 <= bytes.length)
        bytes.writeInt32BE([-1, 0, -(2 ** 31), 2 ** 31 - 1][value % 4]!, at);
      if (kind === 'cut') bytes = bytes.subarray(0, at);
      if (kind === 'insert') bytes = Buffer.concat([bytes.subarray(0, at), Buffer.of(value), bytes.subarray(at)]);
    }
    return bytes;
  });
