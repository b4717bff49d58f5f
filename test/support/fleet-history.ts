import * as fc from 'fast-check';
import { ANONYMOUS_INTERNAL_VIEWER } from '../../src/domain/agents/access.js';
import { withAgent, type AgentState, type Attestation } from '../../src/domain/agents/agent.js';
import { addCapabilityReview } from '../../src/domain/agents/capability-reviews.js';
import { endLeases } from '../../src/domain/agents/deregister.js';
import { applyHealthReport, applyHealthStatus } from '../../src/domain/agents/health.js';
import { patchAgent, patchInstance, removeInstance } from '../../src/domain/agents/manage.js';
import { applyRegistration, type RegistrationOptions } from '../../src/domain/agents/register.js';
import { approveCard } from '../../src/domain/agents/revisions.js';
import { putAttestation } from '../../src/domain/agents/trust.js';
import type { Card } from '../../src/domain/cards/card.js';
import { withDeclaredCapabilities } from '../../src/domain/cards/declared-capabilities.js';
import { resolveEndpoint } from '../../src/domain/cards/endpoint.js';
import { readStoredCard } from '../../src/domain/cards/read-card.js';
import type { Change } from '../../src/platform/change-log/change.js';
import { computeAgentDiff } from '../../src/registry/agent-edits.js';
import { NOW, type Step } from './agent-steps.js';
import { buildCard } from './cards.js';

const ADMIN = { ...ANONYMOUS_INTERNAL_VIEWER, id: 'admin', owner: 'team', isAdmin: true };
const CARDS = [1, 2, 3].map((major) =>
  readStoredCard(
    JSON.stringify(buildCard('fleet', { version: `${major}.0.0`, skills: ['all', `v${major}`] })),
  ),
);
let leaseCount = 0;

/** Registers instance `i<index>` of agent "fleet" with card version `<cardIndex + 1>.0.0`. */
export function registerInstance(
  state: AgentState | undefined,
  index: number,
  options: RegistrationOptions = {},
  { cardIndex = 0, needsApproval = false } = {},
): AgentState {
  const card = CARDS[cardIndex] as Card;
  const endpoint = `https://i${index}.example.com/`;
  const registration = {
    registrant: ADMIN,
    agentId: 'fleet',
    instanceId: `i${index}`,
    leaseId: `lease-${leaseCount++}`,
    card,
    cardUrl: index % 3 === 0 ? `${endpoint}card.json` : null,
    endpoint: resolveEndpoint(card, { endpoint }),
    options: { endpoint, ...options },
  };
  const next = applyRegistration(state, registration, NOW, { needsApproval });
  const extendedCard = withDeclaredCapabilities(card, options.capabilities);
  return addCapabilityReview(next, extendedCard, needsApproval, NOW);
}

const anyRegistration = fc
  .tuple(
    fc.nat(7),
    fc.record(
      {
        ttl: fc.constant(30),
        probe: fc.constantFrom('a2a', 'none', 'assume', 'assume'),
        priority: fc.nat(1),
        weight: fc.constantFrom(0, 1, 2, 7, 65_535),
        labels: fc.record({ zone: fc.constantFrom('a', 'b') }, { noNullPrototype: true }),
        capabilities: fc.subarray(['x', 'v1', 'all']),
      },
      { requiredKeys: ['probe'] },
    ),
    fc.record({
      cardIndex: fc.nat(CARDS.length - 1),
      needsApproval: fc.nat(9).map((value) => value === 9),
    }),
  )
  .map((args) => (state?: AgentState) => registerInstance(state, ...args));

/** A step that applies `update` to one of `listItems(state)`, with an arbitrary `value`. */
function anyUpdate<Item, Value>(
  listItems: (state: AgentState) => readonly Item[],
  values: readonly Value[],
  update: (state: AgentState, item: Item, value: Value) => AgentState,
): fc.Arbitrary<Step> {
  return fc.tuple(fc.nat(), fc.constantFrom(...values)).map(([index, value]) => (state) => {
    const items = listItems(state);
    const item = items[index % items.length];
    return item === undefined ? state : update(state, item, value);
  });
}

const listInstances = ({ instances }: AgentState) => instances;
const listLeases = ({ leases }: AgentState) => leases;
const listCards = ({ cards }: AgentState) => cards;
const VERIFICATIONS: Attestation['verification'][] = [
  { outcome: 'unknown_key' },
  { outcome: 'invalid', signer: 's', kid: 'k', reason: 'The signature does not match.' },
];

