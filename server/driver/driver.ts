import type { Accept } from '../../runtime/environment.ts';
import { Clients, type ClientsHost } from '../clients/clients.ts';
import type { ApplyListener } from '../machine/apply-listener.ts';
import { CatchUps } from '../peers/catch-ups.ts';
import type { ControlAnswer } from '../peers/link.ts';
import type { PeerMessage } from '../peers/messages.ts';
import { Peers, type SelfDescription } from '../peers/peers.ts';
import { SnapshotFetcher } from '../peers/snapshot-fetcher.ts';
import { SnapshotReaders } from '../peers/snapshot-readers.ts';
import { SnapshotSource } from '../peers/snapshot-source.ts';
import type { MemberId } from '../raft/configuration.ts';
import { Raft } from '../raft/raft.ts';
import { HANDOVER_MS } from '../raft/timing.ts';
import { Compactor } from '../storage/compactor.ts';
import { GroupCommit } from '../storage/group-commit.ts';
import { type Recovered, removeDisownedFiles, type Storage } from '../storage/recovery.ts';
import type { Snapshot } from '../storage/snapshot-format.ts';
import type { NodeEnvironment } from '../support/events.ts';
import { runningTime, TICK_MS } from '../support/running-time.ts';
import { rateLimitedWarn } from '../support/warnings.ts';
import { createAdminPort } from './admin-adapter.ts';
import type { AdminPort } from './admin-port.ts';
import { Applier } from './applier.ts';
import type { DriverConfig } from './config.ts';
import { DiskGuard, rewindEntry } from './disk-guard.ts';
import { Embargo } from './embargo.ts';
import { Forwarder } from './forwarder.ts';
import { Founder } from './founder.ts';
import { Leader } from './leader/leader.ts';
import { Readiness } from './readiness.ts';
import { RulesGuard } from './rules-guard.ts';
import { addressesOf, describeSelf, rosterOf } from './self-description.ts';
import { TreeDispute } from './tree-dispute.ts';

export interface DriverHost {
  answerControl(requestJson: string): ControlAnswer;
  readonly answerWord: ClientsHost['answerWord'];
  /** The disk has failed, or the ensemble runs later rules than this node. The process must end. */
  readonly fail: (error: unknown) => void;
  readonly probe?: DriverProbe;
}

/** Lets the simulator check Raft's invariants from the inside. A probe only looks, and production has none. */
export interface DriverProbe {
  started(raft: Raft, applier: Applier): void;
  /** Called for each message that Raft sends. */
  sending(to: MemberId, message: PeerMessage): void;
}

/**
 * Joins Raft, the machine, the disk, the peers and the clients, none of which calls another. Input only changes their
 * state and asks for a batch. `runBatch` then moves all the work that has gathered, so that under load many requests
 * share each message and each write to the disk.
 */
export class Driver {
  readonly acceptClient: Accept;
  readonly acceptPeer: Accept;
  readonly keptWaiting: Clients['keptWaiting'];
  readonly admin: AdminPort;
  private readonly now: () => number;
  private readonly raft: Raft;
  private readonly applier: Applier;
  private readonly dispute: TreeDispute;
  private readonly readiness: Readiness;
  private readonly storage: Storage;
  private readonly groupCommit: GroupCommit;
  private readonly compactor: Compactor;
  private readonly catchUps: CatchUps;
  private readonly snapshotReaders: SnapshotReaders;
  private readonly snapshotSource: SnapshotSource;
  private readonly fetcher: SnapshotFetcher;
  private readonly clients: Clients;
  private readonly peers: Peers;
  private readonly founder: Founder;
  private readonly forwarder: Forwarder;
  private readonly rulesGuard: RulesGuard;
  private readonly diskGuard: DiskGuard;
  private readonly embargo: Embargo;
  private readonly totals = { sessionsExpired: 0, snapshotsInstalled: 0 };
  private leader: Leader | null = null;
  private isScheduled = false;
  private wasServing = false;
  private hasBeenReady = false;

