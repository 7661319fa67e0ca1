// What the decision sees and what it can answer. Nothing in this folder does I/O or reads a clock.
import type { NodeStatus } from '../../protocol/control.ts';

export interface Wanted {
  readonly replicas: number;
  readonly volumeBytes: number;
  /** False while another ensemble is moving to the operator's new image. */
  readonly mayUpgrade: boolean;
  /** Sorted. */
  readonly tenants: readonly string[];
  /** The request to give a node a new disk, as `POD/DISK`. */
  readonly replace: string | null;
}

export interface PodState {
  readonly name: string;
  readonly ordinal: number;
  readonly uid: string;
  readonly terminating: boolean;
  /** The kubelet's word, on the node's process and on its readiness probe. */
  readonly running: boolean;
  readonly ready: boolean;
  /** Made from an earlier pod template. */
  readonly outdated: boolean;
  /** Outdated because the operator's own image changed. */
  readonly needsUpgrade: boolean;
  /** Why it doesn't run or answer, if known. */
  readonly problem: string | null;
  /** The node's own word, or null if it didn't answer. */
  readonly node: NodeStatus | null;
}

export interface VolumeState {
  readonly name: string;
  readonly ordinal: number;
  readonly uid: string;
  readonly terminating: boolean;
  readonly bound: boolean;
  readonly bytes: number;
  /** Set once it has served a member of that cluster. */
  readonly clusterId: string | null;
}

export interface Observed {
  /** The ensemble's name. Pods and members are called `NAME-ORDINAL`. */
  readonly name: string;
  /** Null until the ensemble is known to be founded. */
  readonly clusterId: string | null;
  /** The StatefulSet's replicas, or null if there is none. */
  readonly size: number | null;
  /** False until the StatefulSet's controller has caught up with its template: `outdated` means nothing till then. */
  readonly revisionKnown: boolean;
  readonly pods: readonly PodState[];
  readonly volumes: readonly VolumeState[];
}

export type Activity =
  'Founding' | 'Resizing' | 'Rolling' | 'Healing' | 'WaitingForQuorum' | 'Restoring' | 'Recovering';

export type Step =
  { readonly kind: 'settled' } | { readonly kind: 'wait'; readonly activity: Activity; readonly on: string } | Action;

export type Action =
  | { readonly kind: 'scale'; readonly size: number }
  /** Before the founding: as `scale`, but the founder must also restart, to read its new list of peers. */
  | { readonly kind: 'refound'; readonly size: number }
  | { readonly kind: 'addMember'; readonly member: string; readonly leader: string }
  | { readonly kind: 'removeMember'; readonly member: string; readonly leader: string }
  | { readonly kind: 'handOver'; readonly leader: string; readonly activity: Activity }
  | { readonly kind: 'restart'; readonly pod: string; readonly uid: string }
  | { readonly kind: 'deleteVolume'; readonly volume: string; readonly uid: string }
  | { readonly kind: 'setTenants'; readonly tenants: readonly string[]; readonly leader: string }
  /** On request, while the member still has it. */
  | { readonly kind: 'discardVolume'; readonly volume: string; readonly uid: string }
  /** Deletes a pod without waiting for its machine to confirm. */
  | { readonly kind: 'abandonPod'; readonly pod: string; readonly uid: string }
  | { readonly kind: 'growVolume'; readonly volume: string };

export const wait = (activity: Activity, on: string): Step => ({ kind: 'wait', activity, on });
