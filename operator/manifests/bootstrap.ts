import type { V1ConfigMap } from '@kubernetes/client-node';
import { formatAddress } from '../../protocol/address.ts';
import { configMapName, peerAddress, podName } from '../ensemble/names.ts';
import type { Ensemble } from '../ensemble/schema.ts';
import type { NodeHints } from '../plan/node-hints.ts';
import { DATA_DIR } from './container.ts';
import { ownedBy } from './metadata.ts';

export const BOOTSTRAP_VARIABLES = ['QUORATE_BOOTSTRAP', 'QUORATE_CLUSTER_ID', 'QUORATE_RESTORE_FROM'] as const;
/** A pod can start without these, since an operator that has been rolled back does not write them. */
export const HINT_VARIABLES = ['QUORATE_VOLUME_IDS', 'QUORATE_OLD_CLIENTS_RUNNING'] as const;

/** A restored copy would give the nodes their old volumes' ids. Without one, they wait for the operator to write it. */
const NOT_FOR_BACKUP = { 'velero.io/exclude-from-backup': 'true' };

/**
 * Where `quorate restore` leaves a backup. If the founding node is told to use it and it is missing, that node fails
 * rather than start empty.
 */
const STAGED_BACKUP = `${DATA_DIR}/restore.backup`;

/** These settings are in a ConfigMap and not in the pod template, so that a change to them restarts no node. */
export function bootstrapConfig(
  ensemble: Ensemble,
  clusterId: string | null,
  restoring: boolean,
  hints: NodeHints,
): V1ConfigMap {
  const { metadata, spec } = ensemble;
  const pods = Array.from({ length: spec.replicas }, (_, ordinal) => podName(metadata.name, ordinal));
  const data: Record<(typeof BOOTSTRAP_VARIABLES | typeof HINT_VARIABLES)[number], string> = {
    QUORATE_BOOTSTRAP: pods.map((pod) => `${pod}=${formatAddress(peerAddress(metadata, pod))}`).join(','),
    QUORATE_CLUSTER_ID: clusterId ?? '',
    QUORATE_RESTORE_FROM: restoring && clusterId === null ? STAGED_BACKUP : '',
    QUORATE_VOLUME_IDS: [...hints.volumeIds].map(([pod, id]) => `${pod}=${id}`).join(','),
    QUORATE_OLD_CLIENTS_RUNNING: String(hints.oldClientsRunning),
  };
  const owned = ownedBy(ensemble, configMapName(metadata.name));
  return { metadata: { ...owned, labels: { ...owned.labels, ...NOT_FOR_BACKUP } }, data };
}
