import * as fc from 'fast-check';
import { TokenBuckets } from '../../../src/auth/token-buckets.js';

function createBuckets(tokensPerSecond: number, capacity: number) {
  const clock = { ms: 0 };
  return { clock, buckets: new TokenBuckets(tokensPerSecond, capacity, () => clock.ms) };
}

describe('token buckets', () => {
  test('allow a burst for each key, and then return the wait time', () => {
    const { buckets } = createBuckets(0.25, 2);
    expect(['a', 'a', 'a', 'b'].map((key) => buckets.takeToken(key))).toEqual([0, 0, 4, 0]);
  });

  test('consume no token in getWaitSeconds or on a rejection', () => {
    const { buckets, clock } = createBuckets(1, 1);
    expect([buckets.getWaitSeconds('a'), buckets.takeToken('a'), buckets.takeToken('a')]).toEqual([
      0, 0, 1,
    ]);
    clock.ms = 1000;
    expect([buckets.getWaitSeconds('a'), buckets.takeToken('a')]).toEqual([0, 0]);
  });

  test('never exceed the burst plus the rate, and have a token after the wait time', async () => {
    const delays = fc.array(fc.nat(700), { maxLength: 200, size: 'max' });
    await fc.assert(
      fc.property(fc.integer({ min: 1, max: 5 }), delays, (rate, delaysMs) => {
        const { buckets, clock } = createBuckets(rate, 3);
        const allowed = delaysMs.filter((ms) => ((clock.ms += ms), buckets.takeToken('a') === 0));
        expect(allowed.length).toBeLessThanOrEqual(3 + (clock.ms / 1000) * rate + 1e-6);
        clock.ms += buckets.getWaitSeconds('a') * 1000 + 1;
        expect(buckets.takeToken('a')).toBe(0);
      }),
    );
  });
});
