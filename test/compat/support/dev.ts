import { reservePort } from '../../support/process.ts';

async function reserveRun(length: number): Promise<string> {
  const first = await reservePort();
  for (let offset = 1; offset < length; offset++)
    if ((await reservePort()) !== first + offset) return reserveRun(length);
  return String(first);
}

/** For a `quorate dev` on ports that no other test has. */
export async function devArguments(dataDir: string) {
  return [
    ...['dev', '--data-dir', dataDir, '--listen', `127.0.0.1:${await reservePort()}`],
    ...['--client-port', await reserveRun(3), '--peer-port', await reserveRun(3), '--admin-port', await reserveRun(5)],
  ];
}
