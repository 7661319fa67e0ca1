// The pods that take and restore backups, and their volumes.
import { posix } from 'node:path';
import type {
  V1CronJob,
  V1PersistentVolumeClaim,
  V1Pod,
  V1PodSpec,
  V1Volume,
  V1VolumeMount,
} from '@kubernetes/client-node';
import { formatAddress } from '../../protocol/address.ts';
import {
  backupCronJob,
  backupVolume,
  choreLabels,
  DATA_VOLUME,
  nodeSecret,
  peerAddress,
  podName,
  rescuePod,
  restorePod,
  selectorLabels,
} from '../ensemble/names.ts';
import type { Ensemble, Restore, Spec } from '../ensemble/schema.ts';
import type { PodDefaults } from '../settings.ts';
import { DATA_DIR, literal, requirements, RESTRICTED, TLS_DIR, variables } from './container.ts';
import { ownedBy } from './metadata.ts';
import { heapMebibytes, withDefaults } from './node-pod.ts';
import { volumeClaim } from './volume.ts';

export const CHORE_CONTAINER = 'quorate';
export const RESCUED_FILE = 'rescued.backup';
const BACKUPS_DIR = '/backups';
const BACKUP_DEADLINE_SECONDS = 3600;

type Backup = NonNullable<Spec['backup']>;

interface Mount {
  readonly source: Omit<V1Volume, 'name'>;
  readonly at: Omit<V1VolumeMount, 'name'>;
}

const claim = (claimName: string, at: Mount['at']): Mount => ({ source: { persistentVolumeClaim: { claimName } }, at });
const certificates = (name: string): Mount => ({
  source: { secret: { secretName: nodeSecret(name) } },
  at: { mountPath: TLS_DIR, readOnly: true },
});

/** It has no owner, since a backup has to outlive its ensemble. */
export function keptClaim(ensemble: Ensemble, name: string, size?: string): V1PersistentVolumeClaim {
  const { namespace } = ensemble.metadata;
  return volumeClaim(ensemble, { name, namespace, labels: choreLabels(ensemble.metadata.name) }, size);
}

export function backupClaim(ensemble: Ensemble, { size }: Backup): V1PersistentVolumeClaim {
  return keptClaim(ensemble, backupVolume(ensemble.metadata.name), size);
}

export const firstVolume = (ensemble: string): string => `${DATA_VOLUME}-${podName(ensemble, 0)}`;

/** What the StatefulSet would make for its first pod. */
export function firstClaim(ensemble: Ensemble): V1PersistentVolumeClaim {
  const { name, namespace } = ensemble.metadata;
  return volumeClaim(ensemble, { name: firstVolume(name), namespace, labels: selectorLabels(name) });
}

export function backupSchedule(ensemble: Ensemble, backup: Backup, defaults: PodDefaults): V1CronJob {
  const { name } = ensemble.metadata;
  const args = ['backup', BACKUPS_DIR, `--keep=${backup.keep}`, ...reach(ensemble, ensemble.spec.replicas)];
  const folder = claim(backup.claimName ?? backupVolume(name), { mountPath: BACKUPS_DIR, subPath: name });
  const { metadata, spec } = chore(ensemble, defaults, args, [certificates(name), folder]);
  return {
    metadata: ownedBy(ensemble, backupCronJob(name)),
    spec: {
      schedule: backup.schedule.trim(),
      timeZone: backup.timeZone,
      suspend: ensemble.status?.clusterId === undefined,
      concurrencyPolicy: 'Forbid',
      successfulJobsHistoryLimit: 1,
      jobTemplate: {
        spec: {
          backoffLimit: 3,
          activeDeadlineSeconds: BACKUP_DEADLINE_SECONDS,
          template: { metadata, spec: { ...spec, restartPolicy: 'Never' } },
        },
      },
    },
  };
}

/** Checks the backup and leaves it on the first node's volume, so that no node ever mounts the backup's own. */
export function restoringPod(ensemble: Ensemble, { claimName, path }: Restore, defaults: PodDefaults): V1Pod {
  const { name } = ensemble.metadata;
  const file = claimName ? literal(posix.join(BACKUPS_DIR, posix.join('/', path?.trim() ?? name))) : '-';
  const mounts = [
    claim(firstVolume(name), { mountPath: DATA_DIR }),
    ...(claimName ? [claim(claimName, { mountPath: BACKUPS_DIR, readOnly: true })] : []),
  ];
  const pod = chore(ensemble, defaults, ['restore', file, `--data-dir=${DATA_DIR}`], mounts, !claimName);
  return { ...pod, metadata: { ...ownedBy(ensemble, restorePod(name)), ...pod.metadata } };
}

/** Saves all that the best of the first `size` nodes has. */
export function rescuingPod(ensemble: Ensemble, volume: string, size: number, defaults: PodDefaults): V1Pod {
  const { name } = ensemble.metadata;
  const args = ['backup', `${BACKUPS_DIR}/${RESCUED_FILE}`, '--without-quorum', ...reach(ensemble, size)];
  const pod = chore(ensemble, defaults, args, [certificates(name), claim(volume, { mountPath: BACKUPS_DIR })]);
  return { ...pod, metadata: { ...ownedBy(ensemble, rescuePod(name)), ...pod.metadata } };
}

function reach({ metadata }: Ensemble, size: number): string[] {
  const peers = Array.from({ length: size }, (_, at) =>
    formatAddress(peerAddress(metadata, podName(metadata.name, at))),
  );
  return [`--peers=${peers.join()}`, `--tls-dir=${TLS_DIR}`];
}

/** It runs where a node could, with a node's memory, since it builds the whole tree to check it. */
function chore(
  { metadata, spec }: Ensemble,
  defaults: PodDefaults,
  args: string[],
  mounts: readonly Mount[],
  readsInput = false,
): V1Pod & { spec: V1PodSpec } {
  const {
    labels,
    annotations,
    securityContext,
    affinity,
    nodeSelector,
    tolerations,
    imagePullSecrets,
    priorityClassName,
  } = spec.pod ?? {};
  const placement = {
    nodeSelector,
    tolerations,
    imagePullSecrets,
    priorityClassName,
    affinity: { nodeAffinity: affinity?.nodeAffinity },
  };
  const resources = withDefaults(spec.resources ?? {});
  return {
    metadata: { labels: { ...labels, ...choreLabels(metadata.name) }, annotations },
    spec: {
      ...(placement as Partial<V1PodSpec>),
      restartPolicy: 'OnFailure',
      terminationGracePeriodSeconds: 1,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      securityContext: { fsGroup: defaults.fsGroup ?? undefined, ...securityContext },
      containers: [
        {
          name: CHORE_CONTAINER,
          image: spec.image ?? defaults.image,
          imagePullPolicy: defaults.imagePullPolicy,
          args,
          ...(readsInput && { stdin: true, stdinOnce: true }),
          env: variables({ NODE_OPTIONS: `--max-old-space-size=${heapMebibytes(resources)}` }),
          resources: requirements(resources),
          securityContext: RESTRICTED,
          terminationMessagePolicy: 'FallbackToLogsOnError',
          volumeMounts: mounts.map(({ at }, index) => ({ name: `volume-${index}`, ...at })),
        },
      ],
      volumes: mounts.map(({ source }, index) => ({ name: `volume-${index}`, ...source })),
    },
  };
}
