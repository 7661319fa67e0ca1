import type { MemberId } from './configuration.ts';
import type { Entry } from './entry.ts';

/** With no entries it is a heartbeat, which also shows up any earlier append that was lost. */
export interface Append {
  readonly type: 'append';
  readonly term: number;
  readonly previousIndex: number;
  readonly previousTerm: number;
  readonly entries: readonly Entry[];
  readonly commitIndex: number;
  /** Echoed back, to show that the sender still led after this round began. */
  readonly round: number;
  /** Answer now, without waiting for the disk. */
  readonly urgent: boolean;
  /** The leader has no earlier entries: a follower that can't accept this needs a snapshot. */
  readonly oldest: boolean;
}

export interface Appended {
  readonly type: 'appended';
  readonly term: number;
  readonly round: number;
  /** The follower's log equals the leader's up to here... */
  readonly matchingIndex: number;
  /** ...and is on its disk up to here. */
  readonly durableIndex: number;
}

export interface AppendRefused {
  readonly type: 'appendRefused';
  readonly term: number;
  readonly round: number;
  readonly previousIndex: number;
  /** The last index at which the logs may still agree. */
  readonly retryIndex: number;
}

/** A pre-vote asks about the term after the sender's own, and changes nobody's state (thesis §9.6). */
export interface VoteRequest {
  readonly type: 'voteRequest';
  readonly term: number;
  readonly preVote: boolean;
  readonly lastIndex: number;
  readonly lastTerm: number;
}

export interface Vote {
  readonly type: 'vote';
  readonly term: number;
  readonly preVote: boolean;
  readonly granted: boolean;
}

/** The leader tells its successor to start an election at once (thesis §3.10). */
export interface TakeOver {
  readonly type: 'takeOver';
  readonly term: number;
}

export type RaftMessage = Append | Appended | AppendRefused | VoteRequest | Vote | TakeOver;

export interface Envelope {
  readonly to: MemberId;
  readonly message: RaftMessage;
}
