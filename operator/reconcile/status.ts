import { selectorText } from '../ensemble/names.ts';
import type { Condition, Ensemble, Status } from '../ensemble/schema.ts';
import { leaderOf, nodesOf } from '../plan/quorum.ts';
import type { Observed, Step } from '../plan/state.ts';

export type Verdict = Pick<Condition, 'status' | 'reason' | 'message'>;

export function statusOf(ensemble: Ensemble, seen: Observed, progress: Verdict, now: number): Status {
  const { generation, name } = ensemble.metadata;
  const leader = leaderOf(seen);
  const condition = (type: string, verdict: Verdict): Condition => {
    const before = conditionOf(ensemble.status, type);
    const lastTransitionTime =
      before?.status === verdict.status
        ? before.lastTransitionTime
        : new Date(now).toISOString().replace(/\.\d+Z$/, 'Z');
    return { type, ...verdict, observedGeneration: generation, lastTransitionTime };
  };
  return {
    observedGeneration: generation,
    conditions: [condition('Ready', readiness(seen)), condition('Progressing', progress)],
    replicas: seen.pods.length,
    readyReplicas: nodesOf(seen).filter((node) => node.ready).length,
    selector: selectorText(name),
    ...(seen.volumes.length > 0 && {
      largestVolumeBytes: Math.floor(Math.max(...seen.volumes.map(({ bytes }) => bytes))),
    }),
    ...(seen.clusterId !== null && { clusterId: seen.clusterId }),
    ...(leader && {
      leader: leader.name,
      members: leader.members.map(({ name, voter, caughtUp }) => ({ name, voter, caughtUp: caughtUp === true })),
    }),
  };
}

export function conditionOf(status: Status | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

function readiness(seen: Observed): Verdict {
  const nodes = nodesOf(seen);
  if (nodes.some((node) => node.ready)) return { status: 'True', reason: 'QuorumServing', message: 'a quorum serves' };
  if (seen.pods.some((pod) => pod.ready && !pod.terminating && !pod.node)) {
    const message = 'a pod passes its readiness probe, but the operator gets no answer on its peer port';
    return { status: 'Unknown', reason: 'Unreachable', message };
  }
  return seen.clusterId === null
    ? { status: 'False', reason: 'Founding', message: 'the ensemble is founded once all its nodes run' }
    : { status: 'False', reason: 'NoQuorum', message: 'no quorum serves: claims can be neither won nor renewed' };
}

/** The `Progressing` condition for a step, whose message also serves as the step's Event. */
export function progressOf(step: Step): Verdict {
  const doing = (reason: string, message: string): Verdict => ({ status: 'True', reason, message });
  switch (step.kind) {
    case 'settled':
      return { status: 'False', reason: 'Settled', message: 'every node is up to date and healthy' };
    case 'wait':
      return doing(step.activity, `waiting: ${step.on}`);
    case 'scale':
    case 'refound':
      return doing('Resizing', `setting the number of pods to ${step.size}`);
    case 'addMember':
      return doing('Resizing', `adding ${step.member}, which votes once it has caught up`);
    case 'removeMember':
      return doing('Resizing', `removing ${step.member} from the membership`);
    case 'deleteVolume':
      return doing('Resizing', `deleting ${step.volume}, which no member uses`);
    case 'growVolume':
      return doing('Resizing', `enlarging ${step.volume}`);
    case 'handOver':
      return doing(step.activity, `asking ${step.leader} to hand over leadership`);
    case 'restart':
      return doing('Rolling', `restarting ${step.pod} with the current settings`);
  }
}
