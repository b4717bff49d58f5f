import { setImmediate as nextTurn } from 'node:timers/promises';

const TIME_SLICE_MS = 5;

let lastQueuedYield: Promise<void> = Promise.resolve();

/** Resumes one long loop per event loop iteration, so 10 loops delay a request no more than one. */
function enqueueYield(): Promise<void> {
  return (lastQueuedYield = lastQueuedYield.then(() => nextTurn()));
}

/** Cooperative scheduling: `if (timeSlice.isExpired) await timeSlice.yieldToEventLoop()`. */
export class TimeSlice {
  private deadline = performance.now() + TIME_SLICE_MS;

  constructor(private readonly yieldControl: () => Promise<void> = enqueueYield) {}

  /** Bypasses the yield queue, so that change propagation does not wait behind readers. */
  static createHighPriority(): TimeSlice {
    return new TimeSlice(nextTurn);
  }

  get isExpired(): boolean {
    return performance.now() > this.deadline;
  }

  async yieldToEventLoop(): Promise<void> {
    await this.yieldControl();
    this.deadline = performance.now() + TIME_SLICE_MS;
  }
}

/**
 * Yields to the event loop when `timeSlice` expires. Items added to a Set or Map meanwhile are also
 * visited.
 */
export async function forEachYielding<T>(
  items: Iterable<T>,
  callback: (item: T) => void,
  timeSlice = new TimeSlice(),
): Promise<void> {
  for (const item of items) {
    callback(item);
    if (timeSlice.isExpired) await timeSlice.yieldToEventLoop();
  }
}
