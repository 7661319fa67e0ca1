import type { Random } from '../../runtime/environment.ts';
import type { Greeting } from '../peers/messages.ts';
import type { MemberAddress, SelfDescription } from '../peers/peers.ts';
import type { Configuration, Member } from '../raft/configuration.ts';

/**
 * The configuration to found an ensemble with, or null if this node should not found one now. The ensemble starts at
 * the highest rules that all its founding members run.
 *
 * Only the first node in `bootstrap` ever founds, and only while every other one greets it as blank, which means that
 * it knows of no ensemble. The danger is that the founder loses its disk and founds a second ensemble beside the first.
 * It cannot: a node that has received an entry or a snapshot of the first does not greet as blank, and a node that has
 * greeted the new process has closed its links to the old one, so nothing of the first can still reach it.
 */
export function foundingConfiguration(
  self: SelfDescription,
  bootstrap: readonly MemberAddress[],
  greetingAt: (member: MemberAddress) => Greeting | null,
  random: Random,
): Configuration | null {
  if (bootstrap[0]?.name !== self.name) return null;
  const members: Member[] = [];
  let rulesVersion = self.maxRulesVersion;
  for (const { name, address } of bootstrap) {
    const node = name === self.name ? self : greetingAt({ name, address });
    if (!node?.blank || (node.restoring && !self.restoring)) return null;
    members.push({ name, address, id: node.memberId, voter: true });
    rulesVersion = Math.min(rulesVersion, node.maxRulesVersion);
  }
  return { clusterId: random.bytes(8).toString('hex'), members, rulesVersion };
}
