import { updateInstance, withAgent, type AgentState } from '../../../src/domain/agents/agent.js';
import { applyRegistration } from '../../../src/domain/agents/register.js';
import {
  assertNoOtherPermanentLease,
  assertOwnership,
  endStaleLeases,
} from '../../../src/ingestion/kubernetes/agent-rules.js';
import type { ServicePlan } from '../../../src/ingestion/kubernetes/service-plan.js';
import { applyVisibilityChange } from '../../../src/ingestion/kubernetes/visibility-rules.js';
import { withOutcome } from '../../../src/ingestion/sources/source-state.js';
import type { Source } from '../../../src/ingestion/sources/source.js';
import { buildRegistration, NOW } from '../../support/agent-steps.js';
import { buildPlan, buildSlice, type PlanInput } from '../../support/kubernetes/plans.js';

function registerPlan({ targets: [target] }: ServicePlan): AgentState {
  const { leaseId, cardUrl, owner, labels, visibility } = target;
  const registration = buildRegistration(1, 1, { labels, visibility });
  const registrant = { ...registration.registrant, owner };
  return applyRegistration(undefined, { ...registration, registrant, leaseId, cardUrl }, NOW);
}

const planVisibility = (visibility?: string, input: PlanInput = {}): ServicePlan =>
  buildPlan({ annotations: visibility ? { 'rollcall/visibility': visibility } : {}, ...input });

const INVALID = { annotations: { 'rollcall/port': 'none' } };

test.each<[string, ServicePlan[], number]>([
  ['the same plan', [buildPlan()], 1],
  ['no plan', [], 0],
  ['another pod', [buildPlan({ slices: [buildSlice(['10.0.0.2'])] })], 0],
  ["another team's Service with the same pod", [buildPlan({ namespace: 'search' })], 0],
  ['invalid annotations', [buildPlan(INVALID)], 1],
  ['invalid annotations and no pod', [buildPlan({ ...INVALID, slices: [] })], 0],
  ["another team's invalid annotations", [buildPlan({ ...INVALID, namespace: 'search' })], 0],
])('with %s, the expected leases remain', (_, plans, expectedCount) => {
  expect(endStaleLeases(registerPlan(buildPlan()), plans, NOW).leases).toHaveLength(expectedCount);
});

test("a change of owner ends the previous team's leases", () => {
  const state = withAgent(registerPlan(buildPlan()), { owner: 'k8s/search' });
  expect(endStaleLeases(state, [buildPlan()], NOW).leases).toEqual([]);
});

test('a lease that discovery did not add remains, and blocks its instance', () => {
  const registration = buildRegistration(1, 1);
  const state = applyRegistration(undefined, registration, NOW);
  expect(endStaleLeases(state, [], NOW)).toBe(state);
  expect(() =>
    assertNoOtherPermanentLease(state, registration.instanceId, buildPlan().targets[0]),
  ).toThrow('already has a permanent registration');
});

test.each([
  // The annotation before, the stored visibility, the annotation after, and the result.
  [undefined, 'internal', 'public', 'public'],
  ['public', 'public', 'restricted', 'restricted'],
  ['public', 'public', undefined, 'internal'],
  ['restricted', 'restricted', undefined, 'restricted'],
  ['public', 'restricted', 'public', 'restricted'],
  [undefined, 'public', undefined, 'public'],
] as const)('visibility: %s, stored as %s, then %s gives %s', (before, stored, after, expected) => {
  const state = withAgent(registerPlan(planVisibility(before)), { visibility: stored });
  const next = applyVisibilityChange(state, [planVisibility(after)]);
  expect(next.agent.visibility).toBe(expected);
  expect(applyVisibilityChange(next, [planVisibility(after)])).toBe(next);
});

test("a PATCH of the visibility stays when a sidecar replaces the instance's labels", () => {
  const plan = planVisibility('public');
  const patched = withAgent(registerPlan(plan), { visibility: 'restricted' });
  const state = updateInstance(patched, patched.instances[0].id, (instance) => ({
    ...instance,
    labels: { pod: 'till-0' },
  }));
  const { agent, instances } = applyVisibilityChange(state, [plan]);
  expect(agent.visibility).toBe('restricted');
  expect(instances[0].labels).toEqual({ pod: 'till-0', ...plan.targets[0].labels });
});

test("once the visibility annotation is removed, the card's restriction applies", () => {
  const state = registerPlan(planVisibility('public'));
  const restriction = { visibility: 'restricted' as const, scopes: ['finance'] };
  const cards = state.cards.map((card) => ({ ...card, profile: { ...card.profile, restriction } }));
  expect(applyVisibilityChange({ ...state, cards }, [buildPlan()]).agent).toMatchObject(
    restriction,
  );
});

test.each([
  // The stored visibility, the annotation and its Service's namespace, and the result.
  ['public', 'restricted', 'retail', 'restricted'],
  ['internal', 'public', 'retail', 'internal'],
  ['public', 'restricted', 'search', 'public'],
])('without pods: %s, then %s in %s gives %s', (stored, annotation, namespace, expected) => {
  const state = endStaleLeases(registerPlan(planVisibility(stored)), [], NOW);
  const plans = [planVisibility(annotation, { namespace, slices: [] })];
  const next = applyVisibilityChange(state, plans);
  expect(next.agent.visibility).toBe(expected);
  expect(applyVisibilityChange(next, plans)).toBe(next);
});

test("a new id goes to the oldest Service's team, and an existing one stays with its owner", () => {
  const [newer, older] = [buildPlan(), buildPlan({ namespace: 'search', createdAt: '2029-01-01' })];
  const checkClaim = (state: AgentState | undefined, plan: ServicePlan) => () =>
    assertOwnership(state, plan.targets[0], [newer, older]);
  expect(checkClaim(undefined, older)).not.toThrow();
  expect(checkClaim(undefined, newer)).toThrow('"k8s/search"');
  expect(checkClaim(registerPlan(newer), newer)).not.toThrow();
  expect(checkClaim(registerPlan(newer), older)).toThrow('"k8s/retail"');
});

test('a source lists 1,000 errors with their total, and keeps them during an outage', () => {
  const source = { type: 'kubernetes', state: { skipped: [] } } as unknown as Source;
  const skipped = Array.from({ length: 1001 }, (_, index) => ({ name: `${index}`, reason: 'x' }));
  const { state } = withOutcome(withOutcome(source, { skipped }), { error: 'Outage.' });
  expect([state.skipped.length, state.skippedCount, state.error]).toEqual([1000, 1001, 'Outage.']);
});
