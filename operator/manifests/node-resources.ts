import { shortfallOf } from '../../protocol/zookeeper/node-memory.ts';
import { bytesOf } from '../ensemble/quantity.ts';
import { NODE_DEFAULTS, type Resources, type Spec } from '../ensemble/schema.ts';

/**
 * The heap's share of the memory. The rest is for Node itself, and for stored values and buffers, which live outside
 * the heap.
 */
const HEAP_SHARE = 0.5;
/** Node 24 would size the young generation by the machine, up to four times this, and a node's limits would follow. */
const LARGEST_SEMI_SPACE_MiB = 16;
/** V8's limit counts the young generation as this many semi-spaces. */
const SEMI_SPACES = 3;

/** Fills in only what the user said nothing about, so a default never clashes with their request or limit. */
export function nodeResources({ resources: { requests = {}, limits = {} } = {} }: Spec): Resources {
  const cpu = (requests.cpu ?? limits.cpu) === undefined && { cpu: NODE_DEFAULTS.cpu };
  const memory = (requests.memory ?? limits.memory) === undefined && { memory: NODE_DEFAULTS.memory };
  return { requests: { ...requests, ...cpu, ...memory }, limits: { ...limits, ...memory } };
}

export function heapSetting(resources: Resources): { NODE_OPTIONS: string } {
  const { heapMiB, semiSpaceMiB } = heapOf(resources);
  return { NODE_OPTIONS: `--max-old-space-size=${heapMiB} --max-semi-space-size=${semiSpaceMiB}` };
}

/** Null unless a node with this spec would refuse to start, for limits that its memory cannot hold. */
export function whyTooLittleMemory(spec: Spec): string | null {
  const resources = nodeResources(spec);
  const { heapMiB, semiSpaceMiB } = heapOf(resources);
  const limit = resources.limits?.memory;
  const memory = {
    heapBytes: (heapMiB + SEMI_SPACES * semiSpaceMiB) * 2 ** 20,
    containerBytes: limit === undefined ? Infinity : bytesOf(limit),
  };
  const { maxRequestSize: size, maxConnectionWatches } = spec.zookeeper ?? {};
  const maxRequestSize = size === undefined ? undefined : bytesOf(size);
  const shortfall = shortfallOf(memory, { maxRequestSize, maxConnectionWatches });
  if (!shortfall) return null;
  const fields = shortfall.limits.map((field) => `spec.zookeeper.${field}`).join(' and ');
  // The heap gets whole MiB, so an odd amount would still fall short.
  const neededMiB = Math.ceil(shortfall.neededMiB * HEAP_SHARE) / HEAP_SHARE;
  const advice = 'raise spec.resources.limits.memory, or choose less';
  return `with this ${fields}, a node needs ${neededMiB}Mi of memory, and has ${shortfall.presentMiB}Mi: ${advice}`;
}

function heapOf({ requests, limits }: Resources): { heapMiB: number; semiSpaceMiB: number } {
  const unlimited = Math.max(bytesOf(requests?.memory ?? '0'), bytesOf(NODE_DEFAULTS.memory));
  const bytes = limits?.memory === undefined ? unlimited : bytesOf(limits.memory);
  const heapMiB = Math.floor((bytes * HEAP_SHARE) / 2 ** 20);
  const semiSpaceMiB = Math.min(LARGEST_SEMI_SPACE_MiB, Math.ceil(heapMiB / 16));
  return { heapMiB, semiSpaceMiB };
}
