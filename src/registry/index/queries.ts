// The questions that the read APIs ask of the index. Each is answered synchronously, so from one
// state of the registry.
import { sum } from '../../common/collections.js';
import type { Viewer } from '../../domain/agents/access.js';
import type { AgentView } from '../agent-view.js';
import { hasMatch, matchAgent, type Filter } from '../match.js';
import type { AgentIndex } from './agent-index.js';
import {
  countSlots,
  forEachSlot,
  intersectPostings,
  listSlots,
  SlotSet,
  type Posting,
} from './postings.js';
import { getCapabilityClause, selectRows } from './selection.js';

/** Matching this many rows one by one costs less than the bitset operations of a query. */
const MAX_CANDIDATE_ROWS = 64;

/** The required capability with the fewest rows. Only its agents can affect the result. */
export function getMostSelectiveKey(index: AgentIndex, filter: Filter): string | undefined {
  const { capabilities = [], skills = [], tags = [] } = filter;
  return [...capabilities, ...skills, ...tags].sort(
    (a, b) => countCapabilityRows(index, a) - countCapabilityRows(index, b),
  )[0];
}

/** An upper bound: a row counts once for each kind of capability that `key` is on its card. */
export function countCapabilityRows(index: AgentIndex, key: string): number {
  return sum(getCapabilityClause(index, key).map(countSlots));
}

/** If `filter` requires a rare capability, returns all agents that have it, whoever may view them. */
export function listCandidates(index: AgentIndex, filter: Filter): AgentView[] | undefined {
  const key = getMostSelectiveKey(index, filter);
  if (key === undefined || countCapabilityRows(index, key) > MAX_CANDIDATE_ROWS) return undefined;
  const views = new Set<AgentView>();
  forEachSlot(getCapabilityClause(index, key), (slot) =>
    views.add(index.rows.get(slot).agent.view),
  );
  return [...views];
}

/** The rows of `posting` that match. If it has few, the result also has those that do not. */
export function listCandidateRows(
  index: AgentIndex,
  viewer: Viewer,
  filter: Filter,
  posting: Posting | undefined,
): Iterable<number> {
  if (countSlots(posting) <= MAX_CANDIDATE_ROWS) return listSlots(posting);
  return intersectPostings(selectRows(index, viewer, filter), [posting]);
}

export function hasMatchingAgent(index: AgentIndex, viewer: Viewer, filter: Filter): boolean {
  const candidates = listCandidates(index, filter);
  if (candidates) return hasMatch(candidates, viewer, filter);
  return !selectRows(index, viewer, filter).isEmpty();
}

/** In unspecified order. */
export function findMatchingAgents(index: AgentIndex, viewer: Viewer, filter: Filter): AgentView[] {
  const candidates = listCandidates(index, filter);
  if (candidates) return candidates.filter((view) => matchAgent(view, viewer, filter));
  const { rows } = index;
  const views: AgentView[] = [];
  const seenAgents = new SlotSet();
  selectRows(index, viewer, filter).forEach((slot) => {
    const agentSlot = rows.agentSlots[slot] as number;
    if (seenAgents.has(agentSlot)) return;
    seenAgents.add(agentSlot);
    views.push(rows.get(slot).agent.view);
  });
  return views;
}

/** The number of agents that have a row in `slots`. */
export function countAgents({ rows, fields }: AgentIndex, slots: SlotSet): number {
  const siblings = intersectPostings(slots.clone(), [fields.flag.get('hasSibling')]);
  const agents = new SlotSet();
  siblings.forEach((slot) => agents.add(rows.agentSlots[slot] as number));
  return slots.size() - siblings.size() + agents.size();
}
