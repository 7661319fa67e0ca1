import type { State } from '../../server/machine/state.ts';
import type { Znode } from '../../server/machine/tree/znode.ts';
import type { PeerMessage } from '../../server/peers/messages.ts';
import { type Configuration, decodeConfiguration } from '../../server/raft/configuration.ts';
import { type Entry, EntryKind } from '../../server/raft/entry.ts';
import type { RaftLog } from '../../server/raft/log.ts';
import type { Core, Member, Watcher } from './member.ts';
import type { World } from './world/world.ts';

/** Looks inside each node after each of its events, to catch a fault long before a client could see it. */
export class Invariants {
  /** The latest that has been committed. */
  configuration: Configuration | null = null;
  /** `committed[n]` is entry n + 1, and the term in which it was committed. */
  private readonly committed: { readonly entry: Entry; readonly term: number }[] = [];
  private readonly leaders = new Map<string, string>();
  private readonly votes = new Map<string, string>();
  /** For each member id, the last committed entry that it has told a leader is on its disk. */
  private readonly vouched = new Map<string, number>();
  private readonly digests = new Map<number, number>();
  private readonly zxids = new Map<number, number>();

  constructor(
    private readonly world: World,
    private readonly members: readonly Member[],
    private readonly lostIds: ReadonlySet<string | null>,
  ) {}

  watch(member: Member, core: Core): Watcher {
    const { raft, applier } = core;
    const { log } = raft;
    let { voters, lastIndex, lastTerm, configurationIndex } = log;
    let { zxid } = applier.state;
    const vouched = this.vouched.get(raft.id) ?? 0;
    if (lastIndex < vouched && !raft.amnesia) {
      const detail = `${member.name} starts with ${lastIndex} entries, under an id that vouched for ${vouched}`;
      this.world.violate('No restart forgets', detail);
    }
    if (raft.amnesia) this.forgetLostCandidacies(raft);
    let commitIndex = 0;
    let appliedIndex = -1;
    let ledTerm = 0;

    const afterEvent = (): void => {
      member.configuration = log.configuration;
      if (raft.leadership && raft.term !== ledTerm) this.elected(member, core);
      if (raft.leadership) ledTerm = raft.term;
      if (log.commitIndex !== commitIndex) this.advanced(member, log, ledTerm, commitIndex, voters);
      if (applier.index !== appliedIndex && !applier.machine.isMidEntry) this.applied(member, core);
      if (lastIndex > log.base.index && !log.has(lastIndex, lastTerm))
        this.world.count('path: log entries overwritten');
      if (applier.machine.isMidCommand) this.world.count('path: command applied in several steps');
      if (zxid > 0 && applier.state.zxid % 2 ** 32 < zxid % 2 ** 32)
        this.world.count('path: zxid carried past 32 bits');
      if (raft.leadership && log.configurationIndex > lastIndex) this.reconfigured(member, core, configurationIndex);
      ({ voters, lastIndex, lastTerm, commitIndex, configurationIndex } = log);
      ({ zxid } = applier.state);
      appliedIndex = applier.index;
    };
    return { afterEvent, sending: (to, message) => this.sent(member, core, to, message) };
  }

  /** Call before a restore. Its snapshot stands in for entry 1, so no log will ever show that entry. */
  expectFoundingSnapshot(): void {
    this.committed.push({ entry: { term: 0, kind: EntryKind.configuration, payload: Buffer.alloc(0) }, term: 0 });
  }

  /** Compares whole states, which must be at one index, without trusting their digests. */
  compare(states: readonly State[]): void {
    const flatten = ({ path, data, lifetime, czxid, mzxid, pzxid, ctime, mtime, version, children }: Znode): string =>
      JSON.stringify([path, data, lifetime, czxid, mzxid, pzxid, ctime, mtime, version]) +
      [...(children ?? [])].map(flatten).sort().join();
    const flattened = states.map((state) => {
      const sessions = [...state.sessions.values()].map((it) => [it.id, it.timeoutMs, it.generation, it.nextOrder]);
      const revoked = [...state.claims.revocations].map(([{ path }, { waitMs, reason }]) => [path, waitMs, reason]);
      const { earlier, latest } = state.claims.history.contents();
      const history = [earlier, latest].map((tenures) =>
        tenures.map(({ token, end }) => [token, end?.at, end?.reason]),
      );
      return flatten(state.tree.get('/')!) + JSON.stringify([sessions.sort(), revoked.sort(), history]);
    });
    if (new Set(flattened).size > 1)
      this.world.violate('Equal trees', 'the nodes end with different trees, sessions or histories');
  }

