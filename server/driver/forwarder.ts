import type { Log } from '../../runtime/environment.ts';
import type { Clients } from '../clients/clients.ts';
import type { PeerMessage } from '../peers/messages.ts';
import type { SnapshotFetcher } from '../peers/snapshot-fetcher.ts';
import type { MemberId } from '../raft/configuration.ts';
import type { Raft } from '../raft/raft.ts';

/**
 * Sends the leader, which may be this node, all that this node wants of it: its clients' commands, their requests for
 * confirmation, and a snapshot when it has fallen too far behind.
 */
export class Forwarder {
  /** The number of terms in which this node has seen a leader. */
  leaderChanges = 0;
  /** The leader that has been sent everything so far. Null if some of that may have been lost. */
  private route: { readonly term: number; readonly leaderId: MemberId } | null = null;
  private lastLedTerm = 0;

  constructor(
    private readonly raft: Raft,
    private readonly clients: Clients,
    private readonly fetcher: SnapshotFetcher,
    private readonly log: Log,
    private readonly send: (to: MemberId, message: PeerMessage) => void,
  ) {}

  get hasMoreToSend(): boolean {
    return this.route !== null && this.clients.hasWorkForLeader;
  }

  /** Whatever was sent to this member before now may have been lost. */
  linkChanged(id: MemberId): void {
    if (this.route?.leaderId === id) this.route = null;
  }

  /** Sends what is new. If the leader or the link to it has changed, it sends all that is still unanswered. */
  flush(): void {
    const { clients } = this;
    const { leaderId, term, following } = this.raft;
    if (leaderId === null) {
      this.route = null;
      // Nothing is lost by this: each connection keeps its unapplied commands, and sends them to the next leader.
      clients.takeCommands();
      return;
    }
    if (this.route?.term !== term || this.route.leaderId !== leaderId) {
      this.route = { term, leaderId };
      clients.resendAll();
      this.noteLeader(leaderId, term);
    }
    if (clients.hasCommands)
      for (const commands of clients.takeCommands()) this.send(leaderId, { type: 'forward', commands });
    const confirm = clients.takeConfirmRequest();
    if (confirm) this.send(leaderId, confirm);
    const request = following?.snapshotNeededAt ? this.fetcher.takeRequest(following.snapshotNeededAt) : null;
    if (request) this.send(leaderId, request);
  }

  private noteLeader(leaderId: MemberId, term: number): void {
    if (term === this.lastLedTerm) return;
    this.lastLedTerm = term;
    this.leaderChanges++;
    const leader = this.raft.log.configuration?.members.find(({ id }) => id === leaderId)?.name;
    this.log.info('the ensemble has a leader', { leader, term });
  }
}
