import { withAgent, type AgentState } from '../../../src/domain/agents/agent.js';
import { endLeases } from '../../../src/domain/agents/deregister.js';
import { patchInstance } from '../../../src/domain/agents/manage.js';
import { getBaseState, applyRegistration } from '../../../src/domain/agents/register.js';
import { buildAgentView } from '../../../src/registry/agent-view.js';
import { NOW, buildRegistration } from '../../support/agent-steps.js';

const getTime = (seconds: number) => new Date(Date.parse(NOW) + seconds * 1000).toISOString();
const registerAt = (state: AgentState | undefined, seconds: number, ttl?: number) =>
  applyRegistration(state, buildRegistration(1, 1, { ttl }), getTime(seconds));
const getInstance = (state: AgentState) => buildAgentView(state).instances[0];

function stopAt(state: AgentState, seconds: number) {
  const at = getTime(seconds);
  return endLeases(state, () => true, { reason: 'lease_released', at, lastSeenAt: at });
}

function createDrained(ttl?: number) {
  const state = registerAt(undefined, 0, ttl);
  return patchInstance(state, state.instances[0].id, { draining: true, weight: 7 }, NOW);
}

test.each([
  [2, 9, true],
  [2, 10, false],
  [15, 29, true],
  [15, 30, false],
  [3600, 59, true],
  [3600, 60, false],
])(
  'with a ttl of %i s, a registration %i s after the stop is drained: %s',
  (ttl, delaySeconds, isDrained) => {
    const state = registerAt(stopAt(createDrained(ttl), 1000), 1000 + delaySeconds, ttl);
    expect(getInstance(state)).toMatchObject({
      status: isDrained ? 'draining' : 'unknown',
      weight: 7,
    });
  },
);

test('a drain survives repeated quick restarts', () => {
  let state = createDrained(30);
  for (const seconds of [100, 200, 300])
    state = registerAt(stopAt(state, seconds), seconds + 5, 30);
  expect(getInstance(state).status).toBe('draining');
});

test('a drain does not expire while the instance has a lease', () => {
  expect(getInstance(registerAt(createDrained(30), 100_000, 30)).status).toBe('draining');
});

test('the drain of a permanent instance does not expire', () => {
  expect(getInstance(registerAt(stopAt(createDrained(), 0), 100_000)).status).toBe('draining');
});

test('a drain expires although the clock was ahead at the stop', () => {
  const state = registerAt(stopAt(createDrained(30), 7200), 100, 30);
  expect(getInstance(state).status).toBe('unknown');
});

test('a stored drain without an expiry does not apply to a later lease', () => {
  const state = registerAt(stopAt(createDrained(), 0), 100, 30);
  expect(getInstance(state).status).toBe('unknown');
});

test('the drain of an imported instance applies to the lease that replaces it', () => {
  const imported = withAgent(createDrained(), { origin: { source: 'partner', id: 'a' } });
  const base = getBaseState(imported, buildRegistration(1, 1), getTime(1000));
  expect(getInstance(registerAt(base, 1000, 30)).status).toBe('draining');
});
