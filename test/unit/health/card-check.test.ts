import * as fc from 'fast-check';
import { CardCheck } from '../../../src/health/card-check.js';
import { NO_CARD, OWN_CARD, type CardEvidence } from '../../../src/health/card-evidence.js';
import { createFailure, type ProbeOutcome } from '../../../src/health/probe-outcome.js';

const PASS: ProbeOutcome = { passed: true, reason: 'a2a_reply', message: '' };
const UNDECIDED: ProbeOutcome = { ...createFailure('http_404', ''), isUndecided: true };
const OTHER: CardEvidence = { kind: 'other', outcome: createFailure('wrong_agent', '') };
const ERROR: CardEvidence = { kind: 'error', outcome: createFailure('http_500', '') };

function createCheck(evidence = OWN_CARD): CardCheck {
  const check = new CardCheck();
  check.record(evidence, PASS, 'unknown', 0);
  return check;
}

test('the checks of a steady instance add at most a fifth to its probes, under any settings', async () => {
  const anySettings = fc.record({
    probeMs: fc.integer({ min: 100, max: 3_600_000 }),
    refreshMs: fc.integer({ min: 1000, max: 86_400_000 }),
    requestCount: fc.integer({ min: 1, max: 8 }),
    isRefreshed: fc.boolean(),
    outcome: fc.constantFrom(PASS, UNDECIDED),
    evidence: fc.constantFrom(OWN_CARD, NO_CARD, ERROR),
  });
  await fc.assert(
    fc.property(anySettings, ({ probeMs, refreshMs, evidence, ...conditions }) => {
      const check = new CardCheck();
      check.record(evidence, conditions.outcome, 'unknown', 0);
      const probeCount = 300;
      let cardRequestCount = 0;
      for (let now = probeMs; now <= probeCount * probeMs; now += probeMs) {
        const isDue =
          check.isRequired(conditions.outcome, 'healthy') ||
          check.countProbe({ ...conditions, freshSince: now - refreshMs });
        if (!isDue) continue;
        check.record(evidence, conditions.outcome, 'healthy', now);
        cardRequestCount += conditions.requestCount;
      }
      expect(cardRequestCount).toBeLessThanOrEqual(probeCount / 5);
    }),
  );
});

test.each([
  ['a stale card', PASS, 0, false, 5],
  ['a fresh card', PASS, -1, false, -1],
  ['a card that the refresher fetches', PASS, 0, true, -1],
  ['a fresh card behind an undecided outcome', UNDECIDED, -1, false, 5],
])('%s is next checked at the expected probe', (_, outcome, freshSince, isRefreshed, expected) => {
  const check = createCheck();
  const results = Array.from({ length: 100 }, () =>
    check.countProbe({ outcome, freshSince, isRefreshed, requestCount: 1 }),
  );
  expect(results.indexOf(true)).toBe(expected);
});

test('a check is required after a failed probe', () => {
  const check = createCheck();
  expect(check.isRequired(PASS, 'healthy')).toBe(false);
  check.invalidate();
  expect(check.isRequired(PASS, 'healthy')).toBe(true);
});

test('a check is required when a response that passed becomes undecided', () => {
  expect(createCheck().isRequired(UNDECIDED, 'healthy')).toBe(true);
});

test("a failed fetch does not replace another agent's card", () => {
  const check = createCheck(OTHER);
  check.observe(ERROR, 'unhealthy');
  expect(check.evidence).toBe(OTHER);
});