  constructor(
    private readonly config: DriverConfig,
    private readonly environment: NodeEnvironment,
    { storage, log, ballot, state, divergence }: Recovered,
    private readonly host: DriverHost,
  ) {
    const { random } = environment;
    const { limits, superUsers, saslUsers, retention, tuning } = config;
    const { fail } = host;
    const { schedule } = this;
    const install = this.install.bind(this);
    const now = (this.now = runningTime(environment.clock));
    const raft = (this.raft = new Raft(
      storage.identity.memberId,
      log,
      ballot,
      now,
      () => random.fraction(),
      tuning.raft,
      (id) => this.peers.roundTripTo(id),
    ));
    const applier = (this.applier = new Applier(log, state, this.applyListener(), tuning.applyBudget));
    this.dispute = new TreeDispute({
      ...environment,
      now,
      raft,
      applier,
      canAsk: (id) => this.peers.greetingOf(id)?.comparesTrees ?? false,
      send: this.send,
      stopServing: () => this.actOnReadiness(),
    });
    this.readiness = new Readiness(raft, this.dispute, now);
    this.storage = storage;
    this.groupCommit = new GroupCommit(raft, storage, now, schedule, fail);
    this.compactor = new Compactor(raft, applier, storage, retention, tuning.snapshotSlicing, environment, fail);
    this.catchUps = new CatchUps(raft, this.compactor, retention, environment, now);
    this.snapshotReaders = new SnapshotReaders(storage.snapshots, retention.snapshotChunkBytes, fail);
    this.snapshotSource = new SnapshotSource(
      storage.snapshots,
      this.snapshotReaders,
      this.compactor,
      this.catchUps,
      now,
    );
    this.fetcher = new SnapshotFetcher(storage.snapshots, now, environment, install);
    this.clients = new Clients(
      applier,
      { limits, superUsers, saslUsers, commandBatchBytes: tuning.commandBatchBytes },
      {
        now,
        random,
        warn: rateLimitedWarn(environment.log, now),
        isServing: () => this.readiness.isServing,
        wall: () => environment.clock.wall(),
        answerWord: host.answerWord,
        schedule,
      },
    );
    const self = (): SelfDescription => describeSelf(config, storage.identity, log, this.fetcher);
    this.peers = new Peers(environment, now, {
      describeSelf: self,
      addresses: () => addressesOf(config, log),
      received: (from, message) => this.receive(from.memberId, message),
      linkChanged: (id, isUp) => this.linkChanged(id, isUp),
      control: (json) => host.answerControl(json),
      outdated: fail,
    });
    this.founder = new Founder({ config, environment, raft, storage, peers: this.peers, self, install, fail });
    this.forwarder = new Forwarder(raft, this.clients, this.fetcher, environment.log, this.send);
    this.rulesGuard = new RulesGuard(log, this.peers, config.maxRulesVersion, environment, now);
    const roster = rosterOf(config, storage.identity, this.peers);
    this.diskGuard = new DiskGuard(raft, storage, roster, environment, now, this.send, fail);
    raft.rewindEntry = () => rewindEntry(log, limits.maxSessionMs, environment);
    if (divergence !== null) raft.halt(divergence);
    this.embargo = new Embargo(environment.log, now);
    this.acceptClient = this.clients.accept;
    this.acceptPeer = this.peers.accept;
    this.keptWaiting = this.clients.keptWaiting;
    this.admin = this.adminPort();
    host.probe?.started(raft, applier);
    this.tick();
  }

  /** Null when the node is ready. */
  get whyNotReady(): string | null {
    return this.diskGuard.whyNotVoting ?? this.readiness.whyNotReady;
  }

  /** Prepares to stop. If this node leads, it resolves once another does, or once the handover has had its time. */
  async retire(): Promise<void> {
    const { raft } = this;
    const { clock } = this.environment;
    raft.retiring = true;
    if (!raft.leadership?.handOver()) return;
    this.schedule();
    const deadline = clock.now() + HANDOVER_MS;
    while (!raft.following && clock.now() < deadline) await new Promise<void>((done) => clock.after(TICK_MS, done));
  }

