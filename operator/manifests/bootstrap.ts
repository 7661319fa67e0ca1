import type { V1ConfigMap } from '@kubernetes/client-node';
import { formatAddress } from '../../protocol/address.ts';
import { configMapName, peerAddress, podName } from '../ensemble/names.ts';
import type { Ensemble } from '../ensemble/schema.ts';
import { ownedBy } from './metadata.ts';

export const BOOTSTRAP_VARIABLES = ['QUORATE_BOOTSTRAP', 'QUORATE_CLUSTER_ID'] as const;

/** Kept out of the pod template, so that neither the founding nor a resize restarts a node. */
export function bootstrapConfig(ensemble: Ensemble, clusterId: string | null): V1ConfigMap {
  const { metadata, spec } = ensemble;
  const pods = Array.from({ length: spec.replicas }, (_, ordinal) => podName(metadata.name, ordinal));
  const data: Record<(typeof BOOTSTRAP_VARIABLES)[number], string> = {
    QUORATE_BOOTSTRAP: pods.map((pod) => `${pod}=${formatAddress(peerAddress(metadata, pod))}`).join(','),
    QUORATE_CLUSTER_ID: clusterId ?? '',
  };
  return { metadata: ownedBy(ensemble, configMapName(metadata.name)), data };
}
