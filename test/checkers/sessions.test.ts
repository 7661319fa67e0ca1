import { describe, expect, test } from '@jest/globals';
import { answered, broken, connection, unanswered } from './fixtures.ts';
import type { Call, Connection, Notification } from './history.ts';

describe('Durable and Seamless', () => {
  const entry = (name: string) => ({ op: 'create', path: `/ledger/${name}-`, value: '', mode: 'sequential' }) as const;
  const writer = connection('a', [answered(0, entry('x'), 100), unanswered(0, entry('y')), unanswered(0, entry('z'))]);
  const ledgerHolds = (...entries: string[]) => {
    const names = entries.map((name, sequence) => `${name}-${String(sequence).padStart(10, '0')}`);
    const audit = [answered(10, { op: 'sync' }, 200), answered(10, { op: 'list', path: '/ledger' }, 200, { names })];
    return broken({ connections: [writer, connection('b', audit)] });
  };

  test('an acknowledged write is kept, and unanswered ones may be', () => {
    expect(ledgerHolds('x')).toEqual([]);
    expect(ledgerHolds('x', 'y', 'z')).toEqual([]);
    expect(ledgerHolds()).toEqual(['Durable']);
  });

  test('a history that never reads the ledger back fails', () => {
    expect(broken({ connections: [writer] })).toEqual(['Durable']);
  });

  test('no write is repeated, skipped or reordered', () => {
    expect(ledgerHolds('x', 'y', 'y')).toEqual(['Seamless']);
    expect(ledgerHolds('x', 'z')).toEqual(['Seamless']);
    expect(ledgerHolds('x', 'z', 'y')).toEqual(['Seamless']);
  });

  test('only a fault that reaches a node excuses it for dropping a client', () => {
    const connections = [connection('a', [], { droppedAt: 50 })];
    expect(broken({ connections, disturbances: [{ from: 0, to: 100, node: 'm0' }] })).toEqual([]);
    expect(broken({ connections, disturbances: [{ from: 0, to: 100 }] })).toEqual([]);
    expect(broken({ connections, disturbances: [{ from: 0, to: 100, node: 'm1' }] })).toEqual(['Seamless']);
    expect(broken({ connections, disturbances: [{ from: 0, to: 40 }] })).toEqual(['Seamless']);
  });
});

describe('Ephemeral', () => {
  const create = (name: string, zxid: number) =>
    answered(0, { op: 'create', path: `/ephemerals/${name}`, value: '', mode: 'ephemeral' }, zxid);
  const made = [create('x', 100), create('y', 101)];
  const listing = (names: string[], ...owner: Connection[]) => {
    const reader = connection('b', [answered(500, { op: 'list', path: '/ephemerals' }, 200, { names })]);
    return broken({ connections: [...owner, reader] });
  };

  test('znodes stay while their session is known to live', () => {
    const living = connection('a', [...made, answered(600, { op: 'sync' }, 200)]);
    expect(listing(['x', 'y'], living)).toEqual([]);
    expect(listing([], living)).toEqual(['Ephemeral']);
  });

  test("a silent session's znodes may go, but only together", () => {
    expect(listing([], connection('a', made))).toEqual([]);
    expect(listing(['y'], connection('a', made))).toEqual(['Ephemeral']);
  });

  test('znodes go when their session is closed or has expired', () => {
    expect(listing(['x', 'y'], connection('a', [...made, answered(5, { op: 'close' }, 150)]))).toEqual(['Ephemeral']);
    expect(listing(['x', 'y'], connection('a', made), connection('a', [], { session: 150 }))).toEqual(['Ephemeral']);
    expect(listing(['nobody'])).toEqual(['Ephemeral']);
  });

  test('a session lasts a timeout from its last answered ping', () => {
    expect(listing([], connection('a', made, { pingedAt: 0 }))).toEqual(['Ephemeral']);
    expect(broken({ connections: [connection('a', [], { pingedAt: 0, expiredAt: 900 })] })).toEqual(['Ephemeral']);
    expect(broken({ connections: [connection('a', [], { pingedAt: 0, expiredAt: 1000 })] })).toEqual([]);
  });
});

describe('Watch', () => {
  const path = '/node';
  const set = (zxid: number) => answered(zxid, { op: 'set', path, value: '', version: -1 }, zxid);
  const writer = connection('b', [
    set(110),
    set(120),
    answered(130, { op: 'delete', path: '/other', version: -1 }, 130),
  ]);
  const watching = answered(0, { op: 'get', path, watch: true }, 100, { changedZxid: 90 });
  const reading = answered(115, { op: 'get', path }, 110, { changedZxid: 110 });
  const event = (position: number, zxid: number): Notification => ({ position, zxid, type: 'dataChanged', path });
  const verdict = (calls: Call[], ...notifications: Notification[]) =>
    broken({ connections: [writer, connection('a', calls, { notifications })] });

  test('it fires before the change can be read', () => {
    expect(verdict([watching, reading], event(1, 110))).toEqual([]);
    expect(verdict([watching, reading], event(2, 110))).toEqual(['Watch']);
    expect(verdict([watching, answered(115, { op: 'get', path: '/unrelated' }, 110)])).toEqual(['Watch']);
    expect(broken({ connections: [connection('a', [watching, reading])] })).toEqual(['Watch']);
  });

  test('it fires once, for the first change, and for nothing else', () => {
    expect(verdict([watching], event(1, 110), event(1, 120))).toEqual(['Watch']);
    expect(verdict([watching], event(1, 120))).toEqual(['Watch']);
    expect(verdict([watching], event(1, 100))).toEqual(['Watch']);
    expect(verdict([answered(125, { op: 'get', path, watch: true }, 120)], event(1, 130))).toEqual(['Watch']);
  });

  test('watches fire in the order of their changes', () => {
    const calls = [watching, answered(0, { op: 'get', path: '/other', watch: true }, 100, { changedZxid: 90 })];
    const deleted: Notification = { position: 2, zxid: 130, type: 'deleted', path: '/other' };
    expect(verdict(calls, event(2, 110), deleted)).toEqual([]);
    expect(verdict(calls, deleted, event(2, 110))).toEqual(['Watch']);
  });

  test('a restored watch makes up for a change between connections', () => {
    const moved = (...notifications: Notification[]) => [
      connection('a', [watching]),
      connection('a', [answered(140, { op: 'rewatch' }, 130)], { notifications }),
    ];
    expect(broken({ connections: [writer, ...moved(event(0, 130))] })).toEqual([]);
    expect(broken({ connections: [writer, ...moved()] })).toEqual(['Watch']);
  });
});
