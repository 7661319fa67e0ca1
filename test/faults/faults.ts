// What is done to the real processes. Each fault resolves once it has been lifted.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dice } from '../sim/dice.ts';
import { until } from '../support/wait.ts';
import type { Host } from './host.ts';

export interface Stage {
  readonly nodes: readonly Host[];
  readonly sidecars: readonly Host[];
  readonly dice: Dice;
}

export interface Fault {
  readonly victim: 'leader' | 'node' | 'sidecar';
  /** Whether the victim's process ends. */
  readonly isFatal?: boolean;
  /** Whether other nodes' clients may lose their connections too. */
  readonly reachesAll?: boolean;
  strike(victim: Host, stage: Stage): Promise<void>;
}

/** From shorter than an election to longer than a lease. */
const linger = ({ dice }: Stage) => sleep(dice.between(200, 4000));
const peersOf = (victim: Host, { nodes }: Stage) => nodes.filter((node) => node !== victim);

const stopWith = (signal: NodeJS.Signals, whileDown: (victim: Host, stage: Stage) => void = () => {}) => ({
  isFatal: true,
  async strike(victim: Host, stage: Stage) {
    await victim.program.stop(signal);
    whileDown(victim, stage);
    await sleep(stage.dice.between(0, 1500));
    victim.start();
  },
});

async function pause(victim: Host, stage: Stage) {
  victim.program.signal('SIGSTOP');
  await linger(stage);
  victim.program.signal('SIGCONT');
}

const partition =
  (cuts: (victim: Host, peers: Host[]) => [deaf: Host, to: Host[]][]) => async (victim: Host, stage: Stage) => {
    const applied = cuts(victim, peersOf(victim, stage));
    for (const [deaf, to] of applied) deaf.ignore(to);
    await linger(stage);
    for (const [deaf] of applied) deaf.ignore([]);
  };
const unheard = (victim: Host, peers: Host[]) => peers.map((peer): [Host, Host[]] => [peer, [victim]]);
const isolate = partition((victim, peers) => [[victim, peers], ...unheard(victim, peers)]);

async function fillDisk(victim: Host) {
  const ballast = join(victim.disk, 'ballast');
  await until(`${victim.name} stops on its full disk`, () => {
    // The node frees space as it compacts, so this goes on filling.
    try {
      for (;;) writeFileSync(ballast, Buffer.alloc(1 << 20), { flag: 'a' });
    } catch {
      return !victim.program.running;
    }
  });
  await victim.program.exited;
  if (!victim.program.output.includes('ENOSPC')) throw new Error(`no word of the full disk:\n${victim.program.output}`);
  rmSync(ballast);
  victim.start();
}

function flipBit({ disk }: Host, { dice }: Stage) {
  const folder = join(disk, 'data');
  const path = join(
    folder,
    dice.pick(readdirSync(folder).filter((name) => /^(log|snapshot|identity)[^.]*$/.test(name))),
  );
  const bytes = readFileSync(path);
  // The very last write, if it is spoiled, can't be told from one that was torn.
  bytes[dice.below(path.includes('/log-') ? Math.min(bytes.length, 32) : bytes.length - 1)]! ^= 1 << dice.below(8);
  writeFileSync(path, bytes);
}

export const FAULTS: Readonly<Record<string, Fault>> = {
  'kill -9 the leader': { victim: 'leader', ...stopWith('SIGKILL') },
  'kill -9 a node': { victim: 'node', ...stopWith('SIGKILL') },
  'SIGTERM the leader': { victim: 'leader', ...stopWith('SIGTERM') },
  'SIGSTOP the leader': { victim: 'leader', strike: pause },
  'SIGSTOP a node': { victim: 'node', strike: pause },
  'isolate the leader': { victim: 'leader', strike: isolate },
  'isolate a node': { victim: 'node', strike: isolate },
  'mute the leader': { victim: 'leader', strike: partition(unheard) },
  'deafen the leader': { victim: 'leader', reachesAll: true, strike: partition((victim, peers) => [[victim, peers]]) },
  'cut one link': { victim: 'leader', reachesAll: true, strike: partition((victim, [peer]) => [[peer!, [victim]]]) },
  'fill a disk': { victim: 'node', isFatal: true, strike: fillDisk },
  'wipe a disk': {
    victim: 'node',
    ...stopWith('SIGKILL', ({ disk }) => rmSync(join(disk, 'data'), { recursive: true })),
  },
  'flip a bit on a disk': { victim: 'node', ...stopWith('SIGKILL', flipBit) },
  'kill -9 a sidecar': { victim: 'sidecar', ...stopWith('SIGKILL') },
  'SIGTERM a sidecar': { victim: 'sidecar', ...stopWith('SIGTERM') },
  'SIGSTOP a sidecar': { victim: 'sidecar', strike: pause },
  'isolate a sidecar': { victim: 'sidecar', strike: isolate },
  'kill -9 everything': {
    victim: 'node',
    isFatal: true,
    reachesAll: true,
    async strike(_, { nodes, sidecars }) {
      await Promise.all([...nodes, ...sidecars].map((host) => host.program.stop()));
      for (const host of [...nodes, ...sidecars]) host.start();
    },
  },
};
