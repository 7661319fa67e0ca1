import { SnapshotCursor } from '../machine/snapshot-records.ts';
import type { Peers, SelfDescription } from '../peers/peers.ts';
import type { Configuration } from '../raft/configuration.ts';
import type { Raft } from '../raft/raft.ts';
import type { Storage } from '../storage/recovery.ts';
import type { Snapshot } from '../storage/snapshot-format.ts';
import type { NodeEnvironment } from '../support/events.ts';
import type { DriverConfig } from './config.ts';
import { foundingConfiguration } from './founding.ts';
import { EMPTY_BACKUP, foundingSnapshot, type RestoreSource } from './restore.ts';

export interface FounderContext {
  readonly config: DriverConfig;
  readonly environment: NodeEnvironment;
  readonly raft: Raft;
  readonly storage: Storage;
  readonly peers: Peers;
  self(): SelfDescription;
  /** Moves the node to a snapshot that is already on its disk. */
  install(snapshot: Snapshot): void;
  readonly fail: (error: unknown) => void;
}

/** Takes a node from an empty log into an ensemble, by founding one, empty or from a backup, or by being led into one. */
export class Founder {
  private isRestoring = false;
  private hasAnnouncedEnsemble = false;

  constructor(private readonly context: FounderContext) {}

  foundIfDue(): void {
    const { config, environment, raft, peers, fail } = this.context;
    if (raft.log.lastIndex > 0 || this.isRestoring) return;
    const self = this.context.self();
    const founding = foundingConfiguration(self, config.bootstrap, peers.greetingAt.bind(peers), environment.random);
    if (!founding) return;
    environment.log.info('founding a new ensemble', { clusterId: founding.clusterId });
    environment.onEvent('ensemble-founded');
    if (config.restore ?? config.oldClientsRunning) {
      this.foundFromBackup(config.restore ?? EMPTY_BACKUP, founding).catch(fail);
    } else {
      raft.found(founding);
      this.announceEnsemble();
    }
  }

  /** Tells the peers, once, which ensemble this node belongs to. Call whenever the log may have got its first entry. */
  announceEnsemble(): void {
    const { configuration } = this.context.raft.log;
    if (this.hasAnnouncedEnsemble || !configuration) return;
    this.hasAnnouncedEnsemble = true;
    this.context.peers.joined(configuration.clusterId);
  }

  private async foundFromBackup(source: Pick<RestoreSource, 'read'>, founding: Configuration): Promise<void> {
    const { config, environment, storage } = this.context;
    this.isRestoring = true;
    const restored = await source.read();
    const snapshot = foundingSnapshot(restored, founding, config);
    environment.log.info('restoring a backup', { backup: restored.summary });
    await storage.snapshots.write(snapshot, new SnapshotCursor(snapshot.state, config.tuning.snapshotSlicing));
    this.context.install(snapshot);
  }
}
