import type { MemberId } from './configuration.ts';
import type { RaftLog } from './log.ts';
import type { Append, Appended, AppendRefused } from './messages.ts';

/** All that exists only while this member follows the leader of one term. */
export class Following {
  /** The highest commit index that the leader has announced, whether or not we have those entries. */
  leaderCommitIndex = 0;
  /** Nonzero while the leader's log begins after ours ends. We then need a snapshot that reaches at least this far. */
  snapshotNeededAt = 0;
  private matchingIndex = 0;
  private round = 0;
  private reportedIndex = 0;
  private replyDue = false;
  private refusal: AppendRefused | null = null;

  constructor(
    readonly leaderId: MemberId,
    private readonly term: number,
    private readonly log: RaftLog,
  ) {}

  /** False until an append has fitted onto our log. Until then, our log may yet prove to have diverged. */
  get hasMatched(): boolean {
    return this.matchingIndex > 0;
  }

  accept(append: Append): void {
    const { log, term } = this;
    const { previousIndex, entries } = append;
    this.round = Math.max(this.round, append.round);
    this.leaderCommitIndex = Math.max(this.leaderCommitIndex, append.commitIndex);

    if (previousIndex > log.commitIndex && !log.has(previousIndex, append.previousTerm)) {
      const retryIndex = this.retryIndex(previousIndex);
      this.refusal = { type: 'appendRefused', term, round: this.round, previousIndex, retryIndex };
      if (append.oldest) this.snapshotNeededAt = previousIndex;
      return;
    }
    log.merge(previousIndex, entries);
    this.snapshotNeededAt = 0;
    this.matchingIndex = Math.max(this.matchingIndex, previousIndex + entries.length, log.commitIndex);
    log.commitTo(Math.min(this.leaderCommitIndex, this.matchingIndex));
    if (append.urgent) this.replyDue = true;
  }

  /**
   * No entry is reported as durable until the term is durable too. Otherwise a crash could make us forget the term, and
   * an older leader could then overwrite entries that this one has counted.
   */
  takeReply(termIsDurable: boolean): Appended | AppendRefused | null {
    const { refusal, term, round, matchingIndex } = this;
    this.refusal = null;
    if (refusal) return refusal;
    const durableIndex = termIsDurable ? Math.min(matchingIndex, this.log.durableIndex) : 0;
    if (!this.replyDue && durableIndex === this.reportedIndex) return null;
    this.replyDue = false;
    this.reportedIndex = durableIndex;
    return { type: 'appended', term, round, matchingIndex, durableIndex };
  }

  /** Steps back over the whole conflicting term, rather than one entry for each round trip. */
  private retryIndex(previousIndex: number): number {
    const { log } = this;
    if (previousIndex > log.lastIndex) return log.lastIndex;
    const conflictingTerm = log.termAt(previousIndex);
    let index = previousIndex;
    while (index > log.commitIndex && log.termAt(index) === conflictingTerm) index--;
    return index;
  }
}
