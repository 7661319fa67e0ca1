import { expect, test } from '@jest/globals';
import { bytesOf } from '../../../operator/ensemble/quantity.ts';

test.each([
  ['512Mi', 2 ** 29],
  ['1.5Gi', 1.5 * 2 ** 30],
  ['2G', 2e9],
  ['300000k', 3e8],
  ['1e9', 1e9],
  ['1073741824', 2 ** 30],
  ['1181116006400m', 1181116006.4],
])('%s is %d bytes', (quantity, bytes) => {
  expect(bytesOf(quantity)).toBe(bytes);
});
