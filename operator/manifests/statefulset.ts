import type { V1StatefulSet } from '@kubernetes/client-node';
import { DATA_VOLUME, peersService, selectorLabels } from '../ensemble/names.ts';
import type { Ensemble } from '../ensemble/schema.ts';
import type { PodDefaults } from '../settings.ts';
import { ownedBy } from './metadata.ts';
import { nodePod } from './node-pod.ts';
import { volumeClaim } from './volume.ts';

/** `size` follows the Raft membership, so it differs from the spec's during a resize. */
export function statefulSet(
  ensemble: Ensemble,
  defaults: PodDefaults,
  size: number,
  live: V1StatefulSet | null,
): V1StatefulSet {
  const { name } = ensemble.metadata;
  return {
    metadata: ownedBy(ensemble, name),
    spec: {
      replicas: size,
      serviceName: peersService(name),
      selector: { matchLabels: selectorLabels(name) },
      // No node is ready until a majority runs, and only the operator knows which is safe to restart.
      podManagementPolicy: 'Parallel',
      updateStrategy: { type: 'OnDelete' },
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' },
      template: nodePod(ensemble, defaults),
      // These can't change. The claims themselves are enlarged instead.
      volumeClaimTemplates: live?.spec?.volumeClaimTemplates ?? [volumeClaim(ensemble, { name: DATA_VOLUME })],
    },
  };
}
