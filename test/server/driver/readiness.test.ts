import { describe, expect, test } from '@jest/globals';
import { Readiness } from '../../../server/driver/readiness.ts';
import { Cluster } from '../raft/cluster.ts';

describe('a node that has applied more than a new leader has committed', () => {
  /** Returns a way to hand the node an append, and to learn what it then does for clients. */
  function returningNode() {
    const cluster = new Cluster(3);
    const { raft } = cluster.members[1];
    const readiness = new Readiness(raft, { reason: null }, () => cluster.time);
    const { commitIndex } = raft.log;
    const hear = (previousIndex, previousTerm) => {
      const append = { term: 2, previousIndex, previousTerm, commitIndex: commitIndex - 1, round: 0, entries: [] };
      raft.step('c', { type: 'append', ...append });
      readiness.update(commitIndex);
      return { isServing: readiness.isServing, whyNotReady: readiness.whyNotReady };
    };
    expect(hear(commitIndex + 1, 2)).toEqual({ isServing: false, whyNotReady: 'catching up with the leader' });
    return { hear, commitIndex };
  }

  test("serves once the leader's log proves to hold the same entries", () => {
    const { hear, commitIndex } = returningNode();
    expect(hear(commitIndex, 1)).toEqual({ isServing: true, whyNotReady: null });
  });

  test('never serves if it proves to hold others', () => {
    const { hear, commitIndex } = returningNode();
    expect(hear(commitIndex, 2)).toEqual({ isServing: false, whyNotReady: expect.stringMatching(/^diverged/) });
  });
});
