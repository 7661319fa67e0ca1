// A node splits its work only at sizes that no simulated run reaches. Some seeds shrink them, so that those paths run.

export const SMALL_SIZES = [
  { file: 'server/applier.ts', name: 'BUDGET', small: 2 },
  { file: 'server/leader/leader.ts', name: 'ENTRY_BYTES', small: 100 },
  { file: 'server/leader/leader.ts', name: 'WORTH_A_ROUND_BYTES', small: 0 },
  { file: 'server/leader/leader.ts', name: 'MAX_BACKLOG_BYTES', small: 8000 },
  { file: 'server/raft/raft.ts', name: 'SAVE_BYTES', small: 2000 },
  { file: 'server/raft/replication.ts', name: 'MESSAGE_BYTES', small: 800 },
  { file: 'server/raft/replication.ts', name: 'WINDOW_BYTES', small: 8000 },
  { file: 'server/state/command-batches.ts', name: 'BATCH_BYTES', small: 100 },
  { file: 'server/state/image.ts', name: 'BLOCK_BYTES', small: 600 },
  { file: 'server/state/image.ts', name: 'STEPS_PER_SLICE', small: 4 },
];

const switches: ((isSmall: boolean) => void)[] = [];

/** The compiled copy of the source calls this for each of those constants. */
export function offerSize(small: number, read: () => number, write: (value: number) => void): void {
  let usual: number | undefined;
  switches.push((isSmall) => {
    usual ??= read();
    write(isSmall ? small : usual);
  });
}

export function useSmallSizes(isSmall: boolean): void {
  for (const set of switches) set(isSmall);
}
