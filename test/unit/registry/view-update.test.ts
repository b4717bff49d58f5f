import * as fc from 'fast-check';
import { patchInstance } from '../../../src/domain/agents/manage.js';
import { applyEdits } from '../../../src/registry/agent-edits.js';
import { buildAgentView, type AgentView } from '../../../src/registry/agent-view.js';
import {
  getInstanceId,
  updateAgentView,
  type ViewUpdate,
} from '../../../src/registry/view-update.js';
import { NOW } from '../../support/agent-steps.js';
import { anyFleetLog, registerInstance } from '../../support/fleet-history.js';

async function assertForEachUpdate(
  check: (update: ViewUpdate, before: AgentView | undefined) => void,
): Promise<void> {
  await fc.assert(
    fc.property(anyFleetLog, (log) => {
      let view: AgentView | undefined;
      for (const { edits } of log) {
        const update = updateAgentView(view, applyEdits(view?.state, edits));
        check(update, view);
        view = update.after;
      }
    }),
    { seed: 18, numRuns: 30 },
  );
}

describe('updateAgentView', () => {
  it('equals buildAgentView after any change', async () => {
    await assertForEachUpdate(({ after }) => {
      expect(after).toEqual(after && buildAgentView(after.state));
    });
  });

  it('lists exactly the instances that were added, replaced or removed', async () => {
    await assertForEachUpdate(({ after, instances }, before) => {
      const [previous, current] = [new Set(before?.instances), new Set(after?.instances)];
      const removed = new Set(instances.flatMap((change) => change.before ?? []));
      const added = new Set(instances.flatMap((change) => change.after ?? []));
      expect(removed.symmetricDifference(previous.difference(current)).size).toBe(0);
      expect(added.symmetricDifference(current.difference(previous)).size).toBe(0);
      expect(instances.length).toBe(new Set([...removed, ...added].map(getInstanceId)).size);
    });
  });

  it('gives each instance a card that is a member of `cards`', async () => {
    await assertForEachUpdate(({ after }) => {
      expect(after?.instances.filter(({ card }) => !after.cards.includes(card)) ?? []).toEqual([]);
    });
  });

  it.each([
    ['a registration with a new card', 'i9'],
    ['a drain', 'i1'],
  ])('keeps the identity of the other instances after %s', (_name, instanceId) => {
    const options = { capabilities: ['x'] };
    const state = registerInstance(registerInstance(undefined, 0, options), 1, options);
    const before = buildAgentView(state);

    const { after, instances } = updateAgentView(
      before,
      instanceId === 'i9'
        ? registerInstance(state, 9, options, { cardIndex: 1 })
        : patchInstance(state, instanceId, { draining: true }, NOW),
    );

    expect(instances.map((change) => change.after?.record.id)).toEqual([instanceId]);
    expect(after?.instances[0]).toBe(before.instances[0]);
  });
});