  private sent({ name }: Member, { raft }: Core, to: string, message: PeerMessage): void {
    const vouched = this.vouched.get(raft.id) ?? 0;
    // What a snapshot brought was committed without this member, and no commit rests on its word for it.
    if (message.type === 'appended' && message.durableIndex > raft.log.base.index) {
      const index = Math.min(message.durableIndex, this.committed.length);
      const isCurrent = message.term >= (this.committed[index - 1]?.term ?? 0);
      if (index > vouched && isCurrent) this.vouched.set(raft.id, index);
    }
    const isVote = message.type === 'voteRequest' || (message.type === 'vote' && message.granted);
    if (!isVote || message.preVote) return;
    const choice = message.type === 'vote' ? to : raft.id;
    if (!agrees(this.votes, `${raft.id} ${message.term}`, choice)) {
      this.world.violate('One vote per term', `${name} backs two candidates in term ${message.term}`);
    }
    // A member with amnesia judges candidates by the others' logs, and not by its own.
    if ((raft.amnesia?.floor ?? raft.log).lastIndex < vouched && raft.log.lastIndex < vouched) {
      const detail = `${name} votes with ${raft.log.lastIndex} entries, under an id that vouched for ${vouched}`;
      this.world.violate('No voter forgets', detail);
    }
  }

  /**
   * A member that stood for a term, and whose disk then went back, cannot learn that it did if nobody heard it. It may
   * vote for another in that term. That elects no second leader, since the first candidacy ended with its process.
   */
  private forgetLostCandidacies({ id, term, log }: Core['raft']): void {
    for (const [ballot, choice] of this.votes) {
      const [voter, stoodIn] = ballot.split(' ');
      const hasWon = this.leaders.get(`${log.configuration?.clusterId} ${stoodIn}`) === id;
      if (voter === id && choice === id && Number(stoodIn) > term && !hasWon) this.votes.delete(ballot);
    }
  }

  private elected({ name }: Member, { raft }: Core): void {
    const { term, log, id } = raft;
    this.world.count('path: leader elected');
    // A founder that loses its disk before any other node has an entry founds anew, and counts terms anew.
    if (!agrees(this.leaders, `${log.configuration?.clusterId} ${term}`, id))
      this.world.violate('One leader per term', `${name} also leads term ${term}`);
    const index = this.committed.findLastIndex((commit) => commit.term < term) + 1;
    if (index > log.base.index && !log.has(index, this.committed[index - 1]!.entry.term)) {
      this.world.violate('Leaders are complete', `${name} leads term ${term} without committed entry ${index}`);
    }
  }

  private reconfigured({ name }: Member, { raft: { log, term } }: Core, earlierIndex: number): void {
    if (log.commitIndex >= earlierIndex && log.termAt(log.commitIndex) === term) return;
    const detail = `${name} changed the members before committing both the last change and an entry of term ${term}`;
    this.world.violate('One change at a time', detail);
  }

  /** The first to commit an entry is a leader, though `term` may have ended within the same event. */
  private advanced(
    { name }: Member,
    log: RaftLog,
    term: number,
    before: number,
    earlierVoters: readonly string[],
  ): void {
    const { committed, world } = this;
    if (log.commitIndex < before) world.violate('Commits are final', `${name} took back entry ${before}`);
    if (log.commitIndex > committed.length && log.termAt(log.commitIndex) !== term) {
      world.violate('Commit by own term', `${name} committed ${log.commitIndex}, which is not of its term ${term}`);
    }
    for (let index = Math.max(before, log.base.index) + 1; index <= log.commitIndex; index++) {
      const entry = log.entryAt(index);
      const known = committed[index - 1]?.entry;
      if (known) {
        if (known.term === entry.term && known.payload.equals(entry.payload)) continue;
        return world.violate('Commits are final', `${name} has another entry ${index} than was committed`);
      }
      committed.push({ entry, term });
      if (entry.kind === EntryKind.configuration) this.configuration = decodeConfiguration(entry.payload);
      if (!this.isOnMajority(entry, log.voters) && !this.isOnMajority(entry, earlierVoters)) {
        world.violate('On a majority of disks', `${name} committed entry ${index} before a majority had synced it`);
      }
    }
  }

  /** Asks the disks, not the nodes. One that has been destroyed since is given the benefit of the doubt. */
  private isOnMajority({ payload }: Entry, voters: readonly string[]): boolean {
    const holders = voters.filter((id) => {
      const member = this.members.find((candidate) => candidate.id === id);
      if (!member || this.lostIds.has(id)) return true;
      for (const { synced } of member.disk.syncedFiles.values()) if (synced.lastIndexOf(payload) >= 0) return true;
      return false;
    });
    return 2 * holders.length > voters.length;
  }

  private applied({ name }: Member, { applier }: Core): void {
    const { zxid, tree } = applier.state;
    if (agrees(this.zxids, applier.index, zxid) && agrees(this.digests, zxid, tree.digest)) return;
    this.world.violate('Equal trees', `${name} differs from another node at entry ${applier.index}, zxid ${zxid}`);
  }
}

/** Remembers the first value that is offered for each key, and says whether this is the same. */
function agrees<Key, Value>(seen: Map<Key, Value>, key: Key, value: Value): boolean {
  if (!seen.has(key)) seen.set(key, value);
  return seen.get(key) === value;
}
