// The CoordinationEnsemble resource. The CRD is generated from this file: run `npm run generate:crd` after a change.
import type { V1ObjectMeta } from '@kubernetes/client-node';
import { z } from 'zod';
import { LOG_LEVELS } from '../../telemetry/levels.ts';

export const SIZES = [1, 3, 5, 7];

/** Rules in CEL, each with its message. The API server enforces them, so a bad spec fails in `kubectl apply`. */
export function rules(...pairs: [rule: string, message: string][]): Record<string, unknown> {
  return { 'x-kubernetes-validations': pairs.map(([rule, message]) => ({ rule, message })) };
}

const BYTES = '^[0-9]+([.][0-9]+)?([KMGT]i|[kMGT])$';
const DURATION = '^([0-9]+([.][0-9]+)?(ms|s|m|h))+$';
export const notSmaller = (left: string, right: string): string =>
  `!isQuantity(${left}) || !isQuantity(${right}) || quantity(${left}).compareTo(quantity(${right})) >= 0`;

function bytes(...more: [rule: string, message: string][]): z.ZodString {
  const hasUnit: [string, string] = [`self.matches('${BYTES}')`, 'write a size with its unit, such as 512Mi or 1Gi'];
  return z
    .string()
    .max(24)
    .meta(rules(hasUnit, ...more));
}

/** A CRD can't say "any number or a string" except by naming no type; the pattern then binds strings alone. */
const Cpu = z
  .custom<string | number>((value) => typeof value === 'string' || typeof value === 'number')
  .meta({ 'x-kubernetes-preserve-unknown-fields': true, pattern: '^[0-9]*[.]?[0-9]+m?$', minimum: 0 });

const amounts = { cpu: Cpu.optional(), memory: bytes().optional(), 'ephemeral-storage': bytes().optional() };

export const Resources = z.strictObject({
  requests: z.strictObject(amounts).optional(),
  limits: z.strictObject(amounts).optional(),
});
export type Resources = z.infer<typeof Resources>;

const NodeResources = Resources.meta(
  rules(
    [
      `!has(self.limits) || !has(self.limits.memory) || ${notSmaller('self.limits.memory', "'256Mi'")}`,
      'a node needs a limits.memory of at least 256Mi',
    ],
    [
      '!has(self.limits) || !has(self.limits.memory) || !has(self.requests) || !has(self.requests.memory) || ' +
        notSmaller('self.limits.memory', 'self.requests.memory'),
      'requests.memory must not exceed limits.memory',
    ],
  ),
);

const Storage = z
  .object({
    size: bytes([notSmaller('self', "'256Mi'"), 'a node needs a volume of at least 256Mi'])
      .default('1Gi')
      .describe("The size of each node's volume. It can grow if the storage class allows that."),
    storageClassName: z.string().max(253).optional().describe("Defaults to the cluster's default class."),
    whenDeleted: z
      .enum(['Retain', 'Delete'])
      .default('Retain')
      .describe('What happens to the volumes when the ensemble is deleted.'),
  })
  .meta(
    rules([
      'has(self.storageClassName) == has(oldSelf.storageClassName) && ' +
        '(!has(self.storageClassName) || self.storageClassName == oldSelf.storageClassName)',
      'storageClassName cannot change once the volumes exist: create a new ensemble instead',
    ]),
  );

/** Passed on as it is. The API server checks it as part of the StatefulSet. */
const Opaque = z.looseObject({}).meta({ 'x-kubernetes-preserve-unknown-fields': true });
const Strings = z.record(z.string(), z.string());
const RESERVED_LABELS = ['name', 'instance', 'managed-by'].map((key) => `app.kubernetes.io/${key}`);

const PodSettings = z.object({
  labels: Strings.meta(
    rules([
      [...RESERVED_LABELS, 'quorate.dev/ensemble'].map((label) => `!('${label}' in self)`).join(' && '),
      `remove ${RESERVED_LABELS.join(', ')} and quorate.dev/ensemble: the operator relies on these labels`,
    ]),
  ).optional(),
  annotations: Strings.optional(),
  nodeSelector: Strings.optional(),
  affinity: z
    .object({ nodeAffinity: Opaque.optional(), podAffinity: Opaque.optional(), podAntiAffinity: Opaque.optional() })
    .optional(),
  tolerations: z.array(Opaque).optional(),
  topologySpreadConstraints: z.array(Opaque).optional().describe('Replaces the default spread over hosts and zones.'),
  imagePullSecrets: z.array(z.object({ name: z.string() })).optional(),
  priorityClassName: z.string().optional(),
  securityContext: z
    .object({
      runAsUser: z.int32().min(1).optional(),
      runAsGroup: z.int32().min(0).optional(),
      fsGroup: z.int32().min(0).optional(),
    })
    .optional(),
});

export const Spec = z.object({
  replicas: z
    .int32()
    .meta(rules([`self in [${SIZES.join(', ')}]`, 'choose 1, 3, 5 or 7 nodes: an even number survives no more faults']))
    .default(3)
    .describe('The number of nodes: 1, 3, 5 or 7.'),
  image: z
    .string()
    .max(512)
    .meta(rules(["self.matches('^[!-~]+$')", "name an image without spaces, or leave this out to use the operator's"]))
    .optional()
    .describe("Pins the nodes' image. Without it they follow the operator's."),
  maxTtl: z
    .string()
    .max(24)
    .meta(
      rules([
        `self.matches('${DURATION}') && duration(self) >= duration('10s') && duration(self) <= duration('1h')`,
        'write a duration with its unit, from 10s to 1h, such as 60s or 5m',
      ]),
    )
    .default('60s')
    .describe('The longest ttl that a claim may ask for.'),
  logLevel: z.enum(LOG_LEVELS).default('info'),
  storage: Storage.prefault({}),
  resources: NodeResources.optional().describe("Each node's resources. Its heap is sized from the memory."),
  clients: z
    .object({
      plaintext: z.boolean().default(false).describe('Opens port 2181 to clients that have no certificate.'),
    })
    .prefault({}),
  pod: PodSettings.optional().describe("Settings for the nodes' pods."),
});
export type Spec = z.infer<typeof Spec>;

const Condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.number().optional(),
  lastTransitionTime: z.string().meta({ format: 'date-time' }),
});
export type Condition = z.infer<typeof Condition>;

export const Status = z
  .object({
    observedGeneration: z.int(),
    conditions: z.array(Condition).meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] }),
    replicas: z.int32().describe('The number of pods.'),
    readyReplicas: z.int32().describe('The number of nodes that are in a quorum and caught up.'),
    selector: z.string().describe("Selects the nodes' pods."),
    leader: z.string().describe("The leader's pod."),
    clusterId: z.string().describe('Set when the ensemble is founded. From then on, no node founds another.'),
    members: z
      .array(z.object({ name: z.string(), voter: z.boolean(), caughtUp: z.boolean() }))
      .describe('The membership, as the leader sees it.'),
    largestVolumeBytes: z.int().describe('The size that the largest volume has been granted.'),
    upgradingTo: z.string().describe("The operator's image, while it is this ensemble's turn to move to it."),
  })
  .partial();
export type Status = z.infer<typeof Status>;

export interface Ensemble {
  readonly metadata: V1ObjectMeta & { readonly name: string; readonly namespace: string; readonly uid: string };
  readonly spec: Spec;
  readonly status?: Status;
}
