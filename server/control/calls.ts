import { z } from 'zod';
import { formatAddress, parseAddress } from '../../protocol/address.ts';
import { type ControlRefusal, type ControlReply, ControlRequest } from '../../protocol/control.ts';
import { messageOf } from '../../runtime/errors.ts';
import { BackupSender } from '../backup/sender.ts';
import { hasLiveQuorum, MAX_MEMBERS } from '../leader/membership.ts';
import type { ControlAnswer } from '../peers/link.ts';
import type { Configuration } from '../raft/configuration.ts';
import type { Leadership } from '../raft/leadership.ts';
import type { Replica } from '../replica.ts';
import { CommandType } from '../state/commands.ts';
import { statusOf } from './status.ts';

type Refusal = Extract<ControlReply, { ok: false }>;

export function answerControl(requestJson: string, replica: Replica): ControlAnswer {
  let request: ControlRequest;
  try {
    request = ControlRequest.parse(JSON.parse(requestJson));
    if (request.call === 'addMember') request.address = formatAddress(parseAddress(request.address));
  } catch (error) {
    return refuse('bad-request', error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error));
  }
  if (request.call === 'backup') {
    const { withoutQuorum } = request;
    return (call) => void new BackupSender(replica, replica.environment.clock, call).send(withoutQuorum);
  }
  const refusal = perform(request, replica);
  replica.schedule();
  return refusal ?? { ok: true, status: statusOf(replica) };
}

function perform(request: Exclude<ControlRequest, { call: 'backup' }>, replica: Replica): Refusal | null {
  if (request.call === 'status') return null;
  const { leadership, log } = replica.raft;
  if (!leadership || !log.configuration) {
    return refuse('not-leader', `ask the leader, which is ${statusOf(replica).leader ?? 'not yet elected'}`);
  }
  switch (request.call) {
    case 'transferLeadership':
      return handOver(leadership);
    case 'setTenants': {
      const tenants = [...new Set(request.tenants)].sort();
      const isProposed = replica.currentLeader()?.decree([{ type: CommandType.setTenants, tenants }]);
      return isProposed ? null : refuse('busy', 'the leader is handing over: try again');
    }
    case 'addMember':
      return addMember(leadership, log.configuration, request.name, request.address);
    case 'removeMember':
      if (request.name !== replica.config.name) return removeMember(leadership, log.configuration, request.name);
      return handOver(leadership) ?? refuse('not-leader', 'handing over: ask the next leader to remove this one');
  }
}

function handOver(leadership: Leadership): Refusal | null {
  return leadership.handOver() ? null : refuse('would-lose-quorum', 'no other voter is caught up');
}

function addMember(leadership: Leadership, current: Configuration, name: string, address: string): Refusal | null {
  const clash = current.members.find((member) => member.name === name || member.address === address);
  if (clash?.name === name && clash.address === address) return null;
  if (clash) return refuse('bad-request', `${clash.name} is already a member at ${clash.address}`);
  if (current.members.length >= MAX_MEMBERS) return refuse('bad-request', `${MAX_MEMBERS} members is the most`);
  return change(leadership, { ...current, members: [...current.members, { name, address, id: null, voter: false }] });
}

function removeMember(leadership: Leadership, current: Configuration, name: string): Refusal | null {
  const members = current.members.filter((member) => member.name !== name);
  return members.length === current.members.length ? null : change(leadership, { ...current, members });
}

function change(leadership: Leadership, configuration: Configuration): Refusal | null {
  if (!leadership.acceptsConfiguration) return refuse('busy', 'another change is under way: try again');
  if (!hasLiveQuorum(configuration, leadership)) return refuse('would-lose-quorum', 'too few voters would be left up');
  leadership.proposeConfiguration(configuration);
  return null;
}

function refuse(code: ControlRefusal, detail: string): Refusal {
  return { ok: false, code, detail };
}
