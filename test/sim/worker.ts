// The entry point of the compiled simulator. It runs each seed that it is sent.
import { parentPort, workerData } from 'node:worker_threads';
import { simulate } from './simulate.ts';

const isTracing = workerData as boolean;
// Refusals are thrown by the thousand, and their stacks would cost a good share of the run.
if (!isTracing) Error.stackTraceLimit = 0;

parentPort!.on('message', async (seed: number) => {
  const trace: string[] = [];
  const outcome = await simulate(seed, isTracing ? (line) => trace.push(line) : undefined);
  parentPort!.postMessage({ ...outcome, trace });
});
