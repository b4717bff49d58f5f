import type { AgentState } from '../../domain/agents/agent.js';
import type { Change } from '../../platform/change-log/change.js';
import { applyEdits } from '../../registry/agent-edits.js';
import type { AgentChangeEvent } from '../../registry/agent-registry.js';
import type { AgentView } from '../../registry/agent-view.js';
import { updateAgentView } from '../../registry/view-update.js';

/**
 * Yields the transitions that `changes` caused, in reverse order. `getAgentViewAtEnd` returns an
 * agent as of the last change. Each edit has `before` and `after`, so inverting it gives the
 * earlier state.
 */
export function* reconstructTransitions(
  changes: Change[],
  getAgentViewAtEnd: (id: string) => AgentView | undefined,
): Generator<AgentChangeEvent> {
  const earlierViews = new Map<string, AgentView | undefined>();
  for (const change of changes.toReversed()) {
    const after = earlierViews.has(change.subject)
      ? earlierViews.get(change.subject)
      : getAgentViewAtEnd(change.subject);
    const undone = updateAgentView(after, undoChange(after?.state, change));
    const before = undone.after;
    const instances = undone.instances.map((undo) => ({ before: undo.after, after: undo.before }));
    earlierViews.set(change.subject, before);
    yield { before, after, instances, change };
  }
}

function undoChange(state: AgentState | undefined, { edits }: Change): AgentState | undefined {
  return applyEdits(
    state,
    edits.map(({ table, before, after }) => ({ table, before: after, after: before })),
  );
}
