import * as fc from 'fast-check';
import { buildAgentView, type AgentView } from '../../../src/registry/agent-view.js';
import { matchAgent } from '../../../src/registry/match.js';
import { AgentCounts } from '../../../src/operations/metrics/agent-counts.js';
import { anyHistory } from '../../support/agent-steps.js';
import { ANONYMOUS_INTERNAL_VIEWER } from '../../../src/domain/agents/access.js';

const WATCHED = ['v0', 'v1', 'v2', 'v3', 'v4', 'v5'];
const ADMIN = { ...ANONYMOUS_INTERNAL_VIEWER, isAdmin: true };

test('incrementally updated counts equal a full recount, and agree with matchAgent', async () => {
  await fc.assert(
    fc.property(anyHistory, (history) => {
      const counts = new AgentCounts(WATCHED);
      let before: AgentView | undefined;
      for (const after of history.map(buildAgentView)) {
        counts.applyChange(before, after);
        before = after;
        expect(counts).toEqual(new AgentCounts(WATCHED, [after]));
        const isFound = (key: string) =>
          matchAgent(after, ADMIN, { capabilities: [key], statuses: ['healthy'] }) !== undefined;
        expect([...counts.healthyProviders.values()]).toEqual(WATCHED.map(isFound).map(Number));
      }
      counts.applyChange(before, undefined);
      expect(counts).toEqual(new AgentCounts(WATCHED));
    }),
    { numRuns: 40 },
  );
});
