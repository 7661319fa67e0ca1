import { expect, test } from '@jest/globals';
import { RemovalGuard } from '../../cli/members/removal-guard.ts';
import { whyNotAddress, whyNotRemove } from '../../cli/members/safety.ts';

/** One letter for each member: a voter that is Up or Down, or a Learner. The first is the one to remove. */
const ensembleOf = (states: string, host = 'host') => ({
  members: [...states].map((state, index) => ({
    name: `m${index}`,
    address: `${host}:${index}`,
    id: 'id',
    voter: state !== 'L',
    caughtUp: state !== 'D',
  })),
});

test.each([
  ['UUUU', null],
  ['DUUU', null],
  ['LU', null],
  ['UUU', /only m1, m2 left.*--force/],
  ['UUUL', /only m1, m2 left.*--force/],
  ['UU', /only m1 left.*--force/],
  ['UUUUD', /^m4 is down or behind.*--force/],
  ['UUD', /^m2 is down.*no quorum$/],
  ['UUUDD', /^m3, m4 are down.*no quorum$/],
  ['UL', /only voter/],
])('removing the first of %s', (states, objection) => {
  const expected = objection && expect.stringMatching(objection);
  expect(whyNotRemove(ensembleOf(states), 'm0', false)).toEqual(expected);
  expect(whyNotRemove(ensembleOf(states), 'm0', true)).toEqual(objection?.source.includes('--force') ? null : expected);
});

/**
 * Each look is the members' states, then `!` if m0 answers for itself, or `+` if a new leader has come. A second passes
 * after each.
 */
async function outcomeOf(looks: string) {
  let [now, term, answers] = [0, 1, false];
  const guard = new RemovalGuard('m0', false, { now: () => now }, async () => answers);
  for (const look of looks.split(' ')) {
    answers = look.endsWith('!');
    if (look.endsWith('+')) term++;
    const outcome = await guard.allows({ ...ensembleOf(look.replace(/\W/, '')), term }).catch(() => 'refused');
    if (outcome) return `${outcome === true ? 'removed' : outcome} at ${now / 1000}`;
    now += 1000;
  }
}

test.each([
  ['DUU DUU DUU', 'removed at 2'],
  ['DUUUD DUUUD DUUUD', 'removed at 2'],
  ['UUU DUU DUU DUU', 'removed at 3'],
  ['DUU DUU DUU+ DUU DUU', 'removed at 4'],
  ['UUUD UUUU', 'removed at 1'],
  ['UUU DUU UUU', 'refused at 2'],
  ['DUU DUU UUU', 'refused at 2'],
  ['DUU UUU DUU DUU UUU', 'refused at 4'],
  ['DUU DUU! DUU!', 'refused at 2'],
  ['DUU! DUU! DUU!', 'refused at 2'],
  ['DUD DUD DUD', 'refused at 2'],
])('a voter is down only if it stays behind and silent: %s', async (looks, outcome) => {
  expect(await outcomeOf(looks)).toBe(outcome);
});

test('an address must be one that the other machines can dial', () => {
  const isRefused = (host: string, address: string) =>
    whyNotAddress(ensembleOf('UUU', host), { name: 'new', address }) !== null;
  for (const address of ['localhost:1', '[::1]:1', '0.0.0.0:1', '[::]:1'])
    expect(isRefused('host', address)).toBe(true);
  expect([isRefused('host', 'other:1'), isRefused('127.0.0.1', 'localhost:1')]).toEqual([false, false]);
});
