import { afterAll, beforeAll } from '@jest/globals';
import { TestEnsemble } from '../support/ensemble.ts';
import { TestSidecar } from '../support/sidecar.ts';
import { until } from '../support/wait.ts';
import { Link } from './link.ts';

/** An ensemble and the sidecars `a` and `b`, shared by the tests of one file. */
export function useSidecars(nodes = 1, env: Record<string, string> = {}) {
  const sidecars: TestSidecar[] = [];
  const links: Link[] = [];
  const world = {
    ensemble: undefined as unknown as TestEnsemble,
    a: undefined as unknown as TestSidecar,
    b: undefined as unknown as TestSidecar,
    async add(name: string, address?: string, flags?: string[]) {
      const sidecar = await TestSidecar.start(name, address ?? world.ensemble.connectString, flags, env);
      sidecars.push(sidecar);
      return sidecar;
    },
    async addBehindLink(name: string, root = '') {
      const link = await Link.to(world.ensemble.nodes[0]!.ports.client);
      links.push(link);
      return { link, sidecar: await world.add(name, link.address + root) };
    },
    /** Waits until a lock has exactly this many waiters. */
    queued(path: string, count: number) {
      return until(`${count} wait for ${path}`, async () => (await world.a.get(path)).waiters.length === count);
    },
  };
  beforeAll(async () => {
    world.ensemble = await TestEnsemble.start(nodes);
    [world.a, world.b] = await Promise.all([world.add('a'), world.add('b')]);
  });
  afterAll(async () => {
    await Promise.all(sidecars.map((sidecar) => sidecar.stop()));
    for (const link of links) link.close();
    await world.ensemble?.stop();
  });
  return world;
}

export const owners = (entries: { owner: string }[]) => entries.map(({ owner }) => owner);
