import * as fc from 'fast-check';
import { CircuitBreaker } from '../../../clients/typescript/src/a2a/circuit-breaker.js';
import { buildRegistrationBody } from '../../../clients/typescript/src/cards.js';
import { pick, rank } from '../../../clients/typescript/src/pick.js';
import { getBackoffMs } from '../../../clients/typescript/src/timing.js';

const instance = fc.record({
  status: fc.constantFrom('healthy', 'healthy', 'unhealthy', 'draining'),
  priority: fc.nat(3),
  weight: fc.nat(3),
});
const agents = fc.array(fc.record({ instances: fc.array(instance) }));

describe('rank', () => {
  it('returns each healthy instance once, by priority, with weight 0 last within a priority', async () => {
    await fc.assert(
      fc.property(agents, (candidates) => {
        const getSortKey = ({ priority, weight }: { priority: number; weight: number }) =>
          2 * priority + Number(weight === 0);
        const healthy = candidates
          .flatMap((a) => a.instances)
          .filter((i) => i.status === 'healthy');
        expect(rank(candidates).map(getSortKey)).toEqual(
          healthy.map(getSortKey).sort((a, b) => a - b),
        );
        expect(pick(candidates) === undefined).toBe(healthy.length === 0);
      }),
    );
  });

  it('orders agents by score, and the instances of equal scores by priority', async () => {
    const scoredAgent = fc.record({
      score: fc.constantFrom(0.19, 0.64, 1),
      instances: fc.array(instance),
    });
    await fc.assert(
      fc.property(fc.array(scoredAgent), (candidates) => {
        const keys = rank(candidates).map(({ agent, priority }) => priority - 100 * agent.score);
        expect(keys).toEqual(keys.toSorted((a, b) => a - b));
      }),
    );
  });
});

describe('buildRegistrationBody', () => {
  it('contains the card and the options, for arbitrary values', async () => {
    await fc.assert(
      fc.property(fc.json(), fc.string(), (json, id) => {
        const text = `{"name": "A", "more": ${json}}`;
        const body = buildRegistrationBody(Buffer.from(text), { id });
        expect(body).toContain(text);
        expect(JSON.parse(body)).toEqual({ card: JSON.parse(text), id });
      }),
    );
  });

  it('rejects card bytes that would inject options', () => {
    const bytes = Buffer.from('{"name": "A"}, "visibility": "public"');
    expect(() => buildRegistrationBody(bytes, { ttl: 5 })).toThrow('not JSON');
  });
});

describe('getBackoffMs', () => {
  it('is bounded by maxMs plus jitter, unless Retry-After is longer', async () => {
    await fc.assert(
      fc.property(fc.integer({ min: 1 }), (failureCount) => {
        expect(getBackoffMs(failureCount, 5000)).toBeGreaterThanOrEqual(400);
        expect(getBackoffMs(failureCount, 5000)).toBeLessThanOrEqual(6000);
        expect(getBackoffMs(failureCount, 5000, 60)).toBe(60_000);
      }),
    );
  });
});

describe('CircuitBreaker', () => {
  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  it('opens after consecutive failures, allows one trial after the reset timeout, and closes on success', () => {
    const breaker = new CircuitBreaker(2, 1000);
    breaker.recordFailure('a');
    breaker.recordSuccess('a');
    breaker.recordFailure('a');
    expect(breaker.allowRequest('a')).toBe(true);
    breaker.recordFailure('a');
    expect([breaker.allowRequest('a'), breaker.allowRequest('b')]).toEqual([false, true]);

    jest.advanceTimersByTime(1000);
    expect([breaker.allowRequest('a'), breaker.allowRequest('a')]).toEqual([true, false]);
    breaker.recordSuccess('a');
    expect(breaker.allowRequest('a')).toBe(true);
  });
});

test('an instance with the reason auth_required ranks after a proven one of any priority', () => {
  const instances = [
    { status: 'healthy', reason: 'auth_required', priority: 1, weight: 1 },
    { status: 'healthy', reason: 'a2a_reply', priority: 2, weight: 1 },
  ];
  expect(rank([{ instances }]).map(({ reason }) => reason)).toEqual(['a2a_reply', 'auth_required']);
});
