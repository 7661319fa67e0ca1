import type { Outcome } from './exit-codes.ts';
import type { Lease } from './lease.ts';
import type { ClaimAddress } from './remote-claim.ts';

export interface Start {
  readonly type: 'start';
  readonly command: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  readonly claim: ClaimAddress;
  readonly lease: Lease;
}

export type ToGuard =
  | Start
  | { readonly type: 'renewed'; readonly lease: Lease }
  | { readonly type: 'signal'; readonly signal: NodeJS.Signals }
  | { readonly type: 'lost'; readonly reason: string };

export type FromGuard =
  | { readonly type: 'ready' }
  | { readonly type: 'started'; readonly group: number }
  | { readonly type: 'finished'; readonly outcome: Outcome };
