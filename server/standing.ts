import type { Raft } from './raft/raft.ts';

/** Long enough for an election, so that a leader change drops no client. */
const LEADERLESS_MS = 2000;
const READY_LAG_MS = 2000;
const SERVING_LAG_MS = 10_000;

/** How closely this node is in touch with the ensemble, and so whether it should have clients. */
export class Standing {
  private ledAt = -Infinity;
  /** All that was committed at this time has been applied here. */
  private currentAt = -Infinity;
  private target: { readonly index: number; readonly at: number } | null = null;

  constructor(
    private readonly raft: Raft,
    private readonly now: () => number,
  ) {}

  get isServing(): boolean {
    return this.now() - this.ledAt < LEADERLESS_MS && this.now() - this.currentAt < SERVING_LAG_MS;
  }

  /** Null when ready. */
  get whyNotReady(): string | null {
    const { raft } = this;
    if (raft.log.configuration === null) return 'waiting to found or join the ensemble';
    if (raft.leaderId === null) return 'no leader';
    if (this.now() - this.currentAt > READY_LAG_MS) return 'catching up with the leader';
    return raft.isVoter ? null : 'not yet a voter';
  }

  update(appliedIndex: number): void {
    const { leaderId, leadership, following, log } = this.raft;
    if (leaderId === null) {
      // The index that a deposed leader aimed for may never be reached.
      this.target = null;
      return;
    }
    this.ledAt = this.now();
    const index = leadership ? Math.max(leadership.firstIndex, log.commitIndex) : (following?.leaderCommitIndex ?? 0);
    this.target ??= { index, at: this.ledAt };
    if (appliedIndex < Math.min(index, this.target.index) || appliedIndex === 0) return;
    this.currentAt = appliedIndex >= index ? this.ledAt : this.target.at;
    this.target = null;
  }
}
