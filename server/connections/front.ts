import type { Identity } from '../../protocol/zookeeper/acl.ts';
import type { Random } from '../../runtime/environment.ts';
import type { Applier } from '../applier.ts';
import type { ClientLimits } from '../limits.ts';
import type { Confirmations } from '../sessions/confirmations.ts';
import type { CommandBatches } from '../state/command-batches.ts';
import type { ClientStats } from './stats.ts';
import type { Watches } from './watches.ts';

/** What all the connections of a node share. */
export interface Front {
  readonly applier: Applier;
  readonly confirmations: Confirmations;
  /** Commands on their way to the leader. */
  readonly outbox: CommandBatches;
  readonly watches: Watches;
  readonly limits: ClientLimits;
  readonly superUsers?: readonly Identity[];
  readonly stats: ClientStats;
  readonly random: Random;
  readonly now: () => number;
  /** `now`, as of the start of the batch. */
  time: number;
}
