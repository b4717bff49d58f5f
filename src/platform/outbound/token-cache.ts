import pTimeout from 'p-timeout';
import { getErrorMessage } from '../../common/problem.js';
import type { AccessToken } from './token-endpoint.js';

const RENEWAL_LIFETIME_FRACTION = 0.5;
/** Leaves time for the request that carries the token, and for clock skew at the agent. */
const USABLE_LIFETIME_FRACTION = 0.9;
const INITIAL_BACKOFF_MS = 1000;
const MAX_FAILURE_BACKOFF_MS = 30_000;
const MAX_REJECTION_BACKOFF_MS = 10 * 60_000;

/** Either a token, or the reason why there is none. */
export type TokenResult = { token: string } | { failure: string };

/**
 * The access token of one credential. Concurrent callers share one token request, and a token is
 * renewed in the background, so callers wait only if there is no usable token.
 */
export class TokenCache {
  private current?: { token: string; renewAt: number; usableUntil: number };
  private pendingRenewal?: Promise<void>;
  private failure?: string;
  private readonly failureBackoff = new Backoff(MAX_FAILURE_BACKOFF_MS);
  /** An agent that rejects every token must not cause a token request for each probe. */
  private readonly rejectionBackoff = new Backoff(MAX_REJECTION_BACKOFF_MS);

  /** `onFailureChange` receives each new error message, and undefined on recovery. */
  constructor(
    private readonly requestToken: () => Promise<AccessToken>,
    private readonly onFailureChange: (failure: string | undefined) => void,
    private readonly getTime: () => number = () => performance.now(),
  ) {}

  async getToken(timeoutMs: number): Promise<TokenResult> {
    const isDue = this.getTime() >= (this.current?.renewAt ?? -Infinity);
    const hasStartedRenewal = isDue && this.startRenewal();
    // After a failure, only the caller that starts the retry waits for it: it may also time out.
    const shouldWait = hasStartedRenewal || this.failure === undefined;
    if (shouldWait && !this.getUsableToken()) await this.waitForRenewal(timeoutMs);
    const token = this.getUsableToken();
    if (token) return { token };
    return { failure: this.failure ?? `the token endpoint did not respond within ${timeoutMs} ms` };
  }

  /** Call if an agent answers `rejectedToken` with 401. Returns another token, if there is one. */
  async replaceToken(rejectedToken: string, timeoutMs: number): Promise<string | undefined> {
    const isCurrent = this.current?.token === rejectedToken;
    if (isCurrent && this.rejectionBackoff.hasElapsed(this.getTime()) && this.startRenewal())
      this.rejectionBackoff.extend(this.getTime());
    if (isCurrent && this.failure === undefined) await this.waitForRenewal(timeoutMs);
    const token = this.getUsableToken();
    return token === rejectedToken ? undefined : token;
  }

  private getUsableToken(): string | undefined {
    const { current } = this;
    return current && this.getTime() < current.usableUntil ? current.token : undefined;
  }

  /** Returns false if a renewal is in progress, or the backoff after a failure has not elapsed. */
  private startRenewal(): boolean {
    if (this.pendingRenewal || !this.failureBackoff.hasElapsed(this.getTime())) return false;
    this.pendingRenewal = this.renewToken().finally(() => (this.pendingRenewal = undefined));
    return true;
  }

  private async waitForRenewal(timeoutMs: number): Promise<void> {
    if (this.pendingRenewal)
      await pTimeout(this.pendingRenewal, { milliseconds: timeoutMs, message: false });
  }

  private async renewToken(): Promise<void> {
    const previousFailure = this.failure;
    try {
      const { value, lifetimeMs } = await this.requestToken();
      const receivedAt = this.getTime();
      this.current = {
        token: value,
        renewAt: receivedAt + lifetimeMs * RENEWAL_LIFETIME_FRACTION,
        usableUntil: receivedAt + lifetimeMs * USABLE_LIFETIME_FRACTION,
      };
      this.failure = undefined;
      this.failureBackoff.reset();
    } catch (error) {
      this.failure = getErrorMessage(error);
      this.failureBackoff.extend(this.getTime());
    }
    if (this.failure !== previousFailure) this.onFailureChange(this.failure);
  }
}

/** Exponential backoff. It restarts at `INITIAL_BACKOFF_MS` after `maxDelayMs` without use. */
class Backoff {
  private delayMs = 0;
  private endsAt = -Infinity;

  constructor(private readonly maxDelayMs: number) {}

  hasElapsed(now: number): boolean {
    return now >= this.endsAt;
  }

  extend(now: number): void {
    const isIdle = now - this.endsAt > this.maxDelayMs;
    this.delayMs = isIdle ? INITIAL_BACKOFF_MS : Math.min(2 * this.delayMs, this.maxDelayMs);
    this.endsAt = now + this.delayMs;
  }

  reset(): void {
    this.endsAt = -Infinity;
  }
}
