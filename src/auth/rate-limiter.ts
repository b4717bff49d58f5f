import { Injectable } from '@nestjs/common';
import { Problem } from '../common/problem.js';
import { Settings } from '../platform/config/settings.js';
import { AccessCounters } from './access-counters.js';
import { TokenBuckets } from './token-buckets.js';

const BURST_SECONDS = 2;

@Injectable()
export class RateLimiter {
  private readonly buckets?: TokenBuckets;

  constructor(
    private readonly settings: Settings,
    private readonly counters: AccessCounters,
  ) {
    const { rateLimit } = settings;
    if (rateLimit > 0)
      this.buckets = new TokenBuckets(rateLimit, Math.max(1, rateLimit * BURST_SECONDS));
  }

  /**
   * Throws if the bucket of `key` is empty. `key` is a caller id or has the form `<word> <value>`,
   * which cannot collide with an id.
   */
  chargeRequest(key: string): void {
    const retryAfterSeconds = this.buckets?.takeToken(key);
    if (!retryAfterSeconds) return;
    this.counters.rateLimited++;
    const detail = `Rate limit exceeded: the maximum per caller is ${this.settings.rateLimit} requests per second (ROLLCALL_RATE_LIMIT).`;
    throw new Problem('rate_limited', detail, { retryAfterSeconds });
  }
}
