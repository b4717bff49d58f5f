import * as fc from 'fast-check';
import { getElapsedSeconds, type PeriodEnd } from '../../../src/platform/cluster/clock-history.js';

const START_SECONDS = 1_800_000_000;
const toTimestamp = (wallSeconds: number) => new Date(wallSeconds * 1000).toISOString();

test.each([
  ['without a gap', [], 100],
  ['across a forward step', [{ seconds: 990, wallSeconds: START_SECONDS - 90 }], 20],
])('the elapsed time %s', (_, gaps, expectedSeconds) => {
  const history = [{ seconds: 1000, wallSeconds: START_SECONDS }, ...gaps];
  expect(getElapsedSeconds(history, toTimestamp(START_SECONDS - 100))).toBe(expectedSeconds);
});

test('no sequence of clock steps makes the elapsed time too long', async () => {
  const period = fc.record({
    stepSeconds: fc.integer({ min: -5000, max: 5000 }),
    duration: fc.integer({ min: 1, max: 1000 }),
  });
  await fc.assert(
    fc.property(fc.array(period, { minLength: 1 }), fc.nat(), (periods, choice) => {
      const history: PeriodEnd[] = [];
      let now = { seconds: 0, wallSeconds: START_SECONDS };
      for (const { stepSeconds, duration } of periods) {
        const wallSeconds = now.wallSeconds + stepSeconds + duration;
        now = { seconds: now.seconds + duration, wallSeconds };
        history.unshift(now);
      }
      const event = history[choice % history.length] as PeriodEnd;
      expect(getElapsedSeconds(history, toTimestamp(event.wallSeconds - 1))).toBeLessThanOrEqual(
        now.seconds - event.seconds + 1,
      );
    }),
  );
});