  private readonly schedule = (): void => {
    if (this.isScheduled) return;
    this.isScheduled = true;
    this.environment.clock.soon(this.runBatch);
  };

  /**
   * Messages leave before the disk is written and before entries are applied, so that the peers work in the meantime.
   * That is safe because Raft itself holds back votes and acknowledgements until what they vouch for is durable.
   */
  private readonly runBatch = (): void => {
    const { raft, peers, applier, clients } = this;
    this.isScheduled = false;
    clients.beginBatch();
    const leader = this.currentLeader();
    this.forwarder.flush();
    leader?.proposeForwarded();
    for (const envelope of raft.takeMessages()) {
      if (!this.rulesGuard.maySend(envelope)) continue;
      this.host.probe?.sending(envelope.to, envelope.message);
      peers.send(envelope.to, this.rulesGuard.withSharedFields(envelope));
    }
    leader?.answerConfirms();
    peers.flush();
    this.groupCommit.flush();

    applier.run(this.betweenEntries);
    this.readiness.update(applier.index);
    this.dispute.update();
    // Clients can connect from now on. If the node stops serving before the next tick, they must still be dropped.
    this.wasServing ||= this.readiness.isServing;
    this.diskGuard.update();
    if (raft.divergence !== null) this.actOnReadiness();
    // Some confirmations were waiting only for the entries that have just been applied.
    leader?.answerConfirms();
    clients.finishBatch(applier.index);
    peers.flush();
    if (applier.isBehind || this.forwarder.hasMoreToSend) this.schedule();
  };

  private readonly betweenEntries = (): void => this.compactor.snapshotIfWanted();

  private readonly tick = (): void => {
    const { raft, fetcher } = this;
    this.environment.clock.after(TICK_MS, this.tick);
    this.rulesGuard.tick();
    this.peers.tick();
    this.founder.foundIfDue();
    raft.tick();
    this.currentLeader()?.tick();
    this.embargo.tick(this.applier.state.embargoMs, this.currentLeader());
    this.clients.tick();
    this.snapshotSource.tick();
    // A tree in doubt must not replace the log that it came from, which may also hold the only copy of some writes.
    if (raft.divergence === null && this.dispute.reason === null) this.compactor.tick(this.catchUps.pinnedIndex);
    if (fetcher.isUnfinished && !raft.following?.snapshotNeededAt) fetcher.abandon().catch(this.host.fail);
    this.actOnReadiness();
    this.schedule();
  };

  /** A leader's own clients take the same path as a follower's, with a call in place of the network. */
  private readonly send = (to: MemberId, message: PeerMessage): void => {
    if (to === this.raft.id) this.dispatch(to, message);
    else this.peers.send(to, message);
  };

  private receive(from: MemberId, message: PeerMessage): void {
    this.dispatch(from, message);
    const { violation } = this.rulesGuard;
    if (violation) return this.host.fail(violation);
    this.founder.announceEnsemble();
    this.schedule();
  }

  private dispatch(from: MemberId, message: PeerMessage): void {
    switch (message.type) {
      case 'forward':
        return this.currentLeader()?.submit(message.commands);
      case 'confirm':
        return this.currentLeader()?.confirm(from, message);
      case 'confirmed':
        if (!this.diskGuard.takeAnswer(message)) this.clients.confirmed(message);
        return;
      case 'treeQuery':
        return this.dispute.answer(from, message);
      case 'treeReport':
        return this.dispute.hear(from, message);
      case 'snapshotRequest':
        // A node that was given a tree in dispute would then count towards that tree's majority.
        if (this.dispute.reason !== null) return;
        this.snapshotSource.serve(from, message).then((chunk) => {
          if (chunk) this.peers.send(from, chunk);
          this.schedule();
        }, this.host.fail);
        return;
      case 'snapshotChunk':
        if (this.raft.following?.snapshotNeededAt) this.fetcher.receive(message).then(this.schedule, this.host.fail);
        return;
      case 'joined':
      case 'keepAlive':
        return;
      default:
        return this.raft.step(from, message);
    }
  }

