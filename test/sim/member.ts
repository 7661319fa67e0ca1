import { UsageError } from '../../runtime/errors.ts';
import type { NodeConfig } from '../../server/config.ts';
import { CoordinationNode } from '../../server/node.ts';
import type { Configuration } from '../../server/raft/configuration.ts';
import type { Replica } from '../../server/replica.ts';
import { DamageError } from '../../server/storage/disk.ts';
import { InjectedError, SimulatedDisk } from './world/disk.ts';
import type { Machine, Network } from './world/network.ts';
import { Process } from './world/process.ts';
import { CLIENT_PORT, PEER_PORT } from './world/socket.ts';
import type { World } from './world/world.ts';

const RESTART_MS = 300;

export interface MemberHost {
  configOf(member: Member): NodeConfig;
  /** Returns what to do after each of its events. */
  started(member: Member, replica: Replica): () => void;
}

/** A seat in the ensemble: a machine, its disk, and the production node that runs there when it is up. */
export class Member {
  readonly machine: Machine;
  disk: SimulatedDisk;
  process: Process | null = null;
  /** Whether a file has been damaged since the node last started. */
  isDamaged = false;
  /** The last that was seen, which stays known while the node is down. */
  configuration: Configuration | null = null;
  id: string | null = null;
  isRetired = false;
  onSnapshotInstalled: (() => void) | undefined;
  private node: CoordinationNode | null = null;

  constructor(
    private readonly world: World,
    private readonly network: Network,
    private readonly host: MemberHost,
    readonly name: string,
    private readonly syncMs: number,
  ) {
    this.machine = network.machine(name);
    this.disk = new SimulatedDisk(world, syncMs);
  }

  get replica(): Replica | null {
    return this.node?.replica ?? null;
  }

  start(): void {
    if (this.process || this.isRetired) return;
    const { world, network, machine } = this;
    network.powerOn(machine);
    const process = new Process(world, network, machine);
    const fail = (error: unknown): void => this.failed(process, error);
    const node = new CoordinationNode(this.host.configOf(this), process.environment, this.disk.mount(process), fail);
    this.process = process;
    this.node = node;
    process.onThrow = fail;
    process.onLog = (message) => {
      world.count(`node: ${message}`);
      if (message.startsWith('installed a snapshot')) this.onSnapshotInstalled?.();
    };
    machine.listeners.set(CLIENT_PORT, { process, accept: node.acceptClient });
    machine.listeners.set(PEER_PORT, { process, accept: node.acceptPeer });
    node.start().then((replica) => {
      this.isDamaged = false;
      this.id = replica.raft.id;
      process.afterEvent = this.host.started(this, replica);
    }, fail);
  }

  stop(how: 'process' | 'power'): void {
    this.world.tell(this.name, `loses its ${how}`);
    this.process?.kill(how);
    this.process = this.node = null;
    if (how === 'power') this.disk.losePower();
    else this.disk.loseProcess();
  }

  /** As on SIGTERM. */
  shutDown(): void {
    const { process, node } = this;
    process?.enter(() => void node?.retire().then(() => this.exit(process)));
  }

  wipe(): void {
    this.stop('power');
    this.disk = new SimulatedDisk(this.world, this.syncMs);
    this.configuration = null;
  }

  private failed(process: Process, error: unknown): void {
    const cannotHeal = this.isDamaged && error instanceof UsageError && error.cause instanceof DamageError;
    if (cannotHeal) this.world.count('path: stopped for want of a leader to heal from');
    else if (!(error instanceof InjectedError)) this.world.crashed(this.name, error);
    this.exit(process);
  }

  private exit(process: Process): void {
    if (this.process !== process) return;
    this.stop('process');
    this.world.scheduler.after(RESTART_MS, () => this.start());
  }
}
