import { describe, expect, test } from '@jest/globals';
import { ELECTION_MS, HANDOVER_MS, HEARTBEAT_MS, STAGGER_MS } from '../../../server/raft/timing.ts';
import { Cluster } from './cluster.ts';

describe('elections', () => {
  test('when the leader falls silent, one follower takes over in the next term', () => {
    const cluster = new Cluster(3);
    const [a, b, c] = cluster.members;
    a.crash();
    cluster.run(ELECTION_MS - 10);
    expect(cluster.leaders).toEqual([]);

    cluster.run(2 * STAGGER_MS);
    expect(cluster.leaders).toEqual(['b']);
    expect([b.raft.term, c.raft.leaderId]).toEqual([2, 'b']);
  });

  test('when the links to the leader are reset, nobody waits for a timeout', () => {
    const cluster = new Cluster(3);
    const [a, b, c] = cluster.members;
    a.crash();
    for (const { raft } of [b, c]) raft.linkLost('a');
    cluster.settle();
    expect(cluster.leaders).toEqual(['b']);
  });

  test('a member that lacks a committed write cannot win', () => {
    const cluster = new Cluster(3);
    const [a, b, c] = cluster.members;
    cluster.isolate(c);
    a.write('x');
    cluster.settle();
    expect(a.committed).toEqual(['x']);

    a.crash();
    cluster.heal();
    expect(cluster.campaign(c)).toBe(false);
    cluster.elect(b);
    expect(c.committed).toEqual(['x']);
  });

  test('a longer log loses to one that ends in a later term', () => {
    const cluster = new Cluster(3);
    const [a, b] = cluster.members;
    cluster.isolate(a);
    a.write('x', 'y', 'z');
    cluster.elect(b);

    b.crash();
    cluster.heal();
    a.restart();
    expect(cluster.campaign(a)).toBe(false);
  });

  test('a member votes once in a term, even if it restarts in between', () => {
    const cluster = new Cluster(3);
    const [a, b, c] = cluster.members;
    // Both b and c become candidates for term 2, and only b's request for a vote arrives.
    const delayed = [];
    cluster.loseAppends();
    cluster.filter((message, from, to) => {
      if (message.type !== 'voteRequest' || from !== c) return message;
      if (to === a) delayed.push(message);
      return null;
    });
    for (const { raft } of [b, c]) raft.step('a', { type: 'takeOver', term: 1 });
    cluster.settle();
    expect(cluster.leaders).toEqual(['b']);

    a.restart();
    expect(delayed).toMatchObject([{ term: 2, preVote: false }]);
    a.raft.step('c', delayed[0]);
    cluster.settle();
    expect(cluster.leaders).toEqual(['b']);
  });

  test('a vote counts only once it is on the disk', () => {
    const cluster = new Cluster(3);
    const [a, b, c] = cluster.members;
    a.crash();
    c.diskStalled = true;
    expect(cluster.campaign(b)).toBe(false);

    c.diskStalled = false;
    cluster.settle();
    expect(cluster.leaders).toEqual(['b']);
  });
});

describe('pre-vote', () => {
  test('a member that was cut off comes back without unseating the leader', () => {
    const cluster = new Cluster(3);
    const [a, , c] = cluster.members;
    cluster.isolate(c);
    cluster.run();
    expect([c.raft.isCampaigning, c.raft.term]).toEqual([true, 1]);

    cluster.heal();
    cluster.run();
    expect([a.leads, a.raft.term, c.raft.leaderId]).toEqual([true, 1, 'a']);
  });

  test('a member that alone cannot hear the leader finds no support', () => {
    const cluster = new Cluster(3);
    const [a, b, c] = cluster.members;
    cluster.loseAppends({ exceptTo: [b] });
    cluster.run();
    expect([c.raft.isCampaigning, c.raft.term]).toEqual([true, 1]);
    expect([a.leads, a.raft.term]).toEqual([true, 1]);
  });
});

describe('leadership transfer', () => {
  test('the leader takes no more writes, lets its successor catch up, and hands over without a timeout', () => {
    const cluster = new Cluster(3);
    const [a, b, c] = cluster.members;
    cluster.loseAppends();
    a.write('x');
    expect(a.leadership.handOver()).toBe(true);
    cluster.settle();
    expect([a.leadership.acceptsProposals, b.raft.term]).toEqual([false, 1]);

    cluster.heal();
    cluster.run(HEARTBEAT_MS);
    expect(cluster.leaders).toEqual(['b']);
    for (const member of [a, b, c]) expect(member.committed).toEqual(['x']);
  });

  test('if the successor dies, the leader carries on', () => {
    const cluster = new Cluster(3);
    const [a, b, c] = cluster.members;
    a.leadership.handOver();
    b.crash();
    cluster.run(HANDOVER_MS + 10);
    a.write('x');
    cluster.settle();
    expect([a.raft.term, c.committed]).toEqual([1, ['x']]);
  });

  test('a leader whose disk stalls hands over by itself', () => {
    const cluster = new Cluster(3);
    const [a, b] = cluster.members;
    a.diskStalled = true;
    a.write('x');
    cluster.run();
    expect([cluster.leaders, b.committed]).toEqual([['b'], ['x']]);
  });
});

describe('a founder that loses its disk and founds again', () => {
  const heartbeat = {
    type: 'append',
    term: 1,
    previousIndex: 1,
    previousTerm: 0,
    commitIndex: 0,
    round: 0,
    entries: [],
  };

  test('is followed by a member that knew the first ensemble only from a heartbeat of the same term', () => {
    const { raft } = new Cluster(1).addBlank();
    raft.step('first founder', { ...heartbeat, previousIndex: 9, commitIndex: 9, oldest: true });
    expect(raft.following).toMatchObject({ leaderId: 'first founder', snapshotNeededAt: 9 });

    raft.step('second founder', heartbeat);
    expect(raft.following).toMatchObject({ leaderId: 'second founder', leaderCommitIndex: 0, snapshotNeededAt: 0 });
    expect(raft.takeMessages()).toMatchObject([{ to: 'second founder', message: { type: 'appendRefused' } }]);
  });

  test('still stops a member that has entries from another leader of that term', () => {
    const [, b] = new Cluster(3).members;
    expect(() => b.raft.step('second founder', heartbeat)).toThrow('two leaders in term 1');
  });
});
