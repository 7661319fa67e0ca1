import { beforeAll, describe, test } from '@jest/globals';

/** Steps that build on each other. Each is a test, and a failure ends the story. */
export class Story {
  readonly steps: { title: string; body: () => Promise<unknown> }[] = [];

  constructor(readonly name: string) {}

  readonly step = (title: string, body: () => Promise<unknown>) => {
    this.steps.push({ title, body });
  };
}

/**
 * Runs the lanes side by side, and the stories of a lane one after another. `test.concurrent` could not keep a story's
 * steps in order.
 */
export function inLanes(title: string, ...lanes: Story[][]) {
  describe(title, () => {
    let begin: () => void;
    const begun = new Promise<void>((resolve) => (begin = resolve));
    beforeAll(() => begin());
    for (const lane of lanes) lane.reduce(declare, begun);
  });
}

/** Resolves when the story has ended, well or not. */
function declare(turn: Promise<unknown>, { name, steps }: Story): Promise<unknown> {
  let failure: Promise<Error | null> = turn.then(() => null);
  for (const { title, body } of steps) {
    const outcome = failure.then((earlier) =>
      earlier ? new Error('an earlier step of this story failed') : attempt(`${name}: ${title}`, body),
    );
    failure = outcome;
    test(`${name}: ${title}`, async () => {
      const error = await outcome;
      if (error) throw error;
    });
  }
  return failure;
}

/** Jest is silent until the whole file is done, which takes minutes. */
async function attempt(title: string, body: () => Promise<unknown>) {
  const start = performance.now();
  const error = await body().then(
    () => null,
    (error: Error) => error,
  );
  const seconds = ((performance.now() - start) / 1000).toFixed(0).padStart(3);
  const reason = error ? `\n${error.message}\n${error.cause ?? ''}` : '';
  process.stderr.write(`${error ? 'FAILED' : 'ok'} ${seconds} s  ${title}${reason}\n`);
  return error;
}
