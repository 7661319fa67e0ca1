import { metric } from '../support/process.ts';
import type { Host } from './host.ts';

const MiB = 2 ** 20;
/** What the garbage collector's moods may account for. */
const ALLOWED_GROWTH_MiB = 25;

/** Follows the resident memory of one process that lives through the faults, less the tree that the workload grows. */
export class MemoryWatch {
  private readonly samples: number[] = [];

  constructor(
    private readonly host: Host,
    private readonly hasTree: boolean,
  ) {}

  async sample() {
    const treeBytes = this.hasTree ? await metric(this.host.adminUrl, 'quorate_node_tree_bytes') : 0;
    this.samples.push((this.host.residentBytes - treeBytes) / MiB);
  }

  /** The median of each quarter. The first is warm-up, so growth is from the second to the last. */
  report() {
    const size = this.samples.length / 4;
    const quarters = [0, 1, 2, 3].map((quarter) => {
      const sorted = this.samples
        .slice(Math.floor(quarter * size), Math.ceil((quarter + 1) * size))
        .sort((a, b) => a - b);
      return Math.round(sorted[sorted.length >> 1]!);
    });
    return { name: this.host.name, quarters, isFlat: quarters[3]! - quarters[1]! <= ALLOWED_GROWTH_MiB };
  }
}
