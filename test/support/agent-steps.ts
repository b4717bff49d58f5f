import * as fc from 'fast-check';
import { VISIBILITIES, type AgentState } from '../../src/domain/agents/agent.js';
import { endLeases } from '../../src/domain/agents/deregister.js';
import { applyHealthStatus } from '../../src/domain/agents/health.js';
import { patchInstance, removeInstance } from '../../src/domain/agents/manage.js';
import { applyRefresh } from '../../src/domain/agents/refresh.js';
import {
  deriveInstanceId,
  applyRegistration,
  type Registration,
  type RegistrationOptions,
} from '../../src/domain/agents/register.js';
import { approveCard } from '../../src/domain/agents/revisions.js';
import { resolveEndpoint } from '../../src/domain/cards/endpoint.js';
import { readStoredCard } from '../../src/domain/cards/read-card.js';
import { buildCard } from './cards.js';
import { ANONYMOUS_INTERNAL_VIEWER } from '../../src/domain/agents/access.js';

export const NOW = '2030-01-01T00:00:00.000Z';
let leaseCount = 0;

/** Builds a registration of agent "a", whose card has the single skill `v<version>`. */
export function buildRegistration(
  version: number,
  host: number,
  options: RegistrationOptions = {},
): Registration {
  const parsed = readStoredCard(
    JSON.stringify(
      buildCard('a', { url: `https://h${host}.example.com/`, skills: [`v${version}`] }),
    ),
  );
  const endpoint = resolveEndpoint(parsed, {});
  return {
    registrant: { ...ANONYMOUS_INTERNAL_VIEWER, id: 'team', owner: 'team' },
    agentId: 'a',
    instanceId: deriveInstanceId('a', endpoint),
    leaseId: `lease-${leaseCount++}`,
    card: parsed,
    cardUrl: 'https://cards.example.com/a.json',
    endpoint,
    options,
  };
}

export type Step = (state: AgentState) => AgentState;

export const anyRegistration = fc
  .tuple(
    fc.nat(30),
    fc.nat(3),
    fc.record(
      {
        ttl: fc.constant(30),
        probe: fc.constantFrom('a2a', 'none', 'assume'),
        visibility: fc.constantFrom(...VISIBILITIES),
        scopes: fc.subarray(['x', 'y']),
        weight: fc.nat(3),
      },
      { requiredKeys: [] },
    ),
  )
  .chain((args) =>
    fc
      .boolean()
      .map((needsApproval) => ({ ...buildRegistration(...args), terms: { needsApproval } })),
  );

function createStepArbitrary<T>(
  items: (state: AgentState) => readonly T[],
  step: (state: AgentState, item: T) => AgentState,
) {
  return fc.nat().map((index): Step => (state) => {
    const item = items(state)[index % items(state).length];
    return item ? step(state, item) : state;
  });
}

/** Any state transition of an agent, except deletion. */
export const anyStep: fc.Arbitrary<Step> = fc.oneof(
  {
    weight: 4,
    arbitrary: anyRegistration.map(
      (registration): Step =>
        (state) =>
          applyRegistration(state, registration, NOW, registration.terms),
    ),
  },
  createStepArbitrary(
    ({ leases }) => leases,
    (state, lease) =>
      endLeases(state, (other) => other === lease, {
        reason: 'lease_released',
        at: NOW,
        lastSeenAt: NOW,
      }),
  ),
  createStepArbitrary(
    ({ instances }) => instances,
    (state, { id }) => removeInstance(state, id, NOW),
  ),
  createStepArbitrary(
    ({ instances }) => instances,
    (state, { id }) => patchInstance(state, id, { draining: true, weight: 9 }, NOW),
  ),
  createStepArbitrary(
    ({ instances }) => instances,
    (state, { id }) =>
      applyHealthStatus(state, id, { health: 'healthy', reason: 'a2a_reply' }, NOW),
  ),
  createStepArbitrary(
    ({ agent }) => agent.held,
    (state, { digest }) => approveCard(state, digest),
  ),
  anyRegistration.chain((registration) =>
    createStepArbitrary(
      ({ leases }) => leases,
      (state, lease) => applyRefresh(state, { ...registration, lease }, NOW, registration.terms),
    ),
  ),
);

/** The sequence of states from a first registration through up to 50 steps. */
export const anyHistory: fc.Arbitrary<AgentState[]> = fc
  .tuple(anyRegistration, fc.array(anyStep, { maxLength: 50, size: 'max' }))
  .map(([first, steps]) => {
    let state = applyRegistration(undefined, first, NOW, first.terms);
    return [state, ...steps.map((step) => (state = step(state)))];
  });
