// Turns a history's requests into ZooKeeper calls, and their answers into a history's replies.
import { ErrorCode, CreateMode, OpCode } from '../../../protocol/zookeeper/codes.ts';
import * as zookeeper from '../../../protocol/zookeeper/operations.ts';
import type { Change, Reply, Request } from '../../checkers/history.ts';

export type Exchange = zookeeper.Operation<Partial<Reply>>;

/** The paths that setWatches takes. */
export type WatchedPaths = Readonly<Record<'data' | 'absent' | 'children', Set<string>>>;

const nothing = (): Partial<Reply> => ({});
const fromStat = ({ version, mzxid }: zookeeper.Stat): Partial<Reply> => ({ version, changedZxid: mzxid });

export function exchangeFor(request: Request, watched: WatchedPaths, seenZxid: number): Exchange {
  switch (request.op) {
    case 'get':
      return recording(zookeeper.getData(request.path, request.watch), ({ data, stat }) => ({
        value: data?.toString(),
        ...fromStat(stat),
      }));
    case 'exists':
      return recording(zookeeper.exists(request.path, request.watch), fromStat);
    case 'list':
      return recording(zookeeper.getChildren(request.path, request.watch), ({ names, stat }) => ({
        names,
        changedZxid: stat.pzxid,
      }));
    case 'multi':
      return recording(zookeeper.multi(request.changes.map(changeExchange)), (outcome) => ({
        error: outcome.ok ? ErrorCode.ok : outcome.error,
      }));
    case 'sync':
      return recording(zookeeper.sync('/'), nothing);
    case 'close':
      return recording(zookeeper.closeSession, nothing);
    case 'rewatch':
      return {
        opCode: OpCode.setWatches,
        write(writer) {
          writer.long(seenZxid);
          const { data, absent, children } = watched;
          for (const paths of request.moreFollow ? [data, [], []] : [[], absent, children]) {
            writer.list([...paths], (_, path) => writer.string(path));
          }
        },
        read: nothing,
      };
    default:
      return changeExchange(request);
  }
}

function changeExchange(change: Change): Exchange {
  switch (change.op) {
    case 'create': {
      const mode = CreateMode[change.mode ?? 'persistent'];
      return recording(zookeeper.create(change.path, Buffer.from(change.value), mode), ({ stat }) => fromStat(stat));
    }
    case 'set':
      return recording(zookeeper.setData(change.path, Buffer.from(change.value), change.version), fromStat);
    case 'delete':
      return recording(zookeeper.remove(change.path, change.version), nothing);
    case 'check':
      return recording(zookeeper.check(change.path, change.version), nothing);
  }
}

function recording<Result>(operation: zookeeper.Operation<Result>, keep: (result: Result) => Partial<Reply>): Exchange {
  return { opCode: operation.opCode, write: operation.write, read: (body, zxid) => keep(operation.read(body, zxid)) };
}
