import { Coordinator } from '../../client/coordinator.ts';
import type { Address } from '../../protocol/address.ts';
import { ClaimWorkload, type Rules } from './workloads/claims.ts';
import { recordingWakeups } from './workloads/wakeups.ts';
import type { Machine, Network } from './world/network.ts';
import { Process } from './world/process.ts';
import type { World } from './world/world.ts';

const APPS = 2;
const TTLS_MS = [1000, 1000, 1000, 1800];

export interface PodOptions {
  readonly servers: readonly Address[];
  readonly contests: readonly Rules[];
  /** Tells the apps to finish. */
  readonly signal: AbortSignal;
}

/** The production sidecar, less its HTTP, and the apps that use it. */
export class Pod {
  readonly machine: Machine;
  process: Process | null = null;
  isDone = false;
  private coordinator: Coordinator | null = null;
  private apps: ClaimWorkload[] = [];
  private lives = 0;

  constructor(
    private readonly world: World,
    private readonly network: Network,
    readonly name: string,
    private readonly options: PodOptions,
  ) {
    this.machine = network.machine(name);
  }

  /** Whether one of its apps is relying on a lease. */
  get isHolding(): boolean {
    return this.coordinator?.claims.holding(({ spec }) => spec.kind !== 'groups').length !== 0;
  }

  start(): void {
    if (this.process) return;
    const { world, network, machine } = this;
    const { servers, contests, signal } = this.options;
    network.powerOn(machine);
    this.process = new Process(world, network, machine);
    const environment = { ...this.process.environment, dial: recordingWakeups(this.process.environment.dial, world) };
    const ended = (_kind: string, reason: string): void => world.count(`claim ended: ${reason}`);
    const coordinator = new Coordinator(environment, this.name, { servers, root: '' }, { ended });
    const life = this.lives++;
    this.coordinator = coordinator;
    this.apps = Array.from({ length: APPS }, (_, app) => {
      const options = { name: `${this.name}.${life}.${app}`, contests, ttlsMs: TTLS_MS, clockRate: machine.clockRate };
      return new ClaimWorkload(environment, world, coordinator, options);
    });
    void Promise.all(this.apps.map((app) => app.run(signal))).then(() => (this.isDone = true));
  }

  cling(ms: number): void {
    for (const app of this.apps) app.cling(ms);
  }

  stop(how: 'process' | 'power'): void {
    this.world.tell(this.name, `loses its ${how}`);
    for (const app of this.apps) app.vanished();
    this.process?.kill(how);
    this.process = null;
  }

  /** The sidecar alone is told to stop, while its apps go on relying on what it promised. */
  shutDown(): void {
    const { process, coordinator } = this;
    process?.enter(() => {
      void coordinator?.close().then(() => {
        if (this.process !== process) return;
        this.stop('process');
        this.start();
      });
    });
  }
}
