import { setTimeout as sleep } from 'node:timers/promises';
import { type Answer, callSidecar, type Form, pathOf, type Target } from '../sidecar-client.ts';
import { ExitCode, type Outcome } from './exit-codes.ts';
import { extend, type Lease, now, renewEveryMs, terminateAt } from './lease.ts';

const LONGEST_WAIT_MS = 24 * 3_600_000;
/** Beyond its wait, the sidecar may spend this long on reaching the ensemble and confirming a claim. */
const ANSWER_MS = 15_000;
const RELEASE_MS = 3000;
const RETRY_MS = 500;

export interface ClaimAddress extends Target {
  readonly url: string;
  readonly id: string;
}

export interface Held {
  readonly token: number | undefined;
  readonly lease: Lease;
}

/** A claim that lives by renewals. A streamed one would end with a killed runner, before its command had stopped. */
export class RemoteClaim {
  constructor(readonly address: ClaimAddress) {}

  /** The first try does not wait, so that a wrong URL fails at once, and `onWaiting` can say who is ahead. */
  async acquire(form: Form, waitMs: number, onWaiting: (why: string) => void): Promise<Held | Outcome> {
    const { url, id } = this.address;
    const giveUpAt = now() + waitMs;
    for (let first = true; ; first = false) {
      const wait = first ? 0 : Math.ceil(Math.min(Math.max(giveUpAt - now(), 0), LONGEST_WAIT_MS));
      const fields = { ...form, id, wait: `${wait}ms` };
      let answer = await callSidecar(url, 'POST', pathOf(this.address), wait + ANSWER_MS, fields);
      if (answer.status === 201 && answer.body.leader !== false) {
        // The grant came at some unknown point of the wait, so the first lease is a renewal's.
        const sentAt = now();
        answer = await this.call('PUT', ANSWER_MS);
        const lease = extend(null, sentAt, answer.body.validForMs ?? 0);
        if (now() < terminateAt(lease)) return { token: answer.body.token, lease };
      }
      const { retry, ...refusal } = refusalOf(answer);
      if (!retry || (first && answer.status === 0) || now() >= giveUpAt) return refusal;
      if (first) onWaiting(refusal.message);
      if (refusal.code !== ExitCode.busy) await sleep(RETRY_MS);
    }
  }

  /** Resolves only when the sidecar says that the claim is lost, and to why. */
  async keepRenewing(first: Lease, onRenewed: (lease: Lease) => void): Promise<string> {
    let lease = first;
    let pauseMs = renewEveryMs(lease);
    for (;;) {
      await sleep(pauseMs);
      const sentAt = now();
      const { status, body } = await this.call('PUT', lease.spanMs);
      if (status === 410) return body.reason ?? 'unknown';
      if (status === 200) onRenewed((lease = extend(lease, sentAt, body.validForMs ?? 0)));
      pauseMs = status === 200 ? Math.max(0, sentAt + renewEveryMs(lease) - now()) : renewEveryMs(lease) / 4;
    }
  }

  /** If this fails, the claim ends with its ttl. */
  async release(): Promise<void> {
    await this.call('DELETE', RELEASE_MS);
  }

  private call(method: string, timeoutMs: number): Promise<Answer> {
    return callSidecar(this.address.url, method, `${pathOf(this.address)}/${this.address.id}`, timeoutMs);
  }
}

function refusalOf({ status, body }: Answer): { code: number; message: string; retry: boolean } {
  if (status === 201) return { code: ExitCode.busy, message: 'another candidate leads', retry: true };
  const message = body.detail ?? 'the lease ran out before it could be used';
  // The rest of that detail is advice for those who don't wait.
  if (body.code === 'busy') return { code: ExitCode.busy, message: message.replace(/: try again.*/, ''), retry: true };
  if ([400, 409, 413].includes(status)) return { code: ExitCode.usage, message, retry: false };
  return { code: ExitCode.unavailable, message, retry: [0, 200, 410, 429, 503].includes(status) };
}
