import * as fc from 'fast-check';
import { applyRules } from '../../../src/ingestion/admission/enforcement.js';
import type { Rule } from '../../../src/ingestion/admission/rules.schemas.js';
import { isPendingApproval, type AgentState } from '../../../src/domain/agents/agent.js';
import { listVariants, buildAgentView } from '../../../src/registry/agent-view.js';
import { anyHistory, NOW } from '../../support/agent-steps.js';

const RESERVED = Array.from({ length: 15 }, (_, index) => `v${2 * index}`);
const HOSTS = ['h0.example.com', 'h1.example.com', 'h2.example.com'];
const RULES: Rule[] = [
  { name: 'hosts', type: 'confine-owner', owner: 'team', hosts: HOSTS },
  ...RESERVED.map((capability): Rule => ({
    name: capability,
    type: 'reserve-capability',
    capability,
    owners: ['bank'],
  })),
];

const isCompliant = (url: string, skill: string) =>
  HOSTS.includes(new URL(url).hostname) && !RESERVED.includes(skill);
const listServedVariants = (state: AgentState) =>
  buildAgentView(state)
    .instances.flatMap(listVariants)
    .map(({ record, card }): [string, string] => [record.url, card.profile.skillIds[0]]);
const assertForAllStates = (check: (state: AgentState) => void) =>
  fc.assert(
    fc.property(anyHistory, (states) => states.forEach(check)),
    { numRuns: 25 },
  );

test('nothing that violates a rule is listed', async () => {
  await assertForAllStates((state) => {
    const variants = listServedVariants(applyRules(state, RULES, NOW));
    expect(variants.filter(([url, skill]) => !isCompliant(url, skill))).toEqual([]);
  });
});

test('the approved card of every compliant lease is listed', async () => {
  await assertForAllStates((state) => {
    const expected = state.leases
      .filter(({ cardDigest }) => !isPendingApproval(state.agent, cardDigest))
      .map(({ instanceId, cardDigest }): [string, string] => [
        state.instances.find(({ id }) => id === instanceId).url,
        state.cards.find(({ digest }) => digest === cardDigest).profile.skillIds[0],
      ])
      .filter(([url, skill]) => isCompliant(url, skill));
    expect(listServedVariants(applyRules(state, RULES, NOW))).toEqual(
      expect.arrayContaining(expected),
    );
  });
});

test('applying the same rules is idempotent', async () => {
  await assertForAllStates((state) => {
    const applied = applyRules(state, RULES, NOW);
    expect(applyRules(applied, RULES, '2031-01-01T00:00:00.000Z')).toBe(applied);
  });
});

test('deleting the rules restores the state', async () => {
  await assertForAllStates((state) => {
    expect(applyRules(applyRules(state, RULES, NOW), [], NOW)).toEqual(state);
  });
});
