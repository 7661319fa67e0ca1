import { hostname } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import { Command } from 'commander';
import { parseEnsembleAddress } from '../../client/ensemble-address.ts';
import type { SidecarOptions } from '../../sidecar/main.ts';
import { addressFlag, allowInsecureFlag, flag, logLevelFlag, requireLoopback, tlsDirFlag } from '../flags.ts';

function parseOwner(text: string): string {
  const name = text.trim();
  if (name === '' || name.length > 253) throw new Error('a name takes 1 to 253 characters');
  return name;
}

export function sidecarCommand(): Command {
  return new Command('sidecar')
    .description('serve locks, elections, groups and configuration over HTTP on localhost')
    .addOption(flag('--name <name>', 'what others see as the owner of its claims', parseOwner, hostname()))
    .addOption(
      flag(
        '--ensemble <host:port,...[/root]>',
        "the nodes' client addresses",
        parseEnsembleAddress,
      ).makeOptionMandatory(),
    )
    .addOption(addressFlag('--listen', 'where to serve the API', '127.0.0.1:7400'))
    .addOption(addressFlag('--admin-listen', 'where to serve /metrics, /healthz and /readyz', '127.0.0.1:7401'))
    .addOption(tlsDirFlag())
    .addOption(allowInsecureFlag())
    .addOption(logLevelFlag())
    .action(async (options: SidecarOptions & { allowInsecure: boolean }) => {
      // The certificates are for the ensemble: the API itself is always plain HTTP.
      requireLoopback('--listen', options.listen, options.allowInsecure);
      // Under load V8 would let its young generation grow by tens of megabytes, in every pod.
      setFlagsFromString('--semi-space-growth-factor=1');
      const { startSidecar } = await import('../../sidecar/main.ts');
      await startSidecar(options);
    });
}
