import type { Log } from '../../runtime/environment.ts';
import { messageOf } from '../../runtime/errors.ts';
import { systemClock } from '../../runtime/system.ts';
import type { Named } from '../ensemble/names.ts';
import type { Ensemble } from '../ensemble/schema.ts';
import { type Api, isConflict } from '../kubernetes/api.ts';
import { Cache } from '../kubernetes/cache.ts';
import { Kinds } from '../kubernetes/kinds.ts';
import { WorkQueue } from '../kubernetes/queue.ts';
import type { OperatorMetrics } from '../metrics.ts';
import type { PodDefaults } from '../settings.ts';
import { Reconciler, type Surroundings } from './reconciler.ts';
import { UpgradeTurn } from './upgrade-turn.ts';

const RETRY_MS = 500;

export interface ControllerOptions {
  readonly api: Api;
  readonly namespaces: readonly string[];
  readonly defaults: PodDefaults;
  readonly metrics: OperatorMetrics;
  readonly log: Log;
  readonly isLeading: () => boolean;
}

/** Gives each ensemble a reconciler, and runs it whenever the ensemble or one of its objects changes. */
export class Controller {
  private readonly queue = new WorkQueue(systemClock, (key) => this.visit(key));
  private readonly reconcilers = new Map<string, Reconciler>();
  private readonly world: Surroundings;

  constructor(options: ControllerOptions) {
    const cache = new Cache(options.api, options.namespaces, (key) => this.queue.add(key), options.log);
    const isUpgrading = (key: string): boolean => this.find(key)?.status?.upgradingTo === options.defaults.image;
    const turn = new UpgradeTurn(() => cache.ensembleKeys().find(isUpgrading) ?? null);
    this.world = { ...options, cache, turn };
  }

  /** Every replica watches, so that a successor is ready at once. */
  start(): void {
    this.world.cache.start();
  }

  takeOver(): void {
    this.world.turn.forget();
    for (const key of this.world.cache.ensembleKeys()) this.queue.add(key);
  }

  private find(key: string): Ensemble | undefined {
    return this.world.cache.of(Kinds.ensemble, namedBy(key))[0];
  }

  private async visit(key: string): Promise<number | null> {
    const { cache, metrics, log, turn, isLeading } = this.world;
    const ensemble = this.find(key);
    if (!ensemble || ensemble.metadata.deletionTimestamp !== undefined || !isLeading()) {
      this.reconcilers.delete(key);
      metrics.forget(namedBy(key));
      turn.release(key);
      return null;
    }
    if (!cache.isSynced(ensemble.metadata.namespace)) return RETRY_MS;

    let reconciler = this.reconcilers.get(key);
    if (reconciler?.identity.uid !== ensemble.metadata.uid) {
      reconciler = new Reconciler(this.world, ensemble.metadata);
      this.reconcilers.set(key, reconciler);
    }
    const stopTimer = metrics.duration.startTimer();
    try {
      return await reconciler.reconcile(ensemble);
    } catch (error) {
      if (isConflict(error)) return RETRY_MS;
      metrics.errors.inc();
      log.warn('cannot reconcile', { ensemble: key, reason: messageOf(error) });
      throw error;
    } finally {
      stopTimer();
    }
  }
}

function namedBy(key: string): Named {
  const [namespace = '', name = ''] = key.split('/');
  return { namespace, name };
}
