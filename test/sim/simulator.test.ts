import { describe, expect, jest, test } from '@jest/globals';
import { FAULTS } from './faults/catalogue.ts';
import { DISASTERS, seedsThatSuit } from './plan.ts';
import { changeRuleIf } from './planted/rules-bugs.ts';
import { describeFailure, type Result, type RunOptions, runSeeds, seedsFrom } from './runner.ts';

jest.setTimeout(300_000);

const LEAST_SEEDS = 80;
const MOST_SEEDS = 300;

/** Each of these found a bug. Since any change to the code alters a seed's run, each bug has a direct test too. */
const PAST_FAILURES = {
  'a segment deleted just as the next began': 13_103,
  'a second founding in the term of the first': 22_404,
  'a diverged node that was ready for one round trip': 26_445,
};

/** Besides every fault, these must all come up, or passing would mean little. */
const RARE_PATHS = [
  'fault: packet lost and sent again',
  'fault: peer frames repeated',
  'fault: unsynced write dropped',
  'fault: unsynced write torn',
  'fault: failed fsync',
  'fault: member added',
  'fault: node rolled back during a raise',
  'node: snapshot-installed',
  'node: writers-slowed',
  'fault: node started on a copy',
  'node: healing-begun',
  'node: amnesia-over',
  'path: diverged node stopped',
  'node: rules-raise-withheld',
  'path: stopped by later rules in a greeting',
  'path: stopped by later rules before starting',
  'path: log entries overwritten',
  'path: command applied in several steps',
  'path: watch caught up on a new connection',
  'path: write left unanswered',
  'drill: distant failover',
  'claim ended: revoked',
  'claim ended: session-expired',
];

async function resultsOf(seeds: Iterable<number>, options?: RunOptions): Promise<Result[]> {
  const results: Result[] = [];
  await runSeeds(seeds, (result) => void results.push(result), options);
  return results;
}

const failuresIn = (results: Result[]) =>
  results.filter(({ violations }) => violations.length > 0).map((result) => describeFailure(result));

describe('the simulator', () => {
  test('the first seeds keep every promise, through every kind of fault', async () => {
    const unseen = new Set([...[...Object.keys(FAULTS), ...DISASTERS].map((name) => `fault: ${name}`), ...RARE_PATHS]);
    const results: Result[] = [];
    await runSeeds(seedsFrom(1, MOST_SEEDS), (result) => {
      for (const what of Object.keys(result.counts)) unseen.delete(what);
      return results.push(result) >= LEAST_SEEDS && unseen.size === 0 ? 'enough' : undefined;
    });
    expect(failuresIn(results)).toEqual([]);
    expect([...unseen]).toEqual([]);
  });

  test('seeds that once failed now pass', async () => {
    expect(failuresIn(await resultsOf(Object.values(PAST_FAILURES)))).toEqual([]);
  });

  // Were this to fail, the planted bugs that ignore the version would be caught for the wrong reason.
  test('a change of the rules that asks for the version keeps the trees equal through an upgrade', async () => {
    const seeds = seedsThatSuit(({ rules, nodes, pods }) => rules === 'upgrading' && nodes >= 3 && pods === 0, 4);
    const results = await resultsOf(seeds, { patches: [changeRuleIf('state.rulesVersion > 1')] });
    expect(failuresIn(results)).toEqual([]);
    expect(results.some(({ counts }) => counts['node: rules-raised'])).toBe(true);
  });

  test('a seed replays identically, whatever ran before it and whether or not it is traced', async () => {
    const untraced = await resultsOf([1, 2]);
    const [second, first, again] = await resultsOf([2, 1, 2], { trace: true });
    expect([first?.fingerprint, second?.fingerprint]).toEqual(untraced.map(({ fingerprint }) => fingerprint));
    expect(again).toEqual(second);
    expect(first?.fingerprint).not.toBe(second?.fingerprint);
  });

  test('a patch that no longer applies is refused', async () => {
    const patches = [{ within: 'Raft', find: 'text that is not there', replace: '' }];
    await expect(resultsOf([1], { patches })).rejects.toThrow('a patch no longer applies');
  });
});
