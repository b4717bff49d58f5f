import { LRUCache } from 'lru-cache';

const MAX_BUCKETS = 100_000;

interface Bucket {
  tokens: number;
  refilledAt: number;
}

/** One token bucket for each key. */
export class TokenBuckets {
  private readonly buckets = new LRUCache<string, Bucket>({
    maxSize: MAX_BUCKETS,
    sizeCalculation: () => 1,
  });

  constructor(
    private readonly tokensPerSecond: number,
    private readonly capacity: number,
    private readonly clock: () => number = () => performance.now(),
  ) {}

  /** Takes a token and returns 0, or returns the seconds (rounded up) until one is available. */
  takeToken(key: string): number {
    const bucket = this.refillBucket(key);
    const waitSeconds = this.computeWaitSeconds(bucket);
    if (waitSeconds === 0) bucket.tokens -= 1;
    return waitSeconds;
  }

  /** Returns the same value as `takeToken`, without taking a token. */
  getWaitSeconds(key: string): number {
    return this.buckets.has(key) ? this.computeWaitSeconds(this.refillBucket(key)) : 0;
  }

  private refillBucket(key: string): Bucket {
    const now = this.clock();
    let bucket = this.buckets.get(key);
    if (!bucket) this.buckets.set(key, (bucket = { tokens: this.capacity, refilledAt: now }));
    bucket.tokens = Math.min(
      this.capacity,
      bucket.tokens + ((now - bucket.refilledAt) / 1000) * this.tokensPerSecond,
    );
    bucket.refilledAt = now;
    return bucket;
  }

  private computeWaitSeconds({ tokens }: Bucket): number {
    return tokens >= 1 ? 0 : Math.ceil((1 - tokens) / this.tokensPerSecond);
  }
}
