import type { Viewer } from '../../domain/agents/access.js';
import { TAG_RANK, type AgentView } from '../agent-view.js';
import { matchAgent, type Filter } from '../match.js';
import {
  compareSortKeys,
  getSortKey,
  scanPage,
  type Page,
  type PageRequest,
  type SortKey,
} from '../page.js';
import type { AgentIndex } from './agent-index.js';
import { intersectPostings, type SlotSet } from './postings.js';
import { countAgents, listCandidates } from './queries.js';
import type { RowKey } from './row-table.js';
import { selectRows } from './selection.js';

const FIRST_ROW: RowKey = { statusRank: -1, priority: -1, agentKey: '', variantId: '' };

/** Equals `scanPage` over all agents, but matches only about as many as the page has. */
export function findPage(
  index: AgentIndex,
  viewer: Viewer,
  filter: Filter,
  request: PageRequest,
): Page {
  const candidates = listCandidates(index, filter);
  if (candidates) return scanPage(candidates, viewer, filter, request);

  const selected = selectRows(index, viewer, filter);
  const sortKeys = new Map<AgentView, SortKey | undefined>();
  const getAgentSortKey = (view: AgentView): SortKey | undefined => {
    const match = matchAgent(view, viewer, filter);
    return match && getSortKey(match);
  };
  // The rows' order lacks the match rank, so each rank contributes a page of its own.
  const views: AgentView[] = [];
  for (const [matchRank, slots] of groupByMatchRank(index, selected, filter)) {
    const found = new Set<AgentView>();
    index.rows.visitInOrder(slots, getStartKey(request.after, matchRank), (row) => {
      const { view } = row.agent;
      const sortKey = sortKeys.getOrInsertComputed(view, getAgentSortKey);
      // An agent is listed at its best row only.
      const rowKey = [row.statusRank, matchRank, row.priority, row.agentKey] as const;
      if (sortKey && compareSortKeys(sortKey, rowKey) === 0) found.add(view);
      // The first may be the cursor's agent, and one more than `limit` proves `hasMore`.
      return found.size < request.limit + 2;
    });
    views.push(...found);
  }
  return { ...scanPage(views, viewer, filter, request), total: countAgents(index, selected) };
}

/** Partitions `selected` by the sum of `getCapabilityRank`. It omits empty sets. */
function groupByMatchRank(
  { fields }: AgentIndex,
  selected: SlotSet,
  { capabilities = [], skills = [] }: Filter,
): Map<number, SlotSet> {
  let groups = new Map(selected.isEmpty() ? [] : [[0, selected]]);
  for (const key of [...capabilities, ...skills]) {
    const nextGroups = new Map<number, SlotSet>();
    const addGroup = (rank: number, slots: SlotSet): void => {
      if (!slots.isEmpty()) nextGroups.set(rank, nextGroups.get(rank)?.union(slots) ?? slots);
    };
    for (const [total, slots] of groups) {
      const remaining = slots.clone();
      for (const [rank, field] of [fields.skillId, fields.skillName].entries()) {
        const posting = field.get(key);
        if (posting === undefined) continue;
        const ranked = intersectPostings(remaining.clone(), [posting]);
        remaining.difference(ranked);
        addGroup(total + rank, ranked);
      }
      addGroup(total + TAG_RANK, remaining);
    }
    groups = nextGroups;
  }
  return groups;
}

/** The first row of `matchRank` that does not precede the cursor `after`. */
function getStartKey(after: SortKey | undefined, matchRank: number): RowKey {
  if (!after) return FIRST_ROW;
  const [statusRank, cursorRank, priority, agentKey] = after;
  if (matchRank === cursorRank) return { ...FIRST_ROW, statusRank, priority, agentKey };
  return { ...FIRST_ROW, statusRank: matchRank < cursorRank ? statusRank + 1 : statusRank };
}
