import { expect, test } from '@jest/globals';
import { ErrorCode } from '../../protocol/zookeeper/codes.ts';
import { answered, broken, connection, unanswered } from './fixtures.ts';
import { type Call, emptyHistory } from './history.ts';
import { checkOrder } from './order.ts';
import { checkPromises } from './promises.ts';

const path = '/registers/0/a';
const get = { op: 'get', path } as const;
const sync = { op: 'sync' } as const;
const set = (value: string, version = -1) => ({ op: 'set', path, value, version }) as const;
const holds = (value: string, version: number, changedZxid: number) => ({ value, version, changedZxid });
const created = answered(0, { op: 'create', path, value: 'one' }, 100, holds('one', 0, 100));
const updated = answered(10, set('two'), 110, holds('two', 1, 110));

/** One client for each list of calls. */
const verdict = (...clients: Call[][]) =>
  broken({ connections: clients.map((calls, index) => connection('abcdefghijklmnop'[index]!, calls)) });

test('a plain read may be stale, but not one after a sync', () => {
  const stale = answered(20, get, 100, holds('one', 0, 100));
  expect(verdict([created, updated], [stale])).toEqual([]);
  expect(verdict([created, updated], [answered(20, sync, 100), stale])).toEqual(['Order']);
});

test('a read must show what was written, whatever zxid it claims', () => {
  expect(verdict([created, updated], [answered(20, get, 110, holds('two', 1, 110))])).toEqual([]);
  expect(verdict([created, updated], [answered(20, get, 110, holds('one', 0, 100))])).toEqual(['Order']);
  expect(verdict([created], [answered(20, get, 100, holds('other', 0, 100))])).toEqual(['Order']);
  expect(verdict([created], [answered(20, { op: 'list', path: '/registers/0' }, 100, { names: [] })])).toEqual([
    'Order',
  ]);
});

test("a session's view never goes back, even on another node", () => {
  const later = connection('a', [answered(20, get, 100, holds('one', 0, 100))], { node: 'm1' });
  expect(broken({ connections: [connection('a', [created, updated]), later] })).toEqual(['Order']);
});

test('replies come in the order sent', () => {
  expect(verdict([answered(0, sync, 100, { position: 1 }), answered(0, sync, 100, { position: 0 })])).toEqual([
    'Order',
  ]);
});

test('a write comes after every write that was acknowledged before it was sent', () => {
  const early = (sentAt: number) => [answered(sentAt, set('x'), 90, { error: ErrorCode.noNode })];
  expect(verdict([created], early(0.5))).toEqual([]);
  expect(verdict([created], early(5))).toEqual(['Order']);
});

test('two writes never share a zxid', () => {
  expect(verdict([created], [answered(0, { op: 'create', path: '/other', value: '' }, 100)])).toEqual(['Order']);
});

test('only one of two writes on the same version succeeds', () => {
  const winner = answered(10, set('two', 0), 110, holds('two', 1, 110));
  expect(verdict([created, winner], [answered(10, set('x', 0), 111, { error: ErrorCode.badVersion })])).toEqual([]);
  expect(verdict([created, winner], [answered(10, set('x', 0), 111, holds('x', 2, 111))])).toEqual(['Order']);
});

test('a failed multi changes nothing', () => {
  const changes = [set('two'), { op: 'delete', path: '/registers/0/b', version: -1 } as const];
  const failed = answered(10, { op: 'multi', changes }, 110, { error: ErrorCode.noNode });
  expect(verdict([created, failed, answered(20, get, 110, holds('one', 0, 100))])).toEqual([]);
  expect(verdict([created, failed, answered(20, get, 110, holds('two', 1, 110))])).toEqual(['Order']);
});

test('unanswered writes may be applied or not, but once and in order', () => {
  const lost = [created, unanswered(10, set('two')), unanswered(10, set('three'))];
  const thenReads = (value: string, version: number) =>
    verdict(lost, [answered(20, get, 120, holds(value, version, 119))]);
  expect(verdict(lost, [answered(20, get, 120, holds('one', 0, 100))])).toEqual([]);
  expect(thenReads('two', 1)).toEqual([]);
  expect(thenReads('three', 2)).toEqual([]);
  expect(thenReads('three', 1)).toEqual(['Order']);
  expect(thenReads('two', 2)).toEqual(['Order']);
});

test('an unanswered write is not applied before it was sent, nor after its client has reconnected', () => {
  const lost = connection('a', [created, unanswered(30, set('two'))]);
  const [old, fresh] = [holds('one', 0, 100), holds('two', 1, 125)];
  const early = connection('b', [answered(20, get, 130, fresh)]);
  const late = [answered(40, get, 120, old), answered(50, get, 130, fresh)];
  expect(broken({ connections: [lost, early] })).toEqual(['Order']);
  expect(broken({ connections: [lost, connection('b', late)] })).toEqual([]);
  expect(broken({ connections: [lost, connection('a', late)] })).toEqual(['Order']);
});

test('a search that is too large is a failure', () => {
  const writers = [...'bcdefghijklmnopq'].map((client) => connection(client, [unanswered(5, set(client))]));
  const reader = connection('a', [created, answered(20, get, 200, holds('one', 0, 100))]);
  const history = { ...emptyHistory(), connections: [reader, ...writers] };
  expect([...checkOrder(history, 1000)]).toEqual([expect.stringContaining('gave up')]);
});

test('one bad reply is found among 200,000 calls', () => {
  const connections = [connection('a', [created])];
  let [zxid, version] = [100, 0];
  while (version < 100_000) {
    const calls = Array.from({ length: 50 }, () => {
      const state = holds(`v${++version}`, version, (zxid += 2));
      return [answered(zxid, set(state.value), zxid, state), answered(zxid + 1, get, zxid, state)];
    });
    connections.push(connection('a', [...calls.flat(), unanswered(zxid + 1, set('lost'))]));
  }
  connections.push(connection('a', [answered(zxid + 5, get, zxid, holds('wrong', version, zxid))]));
  expect(checkPromises({ ...emptyHistory(), connections })).toEqual([
    { name: 'Order', detail: expect.stringContaining('"wrong"') },
  ]);
});
