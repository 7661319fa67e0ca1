import type { Raft } from '../raft/raft.ts';

/** This is long enough for an election, so that a change of leader drops no client. */
const LEADERLESS_MS = 2000;
const READY_LAG_MS = 2000;
const SERVING_LAG_MS = 10_000;

/**
 * How closely this node follows the ensemble. There are two thresholds. A node is ready, and so invites new clients,
 * only while it is nearly current. It goes on serving for somewhat longer, since dropping clients costs them more.
 */
export class Readiness {
  private hadLeaderAt = -Infinity;
  /** Everything that was committed at this time has been applied here. */
  private currentAt = -Infinity;
  /**
   * A commit index, and when we learnt of it. Under steady load a node may never reach the latest commit index, so its
   * lag is measured by when it reaches this one.
   */
  private target: { readonly index: number; readonly at: number } | null = null;

  constructor(
    private readonly raft: Raft,
    private readonly dispute: { readonly reason: string | null },
    private readonly now: () => number,
  ) {}

  get isServing(): boolean {
    if (this.raft.divergence !== null || this.dispute.reason !== null) return false;
    return this.now() - this.hadLeaderAt < LEADERLESS_MS && this.now() - this.currentAt < SERVING_LAG_MS;
  }

  /** Null when the node is ready. */
  get whyNotReady(): string | null {
    const { raft } = this;
    if (raft.divergence !== null) return `diverged: ${raft.divergence}`;
    if (this.dispute.reason !== null) return `comparing trees with the other nodes: ${this.dispute.reason}`;
    if (raft.log.configuration === null) return 'waiting to found or join the ensemble';
    if (raft.leaderId === null) return 'no leader';
    if (this.now() - this.currentAt > READY_LAG_MS) return 'catching up with the leader';
    return raft.isVoter ? null : 'not yet a voter';
  }

  update(appliedIndex: number): void {
    const { leaderId, leadership, following, log } = this.raft;
    if (leaderId === null) {
      // A deposed leader's target may be an entry that never commits.
      this.target = null;
      return;
    }
    // To have applied as many entries as the leader has committed means nothing until they are known to be the same.
    if (following && !following.hasMatched && !this.isServing) return;
    this.hadLeaderAt = this.now();
    const index = leadership ? Math.max(leadership.firstIndex, log.commitIndex) : (following?.leaderCommitIndex ?? 0);
    this.target ??= { index, at: this.hadLeaderAt };
    if (appliedIndex < Math.min(index, this.target.index) || appliedIndex === 0) return;
    this.currentAt = appliedIndex >= index ? this.hadLeaderAt : this.target.at;
    this.target = null;
  }
}
