import type { Clock } from './clock.js';

/** A task that repeats until it is cancelled, and never overlaps itself. */
export abstract class ScheduledTask {
  /** A `Clock.now()` timestamp. */
  dueAt = 0;
  isActive = true;
  /** Undefined during a run. */
  private timer?: NodeJS.Timeout;
  private currentRun?: Promise<void>;
  private isRunRequested = false;

  constructor(protected readonly clock: Clock) {}

  /** Returns the delay until the next run, in milliseconds. Must not reject. */
  protected abstract run(): Promise<number>;

  scheduleRun(delayMs: number): void {
    this.dueAt = this.clock.now() + delayMs;
    this.timer = this.clock.setTimeout(() => void (this.currentRun = this.runOnce()), delayMs);
  }

  /** Starts the next run immediately, or as soon as the current run ends. */
  runNow(): void {
    this.isRunRequested = true;
    if (!this.timer) return;
    this.clock.clearTimeout(this.timer);
    this.scheduleRun(0);
  }

  /** Returns the run in progress, if any. */
  cancel(): Promise<void> | undefined {
    this.isActive = false;
    this.clock.clearTimeout(this.timer);
    this.timer = undefined;
    return this.currentRun;
  }

  private async runOnce(): Promise<void> {
    this.timer = undefined;
    this.isRunRequested = false;
    const delayMs = await this.run();
    this.currentRun = undefined;
    if (this.isActive) this.scheduleRun(this.isRunRequested ? 0 : delayMs);
  }
}
