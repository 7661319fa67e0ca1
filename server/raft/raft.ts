import assert from 'node:assert/strict';
import { Amnesia, type Roster, seatsOf } from './amnesia.ts';
import { type Configuration, encodeConfiguration, isQuorum, type MemberId } from './configuration.ts';
import { findDivergence } from './divergence.ts';
import { type Entry, EntryKind } from './entry.ts';
import { Following } from './following.ts';
import { Leadership } from './leadership.ts';
import { isAtLeast, type LogEnd, type LogPosition, type RaftLog } from './log.ts';
import type { Append, Envelope, RaftMessage, Vote, VoteRequest } from './messages.ts';
import { PreVote } from './pre-vote.ts';
import { DISK_STALL_MS } from './timing.ts';
import { DEFAULT_RAFT_TUNING } from './tuning.ts';

/** The term and the vote, which a member must never forget: the paper's `currentTerm` and `votedFor`. */
export interface Ballot {
  readonly term: number;
  readonly votedFor: MemberId | null;
}

/** One atomic write. Afterwards the log ends with `entries`, which follow `previousIndex`. */
export interface Save extends Ballot {
  readonly commitIndex: number;
  readonly previousIndex: number;
  readonly previousTerm: number;
  readonly entries: readonly Entry[];
}

/**
 * Terms, votes and roles, after Ongaro and Ousterhout's paper and Ongaro's thesis. It does no I/O: the driver feeds it
 * with `step` and `tick`, sends what `takeMessages` returns, writes what `beginSave` returns, and applies the log up to
 * its commit index.
 */
export class Raft {
  term: number;
  leadership: Leadership | null = null;
  following: Following | null = null;
  /** Set when the process is about to stop, so that it doesn't win an election first. */
  retiring = false;
  amnesia: Amnesia | null = null;
  /** Why this member has stopped for good: what it holds as committed is not what the leader holds. */
  divergence: string | null = null;
  /** Gives the commands that a leader begins with if a majority of the voters may have forgotten. */
  rewindEntry: () => Buffer | null = () => null;
  /** Whether a vote in the present election has said so. */
  private isRewound = false;
  private readonly committedAtStart: LogEnd;
  private votedFor: MemberId | null;
  private votes: Set<MemberId> | null = null;
  private readonly preVote: PreVote;
  /** The members with amnesia that have asked how far our log goes, since we last sent out requests. */
  private readonly awaitingReport = new Set<MemberId>();
  private outbox: Envelope[] = [];
  /** Votes and requests for them, which may be sent only once the ballot behind them is durable. */
  private held: Envelope[] = [];
  private saving: (Ballot & { readonly held: Envelope[]; readonly since: number }) | null = null;
  private durableTerm: number;
  private durableVote: MemberId | null;

  constructor(
    readonly id: MemberId,
    readonly log: RaftLog,
    ballot: Ballot,
    private readonly now: () => number,
    random: () => number,
    private readonly tuning = DEFAULT_RAFT_TUNING,
    /** The measured round trip to a member in milliseconds, or 0 if it is not known. */
    roundTripTo: (id: MemberId) => number = () => 0,
  ) {
    this.term = this.durableTerm = ballot.term;
    this.votedFor = this.durableVote = ballot.votedFor;
    this.committedAtStart = { lastIndex: log.commitIndex, lastTerm: log.termAt(log.commitIndex) };
    this.preVote = new PreVote(id, log, now, random, roundTripTo);
  }

  /** Null once the leader has been silent for too long, even though the term has not changed. */
  get leaderId(): MemberId | null {
    if (this.leadership) return this.id;
    return this.following && this.preVote.trustsLeader ? this.following.leaderId : null;
  }

  get isVoter(): boolean {
    return this.log.voters.includes(this.id);
  }

  get isCampaigning(): boolean {
    return this.votes !== null || this.preVote.isAsking;
  }

  /** Starts a new ensemble's log. Its term is 0, below that of any leader. */
  found(configuration: Configuration): void {
    assert.equal(this.log.lastIndex, 0, 'founding on a log that is not empty');
    this.log.append({ term: 0, kind: EntryKind.configuration, payload: encodeConfiguration(configuration) });
    this.preVote.askAtOnce();
  }

