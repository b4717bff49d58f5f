import type { Viewer } from '../../domain/agents/access.js';
import { getCardKey, listVariants, type AgentView } from '../../registry/agent-view.js';
import { matchAgent, type Filter, type Match } from '../../registry/match.js';

/** The set of agents to search. */
export interface Selection {
  viewer: Viewer;
  filter: Filter;
  /** An additional predicate, for protocol filters that `Filter` cannot express. */
  condition?: (match: Match) => boolean;
}

export function matchSelection(
  view: AgentView,
  { viewer, filter, condition }: Selection,
): Match | undefined {
  const result = matchAgent(view, viewer, filter);
  return result && (condition?.(result) ?? true) ? result : undefined;
}

/** Like `matchSelection`, restricted to the instances that have a card in `cardKeys`. */
export function matchSelectionByCards(
  view: AgentView,
  cardKeys: string[],
  selection: Selection,
): Match | undefined {
  if (view.cards.length === 1) return matchSelection(view, selection);
  const instances = view.instances.flatMap((instance) => {
    const [first, ...alternatives] = listVariants(instance).filter(({ card }) =>
      cardKeys.includes(getCardKey(card)),
    );
    return first ? { ...first, alternatives } : [];
  });
  // An empty `instances` would be matched as an offline agent.
  if (instances.length === 0 && view.instances.length > 0) return undefined;
  const result = matchSelection({ ...view, instances }, selection);
  return result && cardKeys.includes(getCardKey(result.card)) ? { ...result, view } : undefined;
}