  private linkChanged(id: MemberId, isUp: boolean): void {
    if (isUp) this.raft.leadership?.relinked(id);
    else this.raft.linkLost(id);
    this.forwarder.linkChanged(id);
    this.snapshotSource.forget(id);
    this.schedule();
  }

  /** A `Leader` lives exactly as long as Raft's `Leadership`, so nothing that it decided can outlast its term. */
  private currentLeader(): Leader | null {
    const { leadership } = this.raft;
    if (leadership === (this.leader?.leadership ?? null)) return this.leader;
    const { raft, peers, config, environment } = this;
    this.leader =
      leadership &&
      new Leader(leadership, {
        ...environment,
        now: this.now,
        schedule: this.schedule,
        raftLog: raft.log,
        applied: this.applier,
        wanted: config,
        tuning: config.tuning.leader,
        commandBatchBytes: config.tuning.commandBatchBytes,
        writeLimit: () => this.catchUps.writeLimit,
        memberIdAt: (member) => peers.greetingAt(member)?.memberId ?? null,
        maxRulesVersionOf: (id) => (id === raft.id ? config : peers.greetingOf(id))?.maxRulesVersion ?? null,
        answer: this.send,
      });
    return this.leader;
  }

  private actOnReadiness(): void {
    const { isServing, whyNotReady } = this.readiness;
    if (this.wasServing && !isServing) {
      this.environment.log.warn('closing client connections', { reason: whyNotReady });
      this.environment.onEvent('clients-dropped');
      this.clients.closeSessionConnections();
    }
    this.wasServing = isServing;
    if (this.hasBeenReady || whyNotReady !== null) return;
    // Now that this node has all that the ensemble has, it no longer needs damaged files or the backup to fall back on.
    this.hasBeenReady = true;
    removeDisownedFiles(this.storage).catch(this.host.fail);
    this.config.restore?.release().catch(this.host.fail);
  }

  /** Moves to a snapshot that is already on this node's disk. */
  private install({ position, writerTerm, state }: Snapshot): void {
    this.raft.restore(position, writerTerm);
    this.founder.announceEnsemble();
    if (this.applier.index >= this.raft.log.base.index) return;
    // The skipped entries held the outcomes of our clients' writes and the changes that they watch. We can no longer
    // tell them either, so they have to reconnect, which makes them look again.
    this.clients.closeSessionConnections();
    this.applier.replace(state, position.index);
    this.totals.snapshotsInstalled++;
    this.environment.log.info('installed a snapshot', { index: position.index });
    this.environment.onEvent('snapshot-installed');
  }

  private applyListener(): ApplyListener {
    return {
      requesterOf: (session) => this.clients.requesterOf(session),
      changed: (type, znode) => this.clients.fireWatches(type, znode),
      claimChanged: (sessionId, notice) => this.clients.claimChanged(sessionId, notice),
      attached: (attachId, session) => {
        if (session) this.leader?.sessionAttached(session);
        this.clients.attached(attachId, session);
      },
      ended: (session, how) => {
        if (how === 'expired') this.totals.sessionsExpired++;
        this.leader?.sessionEnded(session);
        this.clients.sessionLeft(session);
      },
      tenantsChanged: () => this.clients.closeUnadmitted(),
      diverged: (ours, leaders) => {
        const reason = `an audit found ${JSON.stringify(ours)} where the leader had ${JSON.stringify(leaders)}`;
        this.dispute.raise(this.applier.index, reason);
      },
    };
  }

  private adminPort(): AdminPort {
    const { raft, applier, readiness, clients, storage, groupCommit, compactor, snapshotReaders, now, schedule } = this;
    return createAdminPort({
      raft,
      applier,
      readiness,
      clients,
      storage,
      groupCommit,
      compactor,
      snapshotReaders,
      now,
      schedule,
      diskGuard: this.diskGuard,
      dispute: this.dispute,
      currentLeader: () => this.currentLeader(),
      totals: () => ({
        ...this.totals,
        leaderChanges: this.forwarder.leaderChanges,
        snapshotsWritten: compactor.snapshotsWritten,
      }),
    });
  }
}