  /** Call before anything else, if the disk may have gone back in time. */
  suspectAmnesia(roster: Roster): void {
    this.amnesia = new Amnesia(this.id, this.log, roster);
    this.settleIfAllHeard(this.amnesia);
  }

  /** A quorum has confirmed the leader of `term`, at the request of this process. */
  leaderConfirmed(term: number, index: number): void {
    const { amnesia } = this;
    if (amnesia?.leader?.lastTerm !== term || amnesia.floor || term !== this.term) return;
    amnesia.settleByLeader(amnesia.leader, index);
    this.forgoVote();
  }

  /** From now on this member sends nothing and heeds nothing. */
  halt(divergence: string): void {
    this.divergence ??= divergence;
    this.leadership = this.following = this.votes = null;
    this.preVote.giveUp();
  }

  tick(): void {
    if (this.divergence !== null) return;
    this.endAmnesiaIfCaughtUp();
    const { leadership } = this;
    const diskStalled = this.saving !== null && this.now() - this.saving.since > DISK_STALL_MS;
    if (leadership) {
      leadership.tick();
      if (!leadership.hasQuorum) this.stepDown();
      else if (diskStalled || !this.isVoter) leadership.handOver();
    } else if (this.preVote.isDue && this.mayCampaign() && !diskStalled) {
      this.askPreVotes();
    } else if (this.preVote.isDue && (this.amnesia || this.awaitingReport.size > 0)) {
      // It may not stand, but others with amnesia need to hear how far its log goes.
      this.preVote.reportedLog();
      this.outbox.push(...this.voteRequests(true));
    }
  }

  step(from: MemberId, message: RaftMessage): void {
    if (this.divergence !== null) return;
    // A pre-vote, and the granting of one, name a term that has not begun. They must not move us to it.
    const aboutNextTerm = 'preVote' in message && message.preVote && (message.type !== 'vote' || message.granted);
    if (!aboutNextTerm) this.observeTerm(message.term);

    switch (message.type) {
      case 'append':
        return this.onAppend(from, message);
      case 'appended':
      case 'appendRefused':
        if (message.term === this.term) this.leadership?.hear(from, message);
        return;
      case 'voteRequest':
        if (message.hasAmnesia && message.preVote) this.awaitingReport.add(from);
        if (this.amnesia && !this.amnesia.floor) {
          this.amnesia.hearCandidate(from, message);
          this.settleIfAllHeard(this.amnesia);
        }
        return message.preVote ? this.onPreVoteRequest(from, message) : this.onVoteRequest(from, message);
      case 'vote':
        return this.onVote(from, message);
      case 'takeOver':
        if (message.term === this.term && this.following && this.mayCampaign()) this.askVotes();
        return;
    }
  }

  /** A reset link usually means a dead process. If that was the leader, there is no need to wait for a timeout. */
  linkLost(id: MemberId): void {
    this.leadership?.unlinked(id);
    if (this.following?.leaderId !== id) return;
    this.preVote.lostLeader(id);
    this.tick();
  }

  /**
   * Moves to a snapshot from a peer. Its entries may have been committed as late as its writer's term. A leader of an
   * earlier term may lack them, so this member must refuse such leaders from now on.
   */
  restore(position: LogPosition, writerTerm: number): void {
    this.observeTerm(writerTerm);
    this.log.skipTo(position);
    if (this.following) this.following.snapshotNeededAt = 0;
  }

  takeMessages(): Envelope[] {
    const { outbox, following } = this;
    this.outbox = [];
    if (this.divergence !== null) return [];
    this.leadership?.collectMessages(outbox);
    const reply = following?.takeReply(this.durableTerm === this.term);
    if (following && reply) outbox.push({ to: following.leaderId, message: reply });
    return outbox;
  }

