import type { RestoreSource } from './backup/restorer.ts';
import type { ClientLimits, Retention, Settings } from './limits.ts';
import type { Seat } from './peers/peers.ts';

export interface NodeConfig {
  readonly name: string;
  /** The founding members. Once the node has a log, that says who the members are. */
  readonly bootstrap: readonly Seat[];
  /** A node that is given this never founds, and talks to no other ensemble. */
  readonly clusterId: string | null;
  /** What to found from, in place of an empty tree. */
  readonly restore?: RestoreSource;
  readonly oldClientsStopped?: boolean;
  readonly settings: Settings;
  readonly limits: ClientLimits;
  readonly retention: Retention;
}
