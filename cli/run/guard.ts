// The command's parent: a process in a session of its own, which stops the command if the runner dies or freezes.
import { spawn } from 'node:child_process';
import { ExitCode, killedBy, lost, type Outcome } from './exit-codes.ts';
import type { FromGuard, Start, ToGuard } from './guard-messages.ts';
import { graceMs, now, terminateAt } from './lease.ts';
import { FORWARDED_SIGNALS, signalGroup, stopGroup } from './process-group.ts';
import { RemoteClaim } from './remote-claim.ts';

/** Resolves to whether the runner was there to hear it. */
function tell(message: FromGuard): Promise<boolean> {
  return new Promise((resolve) => process.send?.(message, (error: Error | null) => resolve(error === null)));
}

/** Resolves once nothing is left of the command's process group. */
async function supervise({ command: [file = '', ...args], env, lease: firstLease }: Start): Promise<Outcome> {
  let lease = firstLease;
  if (now() >= terminateAt(lease)) return lost('unconfirmed');
  const child = spawn(file, args, { env, stdio: 'inherit', detached: true });
  const group = child.pid;
  if (group === undefined) throw await new Promise<Error>((resolve) => child.once('error', resolve));
  void tell({ type: 'started', group });

  const outcome = await new Promise<Outcome>((resolve) => {
    const expire = (): void => resolve(lost('unconfirmed'));
    let expiry = setTimeout(expire, terminateAt(lease) - now());
    child.once('exit', (code, signal) => {
      if (now() >= terminateAt(lease)) expire();
      else resolve(signal ? killedBy(signal) : { code: code ?? 0 });
    });
    process.once('disconnect', expire).on('message', (message: ToGuard) => {
      if (message.type === 'signal') signalGroup(group, message.signal);
      if (message.type === 'lost') resolve(lost(message.reason));
      if (message.type !== 'renewed') return;
      ({ lease } = message);
      clearTimeout(expiry);
      expiry = setTimeout(expire, terminateAt(lease) - now());
    });
  });
  await stopGroup(group, Math.min(now() + graceMs(lease), lease.killAt));
  return outcome;
}

async function guard(start: Start): Promise<void> {
  const outcome = await supervise(start).catch((error: unknown) => {
    const { code = 'an unknown error' } = error as NodeJS.ErrnoException;
    const name = JSON.stringify(start.command[0]);
    if (code === 'ENOENT') return { code: ExitCode.notFound, message: `cannot run ${name}: not found` };
    return { code: ExitCode.cannotExecute, message: `cannot run ${name}: ${code}` };
  });
  if (!(await tell({ type: 'finished', outcome }))) await new RemoteClaim(start.claim).release();
  process.exit();
}

// A service manager may signal every process at once. The command should then get its time to finish.
for (const signal of FORWARDED_SIGNALS) process.on(signal, () => null);
process.once('message', (start: Start) => void guard(start));
void tell({ type: 'ready' });