  /** What to write next, if the disk is free. All that piles up meanwhile goes into the next write. */
  beginSave(evenIfUnchanged = false): Save | null {
    const { log, term, votedFor, held } = this;
    const changed = log.savingIndex < log.lastIndex || this.durableTerm < term || held.length > 0;
    if (this.saving || !(changed || this.durableVote !== votedFor || evenIfUnchanged)) return null;
    const previousIndex = log.savingIndex;
    // A vote is cast on the strength of the whole log, so all of the log must be durable before the vote is sent.
    const entries = log.slice(previousIndex + 1, held.length > 0 ? Infinity : this.tuning.saveBytes);
    log.savingIndex += entries.length;
    this.saving = { term, votedFor, held, since: this.now() };
    this.held = [];
    const commitIndex = Math.min(log.commitIndex, log.savingIndex);
    return { term, votedFor, commitIndex, previousIndex, previousTerm: log.termAt(previousIndex), entries };
  }

  finishSave(): void {
    assert.ok(this.saving, 'no save was under way');
    const { term, votedFor, held } = this.saving;
    this.durableVote = votedFor;
    this.saving = null;
    this.durableTerm = term;
    this.log.durableIndex = this.log.savingIndex;
    this.leadership?.advanceCommit();
    if (held.length > 0 && term === this.term && !this.following) this.preVote.awaitElection();
    for (const envelope of held) {
      if (envelope.to === this.id) this.step(this.id, envelope.message);
      else this.outbox.push(envelope);
    }
  }

  private observeTerm(term: number): void {
    if (term <= this.term) return;
    if (this.leadership) this.stepDown();
    this.term = term;
    this.votedFor = this.following = this.votes = null;
    this.preVote.electionOver();
  }

  private settleIfAllHeard(amnesia: Amnesia): void {
    if (amnesia.unheard.length > 0) return;
    this.observeTerm(amnesia.settleByVoters());
    this.forgoVote();
  }

  /** This member may have voted in the present term and forgotten for whom. */
  private forgoVote(): void {
    this.votedFor ??= this.id;
  }

  /** Waiting for an entry of the present term ensures that the entry which follows a rewind has committed too. */
  private endAmnesiaIfCaughtUp(): void {
    const { amnesia, log, term } = this;
    if (!amnesia || this.durableTerm !== term || this.durableVote !== this.votedFor) return;
    const lastIndex = Math.min(log.commitIndex, log.durableIndex);
    if (this.leaderId === null || log.termAt(lastIndex) !== term) return;
    if (amnesia.allows({ lastTerm: term, lastIndex })) this.amnesia = null;
  }

  private stepDown(): void {
    this.leadership = null;
    this.preVote.steppedDown();
  }

  private onAppend(from: MemberId, append: Append): void {
    if (append.term < this.term) {
      // This tells a deposed leader of the newer term. It is a refused pre-vote because the sender may come to lead
      // that term, and would take a refused append for an answer to one of its new messages.
      this.outbox.push({ to: from, message: { type: 'vote', term: this.term, preVote: true, granted: false } });
      return;
    }
    const divergence = findDivergence(this.log, append, this.committedAtStart);
    if (divergence !== null) return this.halt(divergence);
    if (this.amnesia && !this.amnesia.floor) return this.amnesia.hearLeader(from, append);
    // A founder that loses its disk before anyone else has its log founds again, and the terms start over. So while our
    // log is empty, the leader that we followed in this term may have led an ensemble that no longer exists.
    if (this.log.lastIndex === 0 && this.following?.leaderId !== from) this.following = null;
    assert.ok(!this.leadership && (this.following?.leaderId ?? from) === from, `two leaders in term ${this.term}`);
    this.following ??= new Following(from, this.term, this.log);
    this.votes = null;
    this.following.accept(append);
    this.preVote.heardLeader(from);
  }

  private onPreVoteRequest(from: MemberId, request: VoteRequest): void {
    const trustsLeader = this.leadership !== null || this.preVote.trustsLeader || this.isSavingVote();
    const granted = !trustsLeader && request.term > this.term && this.mayVoteFor(request);
    const term = granted ? request.term : this.term;
    this.outbox.push({ to: from, message: { type: 'vote', term, preVote: true, granted } });
    if (granted) this.preVote.makeWayFor(from, request);
    else if (!trustsLeader && !this.isUpToDate(request)) this.preVote.standInstead();
  }

