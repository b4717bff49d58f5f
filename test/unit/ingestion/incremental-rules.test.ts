import * as fc from 'fast-check';
import type { AgentState } from '../../../src/domain/agents/agent.js';
import { estimateAgentBytes } from '../../../src/domain/agents/memory-estimate.js';
import { applyRules } from '../../../src/ingestion/admission/enforcement.js';
import type { Rule } from '../../../src/ingestion/admission/rules.schemas.js';
import type { Change } from '../../../src/platform/change-log/change.js';
import { applyEdits } from '../../../src/registry/agent-edits.js';
import { NOW } from '../../support/agent-steps.js';
import { anyFleetLog } from '../../support/fleet-history.js';

const RULES: Rule[] = [
  { name: 'reserve', type: 'reserve-capability', capability: 'v1', owners: ['other'] },
  { name: 'confine', type: 'confine-owner', owner: 'other', hosts: ['i1.example.com'] },
];

function listStates(log: Change[]): AgentState[] {
  let state: AgentState | undefined;
  return log.flatMap(({ edits }) => (state = applyEdits(state, edits)) ?? []);
}

test('evaluating only the affected leases equals evaluating all', async () => {
  await fc.assert(
    fc.property(anyFleetLog, (log) => {
      let previous: AgentState | undefined;
      for (const { edits } of log.slice(0, -1)) {
        const state = applyEdits(previous, edits) as AgentState;
        const expected = applyRules(state, RULES, NOW);
        expect(applyRules(state, RULES, NOW, previous).leases).toEqual(expected.leases);
        previous = expected;
      }
    }),
    { seed: 18, numRuns: 20 },
  );
});

test('the memory estimate does not depend on the states that were estimated before', async () => {
  await fc.assert(
    fc.property(anyFleetLog, (log) => {
      const states = listStates(log);
      const expected = states.map((state) => estimateAgentBytes(structuredClone(state), 100));
      expect(states.map((state) => estimateAgentBytes(state, 100))).toEqual(expected);
      expect(states.toReversed().map((state) => estimateAgentBytes(state, 100))).toEqual(
        expected.toReversed(),
      );
    }),
    { seed: 18, numRuns: 20 },
  );
});
