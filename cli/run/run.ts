import { type ChildProcess, fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeSync } from 'node:fs';
import type { Form, Target } from '../sidecar-client.ts';
import { killedBy, lost, type Outcome } from './exit-codes.ts';
import type { FromGuard, ToGuard } from './guard-messages.ts';
import { type Lease, now } from './lease.ts';
import { FORWARDED_SIGNALS, stopGroup } from './process-group.ts';
import { type Held, RemoteClaim } from './remote-claim.ts';

export interface RunOptions {
  readonly url: string;
  readonly target: Target;
  readonly waitMs: number;
  /** Options that the sidecar reads and judges. */
  readonly form: Form;
  readonly command: readonly string[];
}

/** Runs the command while holding the claim, and resolves to the exit code. */
export async function run({ url, target, waitMs, form, command }: RunOptions): Promise<number> {
  const claim = new RemoteClaim({ ...target, url, id: `run-${randomUUID()}` });
  const interrupted = new Promise<Outcome>((resolve) => {
    for (const signal of FORWARDED_SIGNALS) process.on(signal, () => resolve(killedBy(signal)));
  });
  // Started first, so that none of the lease goes on waiting for it.
  const guard = fork(new URL('guard.js', import.meta.url), { detached: true, stdio: 'inherit', execArgv: [] });
  await once(guard, 'message');

  const held = await Promise.race([interrupted, claim.acquire(form, waitMs, (why) => say(`waiting: ${why}`))]);
  const { code, message } = 'lease' in held ? await runGuarded(guard, claim, held, command) : held;
  guard.kill('SIGKILL');
  await claim.release();
  if (message !== undefined) say(message);
  return code;
}

/** Renews for the guard, and stands in for it if it dies or freezes. */
async function runGuarded(
  guard: ChildProcess,
  claim: RemoteClaim,
  { token, lease }: Held,
  command: readonly string[],
): Promise<Outcome> {
  // A guard that can't be reached has ended, which is handled below.
  const tell = (message: ToGuard): void => void guard.send(message, () => null);
  const env: NodeJS.ProcessEnv = { ...process.env, QUORATE_URL: claim.address.url, QUORATE_CLAIM: claim.address.id };
  if (token !== undefined) env.QUORATE_TOKEN = String(token);
  tell({ type: 'start', command, env, claim: claim.address, lease });
  for (const signal of FORWARDED_SIGNALS) process.on(signal, () => tell({ type: 'signal', signal }));

  let group: number | undefined;
  const finished = new Promise<Outcome>((resolve) => {
    guard.on('message', (message: FromGuard) => {
      if (message.type === 'started') ({ group } = message);
      if (message.type === 'finished') resolve(message.outcome);
    });
  });
  let reason = 'unconfirmed';
  const unguarded = new Promise<null>((resolve) => {
    // After a pause of this process, the guard's report may be waiting to be read.
    const giveUp = (): void => void setImmediate(resolve, null);
    let overdue = setTimeout(giveUp, lease.killAt - now());
    const onRenewed = (renewed: Lease): void => {
      tell({ type: 'renewed', lease: renewed });
      clearTimeout(overdue);
      overdue = setTimeout(giveUp, renewed.killAt - now());
    };
    void claim.keepRenewing(lease, onRenewed).then((why) => tell({ type: 'lost', reason: (reason = why) }));
    if (!guard.connected) giveUp();
    guard.once('disconnect', giveUp);
  });

  const outcome = await Promise.race([finished, unguarded]);
  if (outcome) return outcome;
  if (group !== undefined) await stopGroup(group, now());
  return lost(reason);
}

/** Not by `process.stderr`, which would make a pipe non-blocking for the command too. */
function say(message: string): void {
  try {
    writeSync(2, `quorate run: ${message}\n`);
  } catch {
    // A closed standard error must not change the exit code.
  }
}
