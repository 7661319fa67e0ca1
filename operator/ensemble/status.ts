import { z } from 'zod';

const Condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.number().optional(),
  lastTransitionTime: z.string().meta({ format: 'date-time' }),
});
export type Condition = z.infer<typeof Condition>;

const Replacement = z.object({
  request: z.string(),
  phase: z.enum(['Waiting', 'Replacing', 'Done', 'Refused']),
  message: z.string(),
});
export type Replacement = z.infer<typeof Replacement>;

const Recovery = z.object({
  request: z.string(),
  phase: z.enum(['Saving', 'Clearing', 'Restoring', 'Done', 'Refused']),
  message: z.string(),
  oldClusterId: z.string().optional(),
});
export type Recovery = z.infer<typeof Recovery>;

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
      .array(z.object({ name: z.string(), voter: z.boolean(), caughtUp: z.boolean(), disk: z.string().optional() }))
      .describe('The membership, as the leader sees it.'),
    largestVolumeBytes: z.int().describe('The size that the largest volume has been granted.'),
    lastBackupTime: z.string().describe('When a scheduled backup last succeeded.'),
    replacement: Replacement.describe('The answer to the annotation quorate.dev/replace-node.'),
    recoveryCode: z.string().describe('While there is no quorum: the value that quorate.dev/recover needs.'),
    recovery: Recovery.describe('The answer to the annotation quorate.dev/recover.'),
    upgradingTo: z.string().describe("The operator's image, while it is this ensemble's turn to move to it."),
  })
  .partial();
export type Status = z.infer<typeof Status>;
