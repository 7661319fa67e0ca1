import { isDeepStrictEqual } from 'node:util';
import type { Settings } from '../limits.ts';
import { CommandType, type LeaderCommand } from '../state/commands.ts';
import type { Machine } from '../state/machine.ts';
import { isDueForSweep } from '../tree/sweeping.ts';

const SWEEP_EVERY_MS = 1000;
const MAX_SWEPT_AT_ONCE = 20_000;
const AUDIT_EVERY_MS = 5000;

/** What a leader proposes of its own accord, besides expiries. */
export class Chores {
  private configured = false;
  private lastSweep = { at: -Infinity, zxid: 0 };
  private lastAudit = { at: -Infinity, zxid: 0 };

  constructor(
    private readonly machine: Machine,
    private readonly settings: Settings,
  ) {}

  take(now: number, wallTime: number): LeaderCommand[] {
    return [...this.configure(), ...this.audit(now), ...this.sweep(now, wallTime)];
  }

  private configure(): LeaderCommand[] {
    if (this.configured) return [];
    this.configured = true;
    const { settings } = this;
    return isDeepStrictEqual(settings, this.machine.state.settings) ? [] : [{ type: CommandType.configure, settings }];
  }

  /** Each audit has every node compare its last checkpoint with the leader's, and take a new one. */
  private audit(now: number): LeaderCommand[] {
    const { checkpoint, state } = this.machine;
    if (now - this.lastAudit.at < AUDIT_EVERY_MS || this.lastAudit.zxid === state.zxid) return [];
    this.lastAudit = { at: now, zxid: checkpoint.zxid };
    return [{ type: CommandType.audit, previous: checkpoint }];
  }

  private sweep(now: number, wallTime: number): LeaderCommand[] {
    if (now - this.lastSweep.at < SWEEP_EVERY_MS) return [];
    const { tree, zxid } = this.machine.state;
    const idleSinceZxid = this.lastSweep.zxid;
    this.lastSweep = { at: now, zxid };
    const commands: LeaderCommand[] = [];
    for (const znode of tree.sweepable) {
      if (!isDueForSweep(znode, wallTime, idleSinceZxid)) continue;
      if (commands.push({ type: CommandType.sweep, path: znode.path, idleSinceZxid }) === MAX_SWEPT_AT_ONCE) break;
    }
    return commands;
  }
}
