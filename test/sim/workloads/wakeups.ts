import { FrameSplitter } from '../../../protocol/frames.ts';
import { Xid } from '../../../protocol/zookeeper/codes.ts';
import { readReplyHeader, readWatchEvent } from '../../../protocol/zookeeper/operations.ts';
import type { Dial } from '../../../runtime/environment.ts';
import type { Contest, Recorder } from '../../checkers/history.ts';

/** Records the watch events that reach a contender's sockets. It must not revoke or follow, which sets watches too. */
export function recordingWakeups(dial: Dial, { history }: Recorder): Dial {
  return (address, events) => {
    const frames = new FrameSplitter(Infinity);
    let isGreeted = false;
    return dial(address, {
      ...events,
      data(chunk) {
        frames.push(chunk);
        for (let frame; (frame = frames.next()); isGreeted = true) {
          const { xid, zxid } = readReplyHeader(frame);
          if (!isGreeted || xid !== Xid.event) continue;
          const { path } = readWatchEvent(frame, zxid);
          const [, kind, name] = path.split('/') as [string, Contest['kind'], string];
          history.wakeups.push({ kind, name, path, zxid });
        }
        events.data(chunk);
      },
    });
  };
}
