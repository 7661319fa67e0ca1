import { expect, test } from '@jest/globals';
import { Ensemble } from './ensemble.ts';
import { makePlan } from './plan.ts';
import { Network } from './world/network.ts';
import { World } from './world/world.ts';

const STALL_MS = 5000;

/** Founds from a snapshot, as a restore does, and sends that snapshot in one chunk. */
class RestoredEnsemble extends Ensemble {
  override configOf(member) {
    const config = super.configOf(member);
    const retention = { ...config.retention, snapshotChunkBytes: 1024 * 1024 };
    return { ...config, clusterId: null, oldClientsRunning: true, retention };
  }
}

test.each([1, 2, 3, 4, 5])(
  'a founder that loses its disk while the others are storing its snapshot does not found again (seed %i)',
  async (seed) => {
    const world = new World(seed);
    const { scheduler } = world;
    const plan = { ...makePlan(world.dice), nodes: 3, resizes: 0, disaster: null, rules: 'latest' as const };
    const ensemble = new RestoredEnsemble(world, new Network(world, 1), plan);
    ensemble.invariants.expectFoundingSnapshot();
    const [founder, ...others] = ensemble.members;
    let foundings = 0;
    ensemble.onEvent = (_, event) => (foundings += Number(event === 'ensemble-founded'));
    for (const member of others) {
      const { disk } = member;
      disk.onCall = (call) => {
        if (call !== 'open' || !member.core?.raft.following?.snapshotNeededAt) return;
        disk.stalledUntil ||= world.now() + STALL_MS;
      };
    }
    const areStoring = () => others.every(({ disk }) => disk.stalledUntil > world.now());

    for (const member of ensemble.members) member.start();
    await scheduler.run(() => areStoring() || scheduler.now > 60_000);
    expect([areStoring(), ensemble.writeOff(founder)]).toEqual([true, true]);
    founder.wipe();
    founder.start();
    await scheduler.run(() => ensemble.isReady || scheduler.now > 60_000);

    expect({ foundings, isReady: ensemble.isReady }).toEqual({ foundings: 1, isReady: true });
    expect(world.violations).toEqual([]);
  },
);
