import type { V1ObjectMeta, V1PersistentVolumeClaim } from '@kubernetes/client-node';
import type { Ensemble } from '../ensemble/schema.ts';

export function volumeClaim(
  { spec }: Ensemble,
  metadata: V1ObjectMeta,
  size = spec.storage.size,
): V1PersistentVolumeClaim {
  return {
    metadata,
    spec: {
      accessModes: ['ReadWriteOnce'],
      storageClassName: spec.storage.storageClassName,
      resources: { requests: { storage: size } },
    },
  };
}
