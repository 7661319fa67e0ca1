import { expect, test } from '@jest/globals';
import { useSidecars } from '../../sidecar/fixture.ts';
import { QUORATE, quorate } from '../../support/process.ts';
import { describeRunner } from './behaviours.ts';

const world = useSidecars();

describeRunner({ title: 'quorate run', command: [process.execPath, QUORATE, 'run'] }, world);

test('quorate revoke frees only the claim that it is told to', async () => {
  const holder = await world.a.stream('POST', '/v1/locks/stuck/job?ttl=2s');
  const { token } = (await holder.seen('held')).data;
  const revoke = async (...flags: string[]) => {
    const program = quorate(['revoke', ...flags], { env: { QUORATE_URL: world.b.url, QUORATE_LOCK: 'stuck/job' } });
    return [await program.exited, program.output];
  };
  const refusals = await Promise.all([
    revoke(),
    revoke('--lock', 'stuck/job', '--token', ''),
    revoke('--lock', 'stuck/job', '--owner', 'b'),
  ]);
  expect(refusals).toEqual([/exactly one/, /empty/, /no matching claim/].map((why) => [1, expect.stringMatching(why)]));
  expect(holder.latest!.event).toBe('held');

  const done = await revoke('--lock', 'stuck/job', '--token', String(token));
  expect(done).toEqual([0, expect.stringMatching(`revoked "a", since .*, token ${token}`)]);
  expect((await holder.seen('lost')).data.reason).toBe('revoked');
  expect((await world.b.get('/v1/locks/stuck/job')).holders).toEqual([]);
});
