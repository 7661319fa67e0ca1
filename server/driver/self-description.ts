import type { MemberAddress, Peers, SelfDescription } from '../peers/peers.ts';
import type { SnapshotFetcher } from '../peers/snapshot-fetcher.ts';
import type { Roster } from '../raft/amnesia.ts';
import type { RaftLog } from '../raft/log.ts';
import type { MemberIdentity } from '../storage/identity.ts';
import type { DriverConfig } from './config.ts';

/** What a node says of itself when it greets a peer. */
export function describeSelf(
  config: DriverConfig,
  identity: MemberIdentity,
  log: RaftLog,
  { hasReceivedSnapshot }: SnapshotFetcher,
): SelfDescription {
  const clusterId = log.configuration?.clusterId ?? config.clusterId ?? identity.clusterId;
  return {
    minRulesVersion: log.committedRulesVersion,
    maxRulesVersion: config.maxRulesVersion,
    name: config.name,
    memberId: identity.memberId,
    clusterId,
    // A snapshot that is still on its way to the disk is an ensemble's data too, though the log is empty until then.
    blank: clusterId === null && !hasReceivedSnapshot,
    restoring: config.restore && true,
    comparesTrees: true,
  };
}

/** The log says who the members are, but an address in the flags overrides the log's, so that an ensemble can move. */
export function addressesOf({ bootstrap }: DriverConfig, log: RaftLog): readonly MemberAddress[] {
  const members = log.configuration?.members ?? bootstrap;
  return members.map((member) => bootstrap.find(({ name }) => name === member.name) ?? member);
}

export function rosterOf(config: DriverConfig, { memberId }: MemberIdentity, peers: Peers): Roster {
  return {
    listed: config.bootstrap.map(({ name }) => name),
    nameOf: (id) => (id === memberId ? config : peers.greetingOf(id))?.name ?? null,
    idOf: (name) => peers.greetingFrom(name)?.memberId ?? null,
  };
}
