import type { Clock, Environment, Log, LogFields } from '../../../runtime/environment.ts';
import type { Machine, Network } from './network.ts';
import type { World } from './world.ts';

/** One life of a program. Once it has been killed, none of its code runs again. */
export class Process {
  readonly environment: Environment;
  isAlive = true;
  afterEvent: (() => void) | undefined;
  onLog: ((message: string) => void) | undefined;
  onThrow = (error: unknown): void => this.world.crashed(this.machine.name, error);
  private pauses = 0;
  private backlog: (() => void)[] = [];

  constructor(
    private readonly world: World,
    private readonly network: Network,
    readonly machine: Machine,
  ) {
    const dial: Environment['dial'] = (address, events) => network.dial(this, address, events);
    this.environment = { clock: this.makeClock(), random: world.dice.random, dial, log: this.makeLog() };
  }

  /** Runs the process's code now or, if it is paused, when it resumes. */
  enter(action: () => void): void {
    if (!this.isAlive) return;
    if (this.pauses > 0) return void this.backlog.push(action);
    this.world.scheduler.afterEvent = this.afterEvent;
    try {
      action();
    } catch (error) {
      this.onThrow(error);
    }
  }

  post(delayMs: number, action: () => void): void {
    this.world.scheduler.after(delayMs, () => this.enter(action));
  }

  /** Returns the way to resume it. Overdue timers and input then come in no particular order. */
  pause(): () => void {
    this.pauses++;
    return () => {
      if (--this.pauses > 0) return;
      for (const action of this.backlog.splice(0)) this.post(this.world.dice.between(0, 0.01), action);
    };
  }

  /** The kernel resets its connections, unless the power has gone too. */
  kill(how: 'process' | 'power'): void {
    this.isAlive = false;
    if (how === 'power') this.machine.isOn = false;
    this.network.abandon(this);
  }

  private makeClock(): Clock {
    const { machine, world } = this;
    const { scheduler, dice } = world;
    const startedAt = scheduler.now;
    const turnMs = dice.between(0.02, 0.3);
    return {
      now: () => (scheduler.now - startedAt) * machine.clockRate,
      wall: () => Math.floor(machine.wallOffsetMs + scheduler.now * machine.clockRate * machine.wallRate),
      after: (delayMs, action) => {
        let isDue = true;
        // Node's timers are whole milliseconds, and may fire up to one early.
        const realMs = Math.max(1, Math.floor(delayMs) + dice.between(-1, 1));
        this.post(realMs / machine.clockRate, () => isDue && action());
        return () => void (isDue = false);
      },
      soon: (action) => this.post(turnMs, action),
    };
  }

  private makeLog(): Log {
    const write = (message: string, fields?: LogFields): void => {
      this.world.tell(this.machine.name, message, fields);
      this.onLog?.(message);
    };
    return { debug: write, info: write, warn: write, error: write };
  }
}
