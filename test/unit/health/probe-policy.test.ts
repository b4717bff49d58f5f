import * as fc from 'fast-check';
import type { Health } from '../../../src/domain/agents/agent.js';
import {
  computeResultTtlMs,
  extendStreak,
  computeNextDelayMs,
  evaluateStatus,
  type ResultStreak,
} from '../../../src/health/probe-policy.js';

/** Returns one letter for the health after each of `results`, where + is a pass and - a failure. */
function simulateStatuses(initialHealth: Health, results: string, stepMs = 10_000) {
  let health = initialHealth;
  let streak: ResultStreak | undefined;
  const letters = { healthy: 'H', unhealthy: 'U', unknown: '?' };
  return results.replace(/./g, (result, index: number) => {
    streak = extendStreak(streak, result === '+', index * stepMs);
    health = evaluateStatus(health, streak, 'reason', index * stepMs)?.health ?? health;
    return letters[health];
  });
}

describe('a status', () => {
  test.each([
    ['ignores failures below the threshold', 'healthy', '+-+-+--+', 'HHHHHHHH'],
    [
      'becomes unhealthy at the failure threshold, and healthy at the success threshold',
      'healthy',
      '---+-++',
      'HHUUUUH',
    ],
    ['is healthy on the first success', 'unknown', '--+', '??H'],
    ['is unhealthy if no probe passes', 'unknown', '---', '??U'],
  ] as const)('%s', (_, initialHealth, results, expected) => {
    expect(simulateStatuses(initialHealth, results)).toBe(expected);
  });

  test('stays unknown during the startup grace period', () => {
    expect(simulateStatuses('unknown', '-----+', 200)).toBe('?????H');
  });
});

describe('the probe delay', () => {
  const failing = {
    streak: { passed: false, length: 50, startedAt: 0 },
    intervalMs: 10_000,
    sinceRegistrationMs: Infinity,
  };

  test.each([
    [
      'is short for a new instance',
      { health: 'unknown', ageMs: 0, streak: { ...failing.streak, length: 1 } },
      100,
    ],
    ['is shortened to confirm a failure', { health: 'healthy', ageMs: 0 }, 2000],
    [
      'equals the interval for a recently failed instance',
      { health: 'unhealthy', ageMs: 60_000 },
      10_000,
    ],
    ['backs off after an hour', { health: 'unhealthy', ageMs: 3_600_000 }, 120_000],
    ['is capped at five minutes', { health: 'unhealthy', ageMs: 1e10 }, 300_000],
    [
      'is short again when a new process registers',
      { health: 'unhealthy', ageMs: 1e10, sinceRegistrationMs: 5000 },
      2000,
    ],
  ] as const)('%s', (_, input, expected) => {
    expect(computeNextDelayMs({ ...failing, ...input })).toBe(expected);
  });

  test('is always less than half of the result TTL', async () => {
    const input = fc.record({
      health: fc.constantFrom('healthy', 'unhealthy', 'unknown'),
      streak: fc.record({
        passed: fc.boolean(),
        length: fc.integer({ min: 1, max: 5000 }),
        startedAt: fc.nat(),
      }),
      intervalMs: fc.integer({ min: 100, max: 86_400_000 }),
      ageMs: fc.integer(),
      sinceRegistrationMs: fc.nat(),
    });
    await fc.assert(
      fc.property(input, (delayInput) => {
        const delayMs = computeNextDelayMs(delayInput);
        expect(delayMs).toBeGreaterThanOrEqual(100);
        expect(2 * delayMs).toBeLessThan(computeResultTtlMs(delayInput.intervalMs, delayMs));
      }),
    );
  });
});
