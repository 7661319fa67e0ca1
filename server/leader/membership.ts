// Pure decisions on who is a member. Each changes at most one voter.
import { type Configuration, isQuorum, type Member, type MemberId, voterIds } from '../raft/configuration.ts';

export const MAX_MEMBERS = 9;

export interface Health {
  isResponsive(id: MemberId | null): boolean;
  isCaughtUp(id: MemberId | null): boolean;
}

export interface Repair {
  readonly action: 'admitted a new disk as a non-voter' | 'promoted a member to voter';
  readonly name: string;
  readonly configuration: Configuration;
}

/**
 * The next step towards every seat holding a voter. A node that answers at a seat's address under a new id has a new
 * disk: it takes the seat as a non-voter, and so inherits none of the old disk's votes or acknowledgements.
 */
export function nextRepair(
  current: Configuration,
  health: Health,
  occupantOf: (member: Member) => MemberId | null,
): Repair | null {
  for (const member of current.members) {
    const occupant = occupantOf(member);
    const isNewcomer = occupant !== null && current.members.every(({ id }) => id !== occupant);
    if (isNewcomer && !health.isResponsive(member.id)) {
      const configuration = replace(current, { ...member, id: occupant, voter: false });
      if (!hasLiveQuorum(configuration, health)) continue;
      return { action: 'admitted a new disk as a non-voter', name: member.name, configuration };
    }
    if (!member.voter && health.isCaughtUp(member.id)) {
      const configuration = replace(current, { ...member, voter: true });
      return { action: 'promoted a member to voter', name: member.name, configuration };
    }
  }
  return null;
}

export function hasLiveQuorum(configuration: Configuration, health: Health): boolean {
  return isQuorum(voterIds(configuration), (id) => health.isResponsive(id));
}

function replace(configuration: Configuration, changed: Member): Configuration {
  const members = configuration.members.map((member) => (member.name === changed.name ? changed : member));
  return { ...configuration, members };
}
