import { once } from 'node:events';
import { getErrorMessage } from './errors.js';
import { Deadline, sleep } from './timing.js';

const MAX_MESSAGE_LENGTH = 300;

/**
 * Passes if it returns nothing or a truthy value. Any other value, an exception or a timeout is a
 * failure. `signal` aborts at the timeout and at withdrawal.
 */
export type HealthCheck = (signal: AbortSignal) => unknown;

/** Runs `check` in the background, so that a slow check does not delay a renewal. */
export class HealthMonitor {
  private pendingUpdate?: Promise<void>;
  private failure?: string;

  constructor(
    private readonly check: HealthCheck,
    private readonly timeoutMs: number,
    private readonly stopSignal: AbortSignal,
  ) {
    if (typeof check !== 'function')
      throw new TypeError(`healthCheck must be a function, but its type is ${typeof check}.`);
  }

  /** Returns why the check fails. After `maxWaitMs`, returns the previous result. */
  async getFailure(maxWaitMs?: number): Promise<string | undefined> {
    this.pendingUpdate ??= this.runCheck().then((failure) => {
      this.failure = failure;
      this.pendingUpdate = undefined;
    });
    if (maxWaitMs === undefined) await this.pendingUpdate;
    else await Promise.race([this.pendingUpdate, sleep(maxWaitMs, { ref: false })]);
    return this.failure;
  }

  private async runCheck(): Promise<string | undefined> {
    const deadline = new Deadline(this.stopSignal).set(this.timeoutMs);
    const { signal } = deadline;
    let failure: string | undefined;
    try {
      const result = await Promise.race([once(signal, 'abort'), this.check(signal)]);
      if (!(result ?? true)) failure = 'it returned a false value';
    } catch (error) {
      failure = toPrintable(getErrorMessage(error) || error);
    } finally {
      deadline.clear();
    }
    return signal.aborted ? `no result within ${this.timeoutMs / 1000} s` : failure;
  }
}

/** The registry rejects an oversized body or an unpaired surrogate, and so the renewal. */
function toPrintable(message: unknown): string {
  return String(message).slice(0, MAX_MESSAGE_LENGTH).replaceAll(/\p{C}/gu, ' ').replace(/\.$/, '');
}