  private onVoteRequest(from: MemberId, request: VoteRequest): void {
    const free = this.votedFor === null || this.votedFor === from;
    const granted = request.term === this.term && free && this.mayVoteFor(request);
    const envelope: Envelope = { to: from, message: this.vote(granted) };
    if (granted) {
      this.votedFor = from;
      this.preVote.giveUp();
      this.held.push(envelope);
    } else {
      this.outbox.push(envelope);
    }
  }

  private onVote(from: MemberId, { term, preVote, granted, isRewound }: Vote): void {
    const { votes } = this;
    if (!granted || term !== (preVote ? this.term + 1 : this.term)) return;
    if (preVote) return this.preVote.grantedBy(from) ? this.askVotes() : undefined;
    if (!votes) return;
    votes.add(from);
    if (isRewound) this.isRewound = true;
    if (!isQuorum(this.log.voters, (id) => votes.has(id))) return;
    this.votes = null;
    this.preVote.giveUp();
    // Nothing commits in a term before the leader's first entry does, so no client can get in ahead of this one.
    const payload = this.isRewound ? this.rewindEntry() : null;
    if (payload) this.log.append({ term: this.term, kind: EntryKind.commands, payload });
    this.leadership = new Leadership(this.id, this.term, this.log, this.now, this.tuning);
  }

  private askPreVotes(): void {
    this.preVote.begin();
    this.outbox.push(...this.voteRequests(true));
    this.onVote(this.id, { type: 'vote', term: this.term + 1, preVote: true, granted: true });
  }

  private askVotes(): void {
    this.observeTerm(this.term + 1);
    this.votedFor = this.id;
    this.votes = new Set();
    this.isRewound = false;
    this.held.push(...this.voteRequests(false), { to: this.id, message: this.vote(true) });
  }

  /** If a majority has amnesia, every quorum has one of them in it, so whoever wins the election is told. */
  private vote(granted: boolean): Vote {
    const rewound = this.amnesia?.isOfMajority && { isRewound: true as const };
    return { type: 'vote', term: this.term, preVote: false, granted, ...rewound };
  }

  private voteRequests(preVote: boolean): Envelope[] {
    const { lastIndex, lastTerm, voters } = this.log;
    const term = preVote ? this.term + 1 : this.term;
    const message: VoteRequest = {
      type: 'voteRequest',
      term,
      preVote,
      lastIndex,
      lastTerm,
      ...(this.amnesia && { hasAmnesia: true }),
      seats: seatsOf(this.log),
    };
    // A member with amnesia may not be among our voters, nor we among its own. What they answer is not counted.
    const outsiders = preVote ? [...this.awaitingReport, ...(this.amnesia?.membersToAsk ?? [])] : [];
    if (preVote) this.awaitingReport.clear();
    return [...new Set([...voters, ...outsiders])].filter((id) => id !== this.id).map((to) => ({ to, message }));
  }

  /**
   * After amnesia, a non-voter may have the only log that reaches the floor. So it may stand too, which is as safe as
   * for a voter since its own vote is not counted. It leads only until a voter has its entries.
   */
  private mayCampaign(): boolean {
    const isEligible = this.isVoter || this.amnesia !== null || this.awaitingReport.size > 0;
    return isEligible && !this.retiring && !this.isSavingVote() && this.mayVoteFor(this.log);
  }

  private mayVoteFor(candidate: LogEnd): boolean {
    return this.isUpToDate(candidate) && (this.amnesia?.allows(candidate) ?? true);
  }

  private isSavingVote(): boolean {
    return this.held.length > 0 || (this.saving?.held.length ?? 0) > 0;
  }

  /** A vote goes only to a log that has all that ours has, so a leader has every committed entry (paper §5.4.1). */
  private isUpToDate(candidate: LogEnd): boolean {
    return isAtLeast(candidate, this.log);
  }
}
