import type { V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { CLUSTER_ID_ANNOTATION, podName } from '../ensemble/names.ts';
import type { Ensemble } from '../ensemble/schema.ts';
import { referenceTo } from '../manifests/metadata.ts';
import { leaderOf } from '../plan/quorum.ts';
import type { Observed } from '../plan/state.ts';

/**
 * The merge patch that a volume needs, if any: a member's is marked with the cluster id, and `whenDeleted: Delete`
 * makes the ensemble its owner. Were the StatefulSet the owner, deleting that by mistake would destroy the data.
 */
export function volumePatch(ensemble: Ensemble, seen: Observed, { metadata }: V1PersistentVolumeClaim): object | null {
  const volume = seen.volumes.find(({ uid }) => uid === metadata?.uid);
  if (!volume || volume.terminating) return null;

  const isMember = leaderOf(seen)?.members.some(({ name }) => name === podName(seen.name, volume.ordinal));
  const needsMark = isMember && volume.clusterId === null && seen.clusterId !== null;
  const owners = metadata?.ownerReferences ?? [];
  const others = owners.filter(({ uid }) => uid !== ensemble.metadata.uid);
  const wanted = ensemble.spec.storage.whenDeleted === 'Delete' ? [...others, referenceTo(ensemble)] : others;
  if (!needsMark && wanted.length === owners.length) return null;
  return {
    metadata: {
      resourceVersion: metadata?.resourceVersion,
      ownerReferences: wanted,
      ...(needsMark && { annotations: { [CLUSTER_ID_ANNOTATION]: seen.clusterId } }),
    },
  };
}
