import { findInsertionIndex } from '../common/collections.js';
import { diffItems, type ItemChange } from '../common/diff.js';
import { findAffectedInstanceIds, hasReplacedCard } from '../domain/agents/affected-instances.js';
import type { AgentState } from '../domain/agents/agent.js';
import { createCardExtender } from '../domain/agents/capability-reviews.js';
import {
  assembleAgentView,
  buildAgentView,
  buildInstanceViews,
  createInstanceComparator,
  findInstanceViews,
  type AgentView,
  type InstanceView,
} from './agent-view.js';

export type InstanceChange = ItemChange<InstanceView>;

export interface ViewUpdate {
  after: AgentView | undefined;
  /** Exactly the members of `AgentView.instances` that were added, replaced or removed. */
  instances: readonly InstanceChange[];
}

/**
 * Returns a view that equals `buildAgentView(state)`, and shares each unaffected `InstanceView`
 * with `before`. It rebuilds only the instances whose records, leases or overrides differ, unless
 * an input that all instances share has changed.
 */
export function updateAgentView(
  before: AgentView | undefined,
  state: AgentState | undefined,
): ViewUpdate {
  if (!before || !state) {
    const after = state && buildAgentView(state);
    return { after, instances: diffItems(before?.instances, after?.instances, getInstanceId) };
  }
  const knownCards = hasReplacedCard(before.state, state) ? [] : before.cards;
  const extendCard = createCardExtender(state.agent, knownCards);
  const ids = findAffectedInstanceIds(before.state, state);
  const previousInstances = ids
    ? findInstanceViews(before, ids)
    : [...before.instances, ...before.excludedInstances];
  const previousById = new Map(
    previousInstances.map((instance) => [getInstanceId(instance), instance]),
  );
  const outdated = groupByExclusion(previousInstances);
  const rebuilt = groupByExclusion(
    buildInstanceViews(state, extendCard, ids).map((instance) => {
      const previous = previousById.get(getInstanceId(instance));
      return previous && isSameInstance(previous, instance) ? previous : instance;
    }),
  );
  return {
    after: assembleAgentView(
      state,
      replaceInstances(before.instances, outdated.listed, rebuilt.listed, state),
      replaceInstances(before.excludedInstances, outdated.excluded, rebuilt.excluded, state),
      extendCard,
    ),
    instances: diffItems(outdated.listed, rebuilt.listed, getInstanceId),
  };
}

export function getInstanceId({ record }: InstanceView): string {
  return record.id;
}

function groupByExclusion(
  instances: InstanceView[],
): Record<'listed' | 'excluded', InstanceView[]> {
  const { listed = [], excluded = [] } = Object.groupBy(instances, ({ lease }) =>
    lease.violation ? 'excluded' : 'listed',
  );
  return { listed, excluded };
}

/** `instances`, `added` and the result are sorted. */
function replaceInstances(
  instances: readonly InstanceView[],
  removed: readonly InstanceView[],
  added: readonly InstanceView[],
  { agent }: AgentState,
): readonly InstanceView[] {
  if (removed.length + added.length === 0) return instances;
  const compare = createInstanceComparator(agent);
  // If only some are removed, `compare` is the comparator that sorted `instances`.
  const sorted = removed.length === instances.length ? [] : instances.slice();
  if (sorted.length > 0)
    for (const instance of removed) sorted.splice(findInsertionIndex(sorted, instance, compare), 1);
  for (const instance of added)
    sorted.splice(findInsertionIndex(sorted, instance, compare), 0, instance);
  // A copy has no spare capacity, unlike an array that has grown.
  return sorted.slice();
}

function isSameInstance(a: InstanceView, b: InstanceView): boolean {
  const { alternatives, fetchedLeases } = a;
  return (
    isShallowEqual(a, { ...b, alternatives, fetchedLeases }) &&
    isShallowEqual(fetchedLeases, b.fetchedLeases) &&
    alternatives.length === b.alternatives.length &&
    b.alternatives.every((variant, index) =>
      isSameInstance(alternatives[index] as InstanceView, variant),
    )
  );
}

function isShallowEqual<T extends object>(a: T, b: T): boolean {
  const keys = Object.keys(a) as (keyof T)[];
  return keys.length === Object.keys(b).length && keys.every((key) => a[key] === b[key]);
}
