import type { Replica } from '../replica.ts';

/** The ZooKeeper release whose protocol this is. Tools parse it. */
const ZOOKEEPER_VERSION = '3.9.0';
const NOT_SERVING = 'This ZooKeeper instance is not currently serving requests\n';
const OTHER_WORDS = 'conf cons crst dirs dump envi gtmk hash isro mntr srst stat stmk wchc wchp wchs'.split(' ');

/** Null if ZooKeeper has no such word. */
export function answerWord(word: string, replica: Replica): string | null {
  if (word === 'ruok') return 'imok';
  if (word === 'srvr') return replica.isServing ? describeServer(replica) : NOT_SERVING;
  return OTHER_WORDS.includes(word) ? `${word} is not executed because it is not in the whitelist.\n` : null;
}

function describeServer({ clients, raft, applier }: Replica): string {
  const { stats } = clients.front;
  const queued = [...clients.connections].reduce((sum, { pipeline }) => sum + (pipeline?.length ?? 0), 0);
  const averageMs = stats.writeMs / Math.max(1, stats.requests);
  return [
    `Zookeeper version: ${ZOOKEEPER_VERSION}-quorate, built on 1970-01-01 00:00 UTC`,
    `Latency min/avg/max: 0/${averageMs.toFixed(4)}/${Math.round(stats.longestWriteMs)}`,
    `Received: ${stats.requests + stats.pings}`,
    `Sent: ${stats.sent}`,
    `Connections: ${clients.connections.size}`,
    `Outstanding: ${queued}`,
    `Zxid: 0x${applier.state.zxid.toString(16)}`,
    `Mode: ${raft.leadership ? 'leader' : raft.isVoter ? 'follower' : 'observer'}`,
    // ZooKeeper counts the root twice.
    `Node count: ${applier.state.tree.size + 1}`,
    '',
  ].join('\n');
}
