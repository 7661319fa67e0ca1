import { afterAll } from '@jest/globals';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describeRunner } from '../cli/run/behaviours.ts';
import { useSidecars } from '../sidecar/fixture.ts';

const world = useSidecars();
const wrapper = (name: string) => fileURLToPath(new URL(`../../wrappers/${name}`, import.meta.url));

// Without it, the shell wrapper would quietly use BusyBox twice.
execFileSync('curl', ['--version']);

// All that an image such as Alpine has on its path.
const applets = mkdtempSync(join(tmpdir(), 'quorate-busybox-'));
execFileSync('/bin/busybox', ['--install', '-s', applets]);
execFileSync('ln', ['-sf', '/bin/busybox', applets]);
afterAll(() => rmSync(applets, { recursive: true }));

describeRunner({ title: 'Python', command: ['/usr/bin/python3', '-I', wrapper('quorate-run.py')] }, world);
describeRunner({ title: 'dash with curl', command: ['/bin/dash', wrapper('quorate-run.sh')] }, world);
describeRunner(
  { title: 'BusyBox', command: [join(applets, 'sh'), wrapper('quorate-run.sh')], env: { PATH: applets } },
  world,
);
