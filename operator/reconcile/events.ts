import type { Log } from '../../runtime/environment.ts';
import { messageOf } from '../../runtime/errors.ts';
import { keyOf, MANAGER } from '../ensemble/names.ts';
import type { Ensemble } from '../ensemble/schema.ts';
import type { Api } from '../kubernetes/api.ts';
import { Kinds } from '../kubernetes/kinds.ts';
import { referenceTo } from '../manifests/metadata.ts';
import type { Verdict } from './status.ts';

/** Tells both the log and `kubectl describe`. An Event that can't be stored holds nothing up. */
export async function recordEvent(
  api: Api,
  log: Log,
  ensemble: Ensemble,
  type: 'Normal' | 'Warning',
  { reason, message }: Verdict,
): Promise<void> {
  const { name, namespace } = ensemble.metadata;
  log[type === 'Normal' ? 'info' : 'warn'](message, { ensemble: keyOf(ensemble.metadata), reason });
  const now = new Date().toISOString();
  const event = {
    metadata: { namespace, generateName: `${name}-` },
    involvedObject: { ...referenceTo(ensemble), namespace },
    source: { component: MANAGER },
    type,
    reason,
    message,
    count: 1,
    firstTimestamp: now,
    lastTimestamp: now,
  };
  await api.create(Kinds.event, event).catch((error: unknown) => {
    log.warn('cannot record an Event', { reason: messageOf(error) });
  });
}
