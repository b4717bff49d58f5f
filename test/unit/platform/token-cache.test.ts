import { setImmediate as flushPromises } from 'node:timers/promises';
import { TokenCache } from '../../../src/platform/outbound/token-cache.js';

const LIFETIME_MS = 3_600_000;
const TIMEOUT_MS = 20_000;

function createFixture() {
  const provider = { requestCount: 0, state: 'up' as 'up' | 'down' | 'hanging' };
  const clock = { now: 0 };
  const reportedFailures: (string | undefined)[] = [];
  const requestToken = async () => {
    const value = `token-${++provider.requestCount}`;
    if (provider.state === 'hanging') await new Promise(() => undefined);
    if (provider.state === 'down') throw new Error('HTTP 503');
    return { value, lifetimeMs: LIFETIME_MS };
  };
  const cache = new TokenCache(
    requestToken,
    (failure) => reportedFailures.push(failure),
    () => clock.now,
  );
  const getTokenAt = async (now: number) => {
    clock.now = now;
    const result = await cache.getToken(TIMEOUT_MS);
    await flushPromises();
    return result;
  };
  return { provider, clock, cache, reportedFailures, getTokenAt };
}

test('concurrent callers share one token request', async () => {
  const { cache, provider } = createFixture();
  const results = await Promise.all(Array.from({ length: 50 }, () => cache.getToken(TIMEOUT_MS)));
  expect(results).toEqual(Array.from({ length: 50 }, () => ({ token: 'token-1' })));
  expect(provider.requestCount).toBe(1);
});

test('a token is renewed in the background after half of its lifetime', async () => {
  const { getTokenAt } = createFixture();
  for (const now of [0, LIFETIME_MS / 2 - 1, LIFETIME_MS / 2])
    expect(await getTokenAt(now)).toEqual({ token: 'token-1' });
  expect(await getTokenAt(LIFETIME_MS / 2)).toEqual({ token: 'token-2' });
});

test('an expired token is replaced before it is returned', async () => {
  const { getTokenAt } = createFixture();
  await getTokenAt(0);
  expect(await getTokenAt(LIFETIME_MS)).toEqual({ token: 'token-2' });
});

test('during an outage, the last token is used until shortly before it expires', async () => {
  const { getTokenAt, provider } = createFixture();
  await getTokenAt(0);
  provider.state = 'down';
  expect(await getTokenAt(0.89 * LIFETIME_MS)).toEqual({ token: 'token-1' });
  expect(await getTokenAt(0.9 * LIFETIME_MS)).toEqual({ failure: 'HTTP 503' });
});

test('failed requests back off, and the failure and the recovery are each reported once', async () => {
  const { getTokenAt, provider, reportedFailures } = createFixture();
  provider.state = 'down';
  for (let now = 0; now <= 120_000; now += 500) await getTokenAt(now);
  // At 0, 1, 3, 7, 15, 31, 61 and 91 s.
  expect(provider.requestCount).toBe(8);
  provider.state = 'up';
  expect(await getTokenAt(121_000)).toEqual({ token: 'token-9' });
  expect(reportedFailures).toEqual(['HTTP 503', undefined]);
});

test('a hanging token request fails after the timeout of the caller', async () => {
  const { cache, provider } = createFixture();
  provider.state = 'hanging';
  expect(await cache.getToken(5)).toEqual({
    failure: 'the token endpoint did not respond within 5 ms',
  });
});

test('concurrent rejections of a token cause one renewal', async () => {
  const { cache, getTokenAt } = createFixture();
  await getTokenAt(0);
  const replacements = [1, 2, 3].map(() => cache.replaceToken('token-1', TIMEOUT_MS));
  expect(await Promise.all(replacements)).toEqual(['token-2', 'token-2', 'token-2']);
});

test('renewals back off for an agent that rejects every token', async () => {
  const { cache, getTokenAt, provider } = createFixture();
  for (let now = 0; now < 3_600_000; now += 10_000) {
    const { token } = (await getTokenAt(now)) as { token: string };
    await cache.replaceToken(token, TIMEOUT_MS);
  }
  expect(provider.requestCount).toBeLessThan(20);
});
