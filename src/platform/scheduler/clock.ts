import { Injectable } from '@nestjs/common';

/** The monotonic time and the timers of all scheduled work. */
@Injectable()
export class Clock {
  /** In milliseconds. */
  now(): number {
    return performance.now();
  }

  setTimeout(callback: () => void, delayMs: number): NodeJS.Timeout {
    return setTimeout(callback, delayMs);
  }

  clearTimeout(timer: NodeJS.Timeout | undefined): void {
    clearTimeout(timer);
  }
}
