import type { LogPosition } from '../raft/log.ts';
import type { State } from '../state/state.ts';

export interface Backup {
  /** Milliseconds since 1970. */
  readonly takenAt: number;
  /** How long after its source has stopped a client may still believe that it holds something. */
  readonly longestLeaseMs: number;
  /** Where in its source's log it was taken. An import has no configuration. */
  readonly position: LogPosition;
  readonly state: State;
}

export interface BackupSummary {
  readonly takenAt: string;
  readonly clusterId: string | null;
  readonly zxid: number;
  readonly znodes: number;
  readonly digest: number;
}

export function summarize({ takenAt, position, state }: Backup): BackupSummary {
  return {
    takenAt: new Date(takenAt).toISOString(),
    clusterId: position.configuration?.clusterId ?? null,
    zxid: state.zxid,
    znodes: state.tree.size,
    digest: state.tree.digest,
  };
}

/** Ends every session in one last transaction, so that a backup holds no passwords and no claims. */
export function endSessions(state: State): void {
  const { tree, sessions } = state;
  if (sessions.size > 0) state.zxid++;
  for (const id of sessions.keys()) for (const znode of tree.ephemeralsOf(id)) tree.delete(znode, state.zxid);
  sessions.clear();
}

/**
 * Where zxids go on from. No ensemble uses one each microsecond, so counting microseconds passes all that the source,
 * or an earlier restore of it, has issued since: even if its zxids were ahead of the clock, as an import's can be.
 */
export function zxidAfterRestore({ state, takenAt }: Backup, wallMs: number): number {
  return 1 + Math.max(wallMs * 1000, state.zxid + Math.max(0, wallMs - takenAt) * 1000);
}
