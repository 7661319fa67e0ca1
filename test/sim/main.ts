// `npm run sim`
import { availableParallelism } from 'node:os';
import { InvalidArgumentError, Option, program } from 'commander';
import { PLANTED_BUGS } from './planted/bugs.ts';
import { describeFailure, runSeeds, seedsFrom } from './runner.ts';

const PROGRESS_EVERY = 1000;

function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1 up.');
  return Number(text);
}

const { from, seeds, seed, threads, plant } = program
  .name('npm run sim --')
  .option('--from <seed>', 'the first seed', wholeNumber, 1)
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 200)
  .addOption(
    new Option('--seed <seed>', 'replay one seed, with a trace').argParser(wholeNumber).conflicts(['from', 'seeds']),
  )
  .option('--threads <count>', 'how many seeds to run at once', wholeNumber, availableParallelism())
  .addOption(new Option('--plant <bug>', 'run with a planted bug').choices(Object.keys(PLANTED_BUGS)))
  .parse()
  .opts<{ from: number; seeds: number; seed?: number; threads: number; plant?: string }>();

const totals = new Map<string, { times: number; seeds: number }>();
let [ran, failed] = [0, 0];
await runSeeds(
  seed ? [seed] : seedsFrom(from, seeds),
  (result) => {
    for (const line of result.trace) console.log(line);
    for (const [what, times] of Object.entries(result.counts)) {
      const total = totals.get(what) ?? { times: 0, seeds: 0 };
      totals.set(what, { times: total.times + times, seeds: total.seeds + 1 });
    }
    if (result.violations.length > 0) {
      failed++;
      console.log(describeFailure(result, plant));
    }
    if (++ran % PROGRESS_EVERY === 0) console.log(`${ran} seeds so far, ${failed} failed`);
  },
  { threads: seed ? 1 : threads, trace: Boolean(seed), patches: plant ? PLANTED_BUGS[plant]!.patches : [] },
);

const row = (times: unknown, inSeeds: unknown, what: string): string =>
  `${String(times).padStart(11)} ${String(inSeeds).padStart(8)}  ${what}`;
console.log(row('times', 'seeds', 'what happened'));
for (const [what, total] of [...totals].sort()) console.log(row(total.times, total.seeds, what));
const { user, system } = process.cpuUsage();
const cost = `${process.uptime().toFixed(0)} s, ${((user + system) / 1e6).toFixed(0)} s of CPU`;
console.log(`${ran - failed} of ${ran} seeds passed in ${cost}`);
process.exitCode = failed > 0 ? 1 : 0;
