import { findInsertionIndex } from '../../common/collections.js';
import { getTrafficSplit } from '../../domain/agents/traffic-split.js';
import type { AgentChangeEvent } from '../../registry/agent-registry.js';
import {
  createInstanceComparator,
  getCapabilityRank,
  type AgentView,
  type InstanceView,
} from '../../registry/agent-view.js';
import { findMatchingVariant, type Filter } from '../../registry/match.js';

/** Above this, one pass over all instances is cheaper than a search for each changed one. */
const MAX_CHANGED_INSTANCES = 16;

/** A change to an agent that exists both before and after it. */
export type Transition = Pick<AgentChangeEvent, 'instances'> & {
  before: AgentView;
  after: AgentView;
};

/** True if only instances changed, and none of them matches `filter` before or after. */
export function isOutsideFilter({ before, after, instances }: Transition, filter: Filter): boolean {
  const isMatch = (instance?: InstanceView): unknown =>
    instance && findMatchingVariant(instance, filter);
  return (
    before.agent === after.agent &&
    before.instances.length > 0 &&
    after.instances.length > 0 &&
    !instances.some((change) => isMatch(change.before) || isMatch(change.after))
  );
}

/**
 * Returns the views without the instances that cannot affect the result of `diffEntries`, so that
 * its cost is independent of the agent's size. Those that remain are the changed instances, the
 * match that precedes each, and the best match.
 */
export function narrowTransition(
  transition: Transition,
  filter: Filter,
): Pick<Transition, 'before' | 'after'> {
  const { before, after, instances } = transition;
  if (instances.length > MAX_CHANGED_INSTANCES || !isLocalChange(transition, filter))
    return transition;
  const changedBefore = instances.flatMap((change) => change.before ?? []);
  const changedAfter = instances.flatMap((change) => change.after ?? []);
  const context = new Set([
    ...listContext(before, changedBefore, filter),
    ...listContext(after, changedAfter, filter),
  ]).difference(new Set([...changedBefore, ...changedAfter]));
  const narrowView = (view: AgentView, changed: InstanceView[]): AgentView => ({
    ...view,
    instances: [...context, ...changed].sort(createInstanceComparator(view.agent)),
  });
  return { before: narrowView(before, changedBefore), after: narrowView(after, changedAfter) };
}

/**
 * False if an instance's weight depends on the others, or if a match does not list the instances
 * in the view's order, because their cards match with different ranks.
 */
function isLocalChange({ before, after }: Transition, { capabilities, skills }: Filter): boolean {
  if (getTrafficSplit(before.agent) ?? getTrafficSplit(after.agent)) return false;
  return [...(capabilities ?? []), ...(skills ?? [])].every((key) => {
    const ranks = new Set<number | undefined>();
    for (const { cards } of [before, after])
      for (const card of cards) ranks.add(getCapabilityRank(card, key));
    ranks.delete(undefined);
    return ranks.size <= 1;
  });
}

function listContext(
  { agent, instances }: AgentView,
  changed: InstanceView[],
  filter: Filter,
): InstanceView[] {
  const isMatch = (instance: InstanceView): boolean => !!findMatchingVariant(instance, filter);
  const compare = createInstanceComparator(agent);
  const predecessors = changed.flatMap((instance) => {
    for (let index = findInsertionIndex(instances, instance, compare) - 1; index >= 0; index--)
      if (isMatch(instances[index] as InstanceView)) return instances[index] as InstanceView;
    return [];
  });
  // A view without instances would match as an offline agent.
  const best = instances.find(isMatch) ?? instances[0];
  return best ? [best, ...predecessors] : [];
}