const anyStep: fc.Arbitrary<Step> = fc.oneof(
  { weight: 8, arbitrary: anyRegistration },
  anyUpdate(listLeases, [1, 2, 3], (state, _lease, modulus) =>
    endLeases(state, (lease) => state.leases.indexOf(lease) % (modulus * 2) === 0, {
      reason: 'lease_expired',
      at: NOW,
      lastSeenAt: NOW,
    }),
  ),
  anyUpdate(listInstances, [NOW], (state, { id }, now) => removeInstance(state, id, now)),
  anyUpdate(
    listInstances,
    [{ draining: true }, { draining: false }, { weight: 9 }, { priority: 0 }, { weight: null }],
    (state, { id }, patch) => patchInstance(state, id, patch, NOW),
  ),
  anyUpdate(
    listInstances,
    [
      { health: 'healthy', reason: 'a2a_reply' },
      { health: 'healthy', reason: 'auth_required' },
      { health: 'unhealthy', reason: 'timeout' },
    ] as const,
    (state, { id }, status) => applyHealthStatus(state, id, status, NOW),
  ),
  anyUpdate(listLeases, ['The disk is full.', undefined], (state, { id }, message) =>
    applyHealthReport(state, id, message, NOW),
  ),
  anyUpdate(
    listLeases,
    [null, { rule: 'r', message: 'Denied.', since: NOW }],
    (state, lease, violation) => ({
      ...state,
      leases: state.leases.with(state.leases.indexOf(lease), { ...lease, violation }),
    }),
  ),
  anyUpdate(
    ({ agent }) => [
      ...agent.held,
      ...(agent.capabilityReviews ?? []).filter(({ status }) => status === 'pending'),
    ],
    [undefined],
    (state, { digest }) => approveCard(state, digest),
  ),
  anyUpdate(listCards, VERIFICATIONS, (state, { digest }, verification) =>
    putAttestation(state, { digest, kids: ['k'], signers: [], verification }),
  ),
  anyUpdate(listCards, ['Parsed again.'], (state, card, description) => ({
    ...state,
    cards: state.cards.with(state.cards.indexOf(card), {
      ...card,
      profile: { ...card.profile, description },
    }),
  })),
  fc
    .constantFrom<Parameters<typeof patchAgent>[2]>(
      { trafficSplit: { '2.0.0': 10 } },
      { trafficSplit: { '1.0.0': 0.01, '3.0.0': 66.67 } },
      { trafficSplit: null },
      { suspended: true },
      { suspended: false },
      { owner: 'other' },
      { owner: 'team' },
      { visibility: 'restricted' },
      { visibility: 'internal' },
      { deprecation: { message: 'Use another agent.' } },
      { deprecation: null },
    )
    .map((patch) => (state: AgentState) => patchAgent(state, ADMIN, patch, NOW)),
  fc.constant((state: AgentState) => withAgent(state, { suspension: null })),
);

/**
 * The log of an agent whose instances share cards: its creation, up to 60 changes of every kind,
 * and its deletion. Some changes are copied through JSON, like those from another replica.
 */
export const anyFleetLog: fc.Arbitrary<Change[]> = fc
  .tuple(
    anyRegistration,
    fc.constantFrom(0, 0, 0, 36),
    fc.array(fc.tuple(anyStep, fc.boolean()), { maxLength: 60, size: 'max' }),
  )
  .map(([createState, extraCount, steps]) => {
    const log: Change[] = [];
    let state: AgentState | undefined;
    const commit = (next: AgentState | undefined, isRemote: boolean): void => {
      const metadata = { actor: null, at: NOW };
      const { edits } = computeAgentDiff(state, next, metadata);
      state = next;
      log.push({
        ...metadata,
        seq: log.length + 1,
        stamp: 'stamp',
        action: 'agent.updated',
        kind: 'agent',
        subject: 'fleet',
        edits: isRemote ? (JSON.parse(JSON.stringify(edits)) as typeof edits) : edits,
      });
    };
    commit(createState(), false);
    // Enough records for their indexes to be retained, and updated incrementally.
    for (let index = 1; index <= extraCount; index++)
      commit(registerInstance(state, 10 * index, { probe: 'assume', ttl: 30 }), false);
    for (const [step, isRemote] of steps) commit(step(state as AgentState), isRemote);
    commit(undefined, false);
    return log;
  });
