import type { Member } from '../member.ts';
import type { Machine } from '../world/network.ts';
import { type Fault, isolate, NOTHING_TO_HEAL, type Stage } from './stage.ts';

function peersOf({ ensemble }: Stage, victim: Member): Machine[] {
  return ensemble.members.filter((member) => member !== victim).map(({ machine }) => machine);
}

export const NETWORK_FAULTS = {
  'node cut off': ({ network }, { machine }) => isolate(network, [machine], network.all),

  'node cut off from its peers': (stage, victim) => isolate(stage.network, [victim.machine], peersOf(stage, victim)),

  'one link cut': ({ network, ensemble, world }, { machine }) => {
    const other = world.dice.pick(ensemble.members).machine;
    return other === machine ? null : isolate(network, [machine], [other]);
  },

  'one-way partition': (stage, victim) => {
    const [one, others] = [[victim.machine], peersOf(stage, victim)];
    return stage.world.dice.chance(0.5) ? stage.network.cut(one, others) : stage.network.cut(others, one);
  },

  'network split in two': ({ network, world }) => {
    const half = network.all.filter(() => world.dice.chance(0.5));
    const rest = network.all.filter((machine) => !half.includes(machine));
    return isolate(network, half, rest);
  },

  'slow link': ({ world }, { machine }) => {
    const lagMs = world.dice.between(30, 700);
    machine.lagMs += lagMs;
    return () => (machine.lagMs = Math.max(0, machine.lagMs - lagMs));
  },

  'connections reset': ({ network, world }, { machine }) => {
    const sockets = [...network.sockets].filter(({ process }) => process.machine === machine && world.dice.chance(0.5));
    for (const socket of sockets) {
      socket.vanish();
      // Otherwise the other end finds out when it next writes.
      if (world.dice.chance(0.7)) socket.other?.vanish();
    }
    return sockets.length > 0 ? NOTHING_TO_HEAL : null;
  },

  'black hole': ({ network, world }) => {
    const sockets = [...network.sockets].filter(() => world.dice.chance(0.15));
    for (const socket of sockets) socket.isBlackHole = true;
    return sockets.length > 0 ? () => sockets.forEach((socket) => socket.vanish()) : null;
  },
} satisfies Record<string, Fault>;
