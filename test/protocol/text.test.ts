import { expect, test } from '@jest/globals';
import { formatAddress, isLoopback, parseAddress } from '../../protocol/address.ts';
import { parseDuration } from '../../protocol/duration.ts';
import { isValidPath } from '../../protocol/zookeeper/paths.ts';

test.each([
  ['500ms', 500],
  [' 10S ', 10_000],
  ['10 s', 10_000],
  ['1.5s', 1500],
  ['1m30s', 90_000],
  ['0', 0],
])('the duration %j is %d ms', (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each(['10', '', '-1s', '1,5s', '10sx', 's', '1e3s', `${'9'.repeat(30)}h`])('%j is not a duration', (text) =>
  expect(() => parseDuration(text)).toThrow('is not a duration'),
);

test.each(['host:1', '[::1]:2181', '127.0.0.1:65535', 'a-0.a-peers.ns.svc:2888'])('the address %s is kept', (text) =>
  expect(formatAddress(parseAddress(` ${text}\n`))).toBe(text),
);

test.each(['host', '::1:2181', 'host:65536', '[host]:1', 'http://host:1', ':1'])('%j is not an address', (text) =>
  expect(() => parseAddress(text)).toThrow('write HOST:PORT'),
);

test('a name that merely begins like a loopback address is not one', () => {
  const hosts = ['127.0.0.2', '::1', 'localhost', '127.example.test', '0.0.0.0', '::'];
  expect(hosts.filter(isLoopback)).toEqual(['127.0.0.2', '::1', 'localhost']);
});

test("paths follow ZooKeeper's rules", () => {
  const valid = ['/', '/a', '/a/b', '/...', '/.a', '/é ü', '/日本'];
  const invalid = ['', 'a', '/a/', '//', '/a//b', '/.', '/a/../b', '/\0', '/\n', '/\u009f', '/😀', '/\ufffd'];
  expect([...valid, ...invalid].filter(isValidPath)).toEqual(valid);
});
