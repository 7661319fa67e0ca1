import type { Clock, Log } from '../../runtime/environment.ts';
import { messageOf } from '../../runtime/errors.ts';
import type { Named } from '../ensemble/names.ts';
import { type Api, isConflict } from './api.ts';
import { Kinds } from './kinds.ts';

const LEASE_SECONDS = 15;
/** Shorter than the lease, so that a step begun in time ends before a rival takes over. */
const ACT_FOR_MS = 10_000;
const ROUND_MS = 2500;

export interface ElectionOptions {
  readonly lease: Named;
  readonly identity: string;
  readonly onElected: () => void;
}

/** Picks the one replica that reconciles, through a Lease. It compares no clocks: each replica times what it sees. */
export class Election {
  private leadsUntil = -Infinity;
  private lastChange = { version: '', at: 0 };
  private resigned = false;
  private round = Promise.resolve();

  constructor(
    private readonly api: Pick<Api, 'get' | 'create' | 'replace'>,
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly options: ElectionOptions,
  ) {}

  get leading(): boolean {
    return !this.resigned && this.clock.now() < this.leadsUntil;
  }

  start(): void {
    if (this.resigned) return;
    this.round = this.contend()
      .catch((error: unknown) => {
        if (!isConflict(error)) this.log.warn('cannot reach the Lease', { reason: messageOf(error) });
      })
      .then(() => void this.clock.after(ROUND_MS, () => this.start()));
  }

  /** Frees the Lease, so that another replica needn't wait for it to run out. */
  async resign(): Promise<void> {
    this.resigned = true;
    await this.round;
    const lease = await this.api.get(Kinds.lease, this.options.lease);
    if (lease?.spec?.holderIdentity === this.options.identity)
      await this.api.replace(Kinds.lease, { ...lease, spec: {} });
  }

  private async contend(): Promise<void> {
    const { identity, onElected } = this.options;
    const lease = await this.api.get(Kinds.lease, this.options.lease);
    const now = this.clock.now();
    const version = lease?.metadata?.resourceVersion ?? '';
    if (version !== this.lastChange.version) this.lastChange = { version, at: now };

    const holder = lease?.spec?.holderIdentity;
    if (holder && holder !== identity) {
      this.leadsUntil = -Infinity;
      if (now - this.lastChange.at < LEASE_SECONDS * 1000) return;
    }
    const renewTime = new Date(this.clock.wall()).toISOString().replace('Z', '000Z');
    const acquireTime = holder === identity ? lease?.spec?.acquireTime : renewTime;
    const spec = { holderIdentity: identity, leaseDurationSeconds: LEASE_SECONDS, acquireTime, renewTime };
    if (lease) await this.api.replace(Kinds.lease, { ...lease, spec });
    else await this.api.create(Kinds.lease, { metadata: this.options.lease, spec });

    const wasLeading = this.leading;
    this.leadsUntil = now + ACT_FOR_MS;
    if (wasLeading) return;
    this.log.info('this replica now reconciles', { identity });
    onElected();
  }
}
