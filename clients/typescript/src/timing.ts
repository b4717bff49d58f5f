import { setTimeout } from 'node:timers/promises';

const INITIAL_RETRY_MS = 500;

/** Adds up to 20% in either direction, so that clients that start together do not stay synchronised. */
export function addJitter(ms: number): number {
  return ms * (0.8 + 0.4 * Math.random());
}

/** Exponential backoff, capped at `maxMs` before jitter, and never below `retryAfterSeconds`. */
export function getBackoffMs(failureCount: number, maxMs: number, retryAfterSeconds = 0): number {
  const delayMs = Math.min(INITIAL_RETRY_MS * 2 ** (failureCount - 1), maxMs);
  return Math.max(addJitter(delayMs), retryAfterSeconds * 1000);
}

/** Resolves early, without an error, when `options.signal` aborts. */
export async function sleep(
  ms: number,
  options: { signal?: AbortSignal; ref?: boolean },
): Promise<void> {
  await setTimeout(ms, undefined, options).catch(() => undefined);
}

/** A signal that aborts when `parent` aborts or the timeout expires. Call `clear` after use. */
export class Deadline {
  private readonly controller = new AbortController();
  private timer?: NodeJS.Timeout;
  readonly signal: AbortSignal = this.controller.signal;
  private readonly abort = (): void => this.controller.abort(this.parent?.reason);

  constructor(private readonly parent?: AbortSignal) {
    if (parent?.aborted) this.abort();
    parent?.addEventListener('abort', this.abort);
  }

  /** Restarts the timer, with a timeout of `ms`. */
  set(ms: number): this {
    this.suspend();
    const expire = (): void =>
      this.controller.abort(new Error(`no response within ${ms / 1000} s`));
    this.timer = globalThis.setTimeout(expire, ms).unref();
    return this;
  }

  suspend(): void {
    clearTimeout(this.timer);
  }

  clear(): void {
    this.suspend();
    this.parent?.removeEventListener('abort', this.abort);
  }
}
