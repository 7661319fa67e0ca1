// Raw ZooKeeper traffic for the checkers. It needs only an `Environment`, simulated or real.
import { ANY_VERSION } from '../../../protocol/zookeeper/codes.ts';
import type { Environment } from '../../../runtime/environment.ts';
import { isRead } from '../../checkers/calls.ts';
import {
  type Change,
  EPHEMERALS,
  LEDGER,
  type Recorder,
  REGISTERS,
  type Reply,
  type Request,
} from '../../checkers/history.ts';
import { Dice } from '../dice.ts';
import { type ClientOptions, RecordingClient, type Server } from './recording-client.ts';
import { sleep } from './sleep.ts';

const KEYS = ['a', 'b', 'c'];
const MAX_PIPELINED = 5;
const MAX_EPHEMERALS = 4;
const RETRY_MS = 100;
const READS = { read: 5, synced: 3, census: 1 };
const ALL = { ...READS, change: 5, multi: 2, entry: 3, ephemeral: 1 };

export interface ZnodeOptions extends ClientOptions {
  servers(): readonly Server[];
  /** The same for all clients. About one for every two clients keeps both contention high and the search small. */
  readonly folders: number;
  /** The mean wait between two bursts of requests. */
  readonly thinkMs: number;
}

/** One client that pipelines reads, writes and watches, and now and then moves, closes or neglects its session. */
export class ZnodeWorkload {
  private readonly client: RecordingClient;
  private readonly dice: Dice;
  private readonly folders: string[];
  private readonly versions = new Map<string, number>();
  private ephemerals = { session: 0, count: 0 };
  /** A write would make it wait for the leader, and so hide a stale node. */
  private onlyReads = false;
  private serial = 0;

  constructor(
    private readonly environment: Environment,
    recorder: Recorder,
    private readonly options: ZnodeOptions,
  ) {
    this.client = new RecordingClient(environment, recorder, options);
    this.dice = new Dice(environment.random);
    this.folders = Array.from({ length: options.folders }, (_, index) => `${REGISTERS}/${index}`);
  }

  /** Works until the signal, then gets one more write through and leaves its session to expire. */
  async run(signal: AbortSignal): Promise<void> {
    const { client, dice, options } = this;
    const { clock } = this.environment;
    await this.insist(() => this.setUp());
    while (!signal.aborted) {
      await this.connected();
      const burst = Promise.all(this.burst().map((request) => this.send(request)));
      switch (dice.weighted({ wait: 160, hurry: 40, move: 6, close: 2, neglect: 1 })) {
        case 'hurry':
          if (!(await Promise.race([burst, sleep(clock, dice.between(50, 400))]))) client.leave();
          break;
        case 'move':
          await sleep(clock, dice.between(0, 5));
          client.leave();
          break;
        case 'close':
          await client.send({ op: 'close' });
          break;
        case 'neglect':
          client.leave();
          await sleep(clock, options.timeoutMs * dice.between(0.7, 1.3));
      }
      await burst;
      await sleep(clock, dice.between(0, 2 * options.thinkMs));
    }
    await this.insist(() => [this.entry()]);
    client.leave();
  }

  /** Reads everything back, and resolves once no ephemeral is left. Call it after every client's `run` has resolved. */
  async audit(): Promise<void> {
    await this.insist(() => [{ op: 'close' }]);
    const registers = this.folders.flatMap((folder) => KEYS.map((key) => `${folder}/${key}`));
    await this.insist(() => [
      { op: 'sync' },
      { op: 'list', path: LEDGER },
      ...registers.map((path): Request => ({ op: 'get', path })),
    ]);
    while ((await this.insist(() => [{ op: 'list', path: EPHEMERALS }]))?.names?.length !== 0) {
      await sleep(this.environment.clock, RETRY_MS);
    }
    await this.insist(() => [{ op: 'close' }]);
  }

  private async connected(): Promise<void> {
    const { client, dice } = this;
    while (client.sessionId === null && !(await client.connect(dice.pick(this.options.servers())))) {
      await sleep(this.environment.clock, dice.between(0, RETRY_MS));
    }
  }

  /** Tries until all are answered, and resolves to the last answer. */
  private async insist(requests: () => Request[]): Promise<Reply | undefined> {
    for (;;) {
      await this.connected();
      const replies = await Promise.all(requests().map((request) => this.client.send(request)));
      if (replies.every((reply) => reply !== null)) return replies.at(-1);
    }
  }

  private async send(request: Request): Promise<void> {
    const reply = await this.client.send(request);
    if (isRead(request) && reply?.version !== undefined) this.versions.set(request.path, reply.version);
  }

  private setUp(): Request[] {
    return [REGISTERS, LEDGER, EPHEMERALS, ...this.folders].map((path) => ({ op: 'create', path, value: '' }));
  }

  private burst(): Request[] {
    if (this.dice.chance(this.onlyReads ? 0.15 : 0.06)) this.onlyReads = !this.onlyReads;
    return Array.from({ length: 1 + this.dice.below(MAX_PIPELINED) }, () => this.next()).flat();
  }

  private next(): Request[] {
    const { dice } = this;
    const folder = dice.pick(this.folders);
    switch (dice.weighted<keyof typeof ALL>(this.onlyReads ? READS : ALL)) {
      case 'change':
        return [this.change(folder, ['create', 'set', 'set', 'set', 'delete'])];
      case 'multi': {
        const changes = Array.from({ length: 2 + dice.below(2) }, () =>
          this.change(folder, ['create', 'set', 'set', 'set', 'set', 'delete', 'check']),
        );
        return [{ op: 'multi', changes }];
      }
      case 'entry':
        return [this.entry()];
      case 'read':
        return [this.read(folder)];
      case 'synced':
        return [{ op: 'sync' }, this.read(folder)];
      case 'ephemeral':
        return this.ephemeral();
      case 'census':
        return [{ op: 'list', path: EPHEMERALS, watch: dice.chance(0.5) }];
    }
  }

  private change(folder: string, kinds: Change['op'][]): Change {
    const { dice } = this;
    const op = dice.pick(kinds);
    const path = `${folder}/${dice.pick(KEYS)}`;
    if (op === 'create') return { op, path, value: this.unique() };
    const version = dice.chance(0.3) ? (this.versions.get(path) ?? 0) : ANY_VERSION;
    return op === 'set' ? { op, path, value: this.unique(), version } : { op, path, version };
  }

  private read(folder: string): Request {
    const op = this.dice.pick(['get', 'get', 'exists', 'list'] as const);
    return { op, path: op === 'list' ? folder : `${folder}/${this.dice.pick(KEYS)}`, watch: this.dice.chance(0.5) };
  }

  private entry(): Request {
    return { op: 'create', path: `${LEDGER}/${this.unique()}-`, value: '', mode: 'sequential' };
  }

  private ephemeral(): Request[] {
    const session = this.client.sessionId ?? 0;
    if (this.ephemerals.session !== session) this.ephemerals = { session, count: 0 };
    if (this.ephemerals.count++ >= MAX_EPHEMERALS) return [];
    return [{ op: 'create', path: `${EPHEMERALS}/${this.unique()}`, value: '', mode: 'ephemeral' }];
  }

  private unique(): string {
    return `${this.options.name}.${this.serial++}`;
  }
}
