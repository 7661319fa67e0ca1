interface Event {
  readonly at: number;
  readonly order: number;
  readonly action: () => void;
}

/** Simulated time, in milliseconds. It jumps from one event to the next. */
export class Scheduler {
  now = 0;
  eventsRun = 0;
  /** Called once, when the current event and the promises that it settled have run their course. */
  afterEvent: (() => void) | undefined;
  private readonly heap: Event[] = [];
  private eventsMade = 0;

  after(delayMs: number, action: () => void): void {
    const { heap } = this;
    const event = { at: this.now + delayMs, order: this.eventsMade++, action };
    let slot = heap.length;
    for (let parent; slot > 0 && isEarlier(event, heap[(parent = (slot - 1) >> 1)]!); slot = parent) {
      heap[slot] = heap[parent]!;
    }
    heap[slot] = event;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  async until(condition: () => boolean): Promise<void> {
    while (!condition()) await this.sleep(50);
  }

  run(isOver: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const step = (): void => {
        this.afterEvent?.();
        this.afterEvent = undefined;
        if (isOver() || this.heap.length === 0) return resolve();
        const { at, action } = this.takeEarliest();
        this.now = at;
        this.eventsRun++;
        action();
        void settled.then(stepWhenQuiet);
      };
      // A tick that a promise callback queues runs once no such callback is left, and costs no turn of the event loop.
      const stepWhenQuiet = (): void => process.nextTick(step);
      const settled = Promise.resolve();
      void settled.then(stepWhenQuiet);
    });
  }

  private takeEarliest(): Event {
    const { heap } = this;
    const earliest = heap[0]!;
    const last = heap.pop()!;
    if (last === earliest) return earliest;
    let slot = 0;
    for (let child = 1; child < heap.length; slot = child, child = 2 * child + 1) {
      if (child + 1 < heap.length && isEarlier(heap[child + 1]!, heap[child]!)) child++;
      if (isEarlier(last, heap[child]!)) break;
      heap[slot] = heap[child]!;
    }
    heap[slot] = last;
    return earliest;
  }
}

function isEarlier(a: Event, b: Event): boolean {
  return a.at < b.at || (a.at === b.at && a.order < b.order);
}
