// A machine for one real process: its own network namespace on a bridge, and its own small disk.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { Program, QUORATE } from '../support/process.ts';
import { until } from '../support/wait.ts';

const BRIDGE = 'faults0';
const SUBNET = '10.77.0';
const DISK_SIZE = '96m';
export const PORTS = { client: 2181, peer: 2888, api: 7400, admin: 7401 };

const run = (command: string) => {
  const [program, ...args] = command.split(' ');
  return execFileSync(program!, args, { encoding: 'utf8' });
};

export function buildBridge() {
  if (run('ip -oneline address show scope global') !== '') throw new Error('run this through isolate.sh');
  run(`ip link add ${BRIDGE} up type bridge`);
  run(`ip address add ${SUBNET}.1/24 dev ${BRIDGE}`);
}

export class Host {
  private static count = 1;
  readonly address = `${SUBNET}.${++Host.count}`;
  readonly disk: string;
  args: string[] = [];
  program!: Program;

  constructor(readonly name: string) {
    run(`ip netns add ${name}`);
    run(`ip link add to-${name} up master ${BRIDGE} type veth peer name eth0 netns ${name}`);
    run(`ip -netns ${name} address add ${this.address}/24 dev eth0`);
    run(`ip -netns ${name} link set eth0 up`);
    this.disk = `/run/disks/${name}`;
    mkdirSync(this.disk, { recursive: true });
    run(`mount -t tmpfs -o size=${DISK_SIZE} tmpfs ${this.disk}`);
  }

  get adminUrl() {
    return `http://${this.address}:${PORTS.admin}`;
  }

  get residentBytes() {
    return 1024 * Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${this.program.child.pid}/status`, 'utf8'))![1]);
  }

  at(port: keyof typeof PORTS) {
    return `${this.address}:${PORTS[port]}`;
  }

  start() {
    const common = ['--name', this.name, '--admin-listen', this.at('admin'), '--allow-insecure'];
    this.program = new Program('ip', ['netns', 'exec', this.name, process.execPath, QUORATE, ...this.args, ...common]);
  }

  async ready() {
    const passes = async () => (await fetch(`${this.adminUrl}/readyz`, { signal: AbortSignal.timeout(1000) })).ok;
    await until(`${this.name} is ready`, passes, { timeoutMs: 60_000, everyMs: 100 }).catch((cause) => {
      throw new Error(`${this.name} did not recover:\n${this.program.output.slice(-3000)}`, { cause });
    });
  }

  /** Drops every packet that comes from these hosts. */
  ignore(others: readonly Host[]) {
    const rules = others.map(({ address }) => `ip saddr ${address} drop;`).join(' ');
    const table = `table ip faults { chain input { type filter hook input priority 0; ${rules} }; }`;
    run(`ip netns exec ${this.name} nft ${`flush ruleset; ${others.length > 0 ? table : ''}`.trim()}`);
  }
}
