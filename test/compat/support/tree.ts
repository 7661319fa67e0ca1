import { readAcl } from '../../../protocol/zookeeper/acl.ts';
import { OpCode } from '../../../protocol/zookeeper/codes.ts';
import { getChildren, getData, type Stat } from '../../../protocol/zookeeper/operations.ts';
import { until } from '../../support/wait.ts';
import { WireSession } from '../../support/wire-session.ts';
import { SUPER_CREDENTIAL } from './oracle.ts';

export interface Listed {
  data: string | null;
  acl: unknown;
  stat: Stat;
}

export async function superSession(port: number) {
  const session = await until('a session opens', () => WireSession.open(port, { timeoutMs: 60_000 }));
  await session.authenticate('digest', SUPER_CREDENTIAL);
  return session;
}

/** Every znode as a client sees it, but for ephemerals: each is left out, and its parent shows it as deleted. */
export async function listTree(session: WireSession) {
  const tree = new Map<string, Listed>();
  let ephemerals = 0;
  const visit = async (path: string): Promise<boolean> => {
    const [{ data, stat }, { names }, acl] = await Promise.all([
      session.call(getData(path)),
      session.call(getChildren(path)),
      session.call({ opCode: OpCode.getAcl, write: (writer) => writer.string(path), read: readAcl }),
    ]);
    if (stat.ephemeralOwner !== 0n) return false;
    const kept = await Promise.all(names.map((name) => visit(`${path === '/' ? '' : path}/${name}`)));
    const gone = kept.filter((isKept) => !isKept).length;
    ephemerals += gone;
    const without = { ...stat, numChildren: stat.numChildren - gone, cversion: stat.cversion + gone };
    tree.set(path, { data: data?.toString('latin1') ?? null, acl, stat: without });
    return true;
  };
  await visit('/');
  return { tree: Object.fromEntries(tree), ephemerals };
}
