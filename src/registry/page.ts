import type { Viewer } from '../domain/agents/access.js';
import { TopK } from '../common/top-k.js';
import { compareText } from '../common/text.js';
import { getStatusRank, type AgentView } from './agent-view.js';
import { matchAgent, type Filter, type Match } from './match.js';
import type { ViewChange } from './recent-changes.js';

/** Matches sort in ascending order of these components. */
export type SortKey = readonly [status: number, matchRank: number, priority: number, id: string];

export interface PageRequest {
  limit: number;
  after?: SortKey;
}

export interface Page {
  matches: Match[];
  /** The match count across all pages. */
  total: number;
  hasMore: boolean;
  /** The sort key of the first match after the page. */
  nextKey?: SortKey;
}

interface RankedMatch {
  match: Match;
  key: SortKey;
}

/** Matches each of `views`. `findPage` uses the index to select them. */
export function scanPage(
  views: Iterable<AgentView>,
  viewer: Viewer,
  filter: Filter,
  { limit, after }: PageRequest,
): Page {
  const topK = new TopK<RankedMatch>(limit + 1, (a, b) => compareSortKeys(a.key, b.key));
  let total = 0;
  for (const view of views) {
    const match = matchAgent(view, viewer, filter);
    if (!match) continue;
    total++;
    const key = getSortKey(match);
    if (after && compareSortKeys(key, after) <= 0) continue;
    topK.add({ match, key });
  }
  const ranked = topK.toSorted();
  const nextKey = ranked[limit]?.key;
  const matches = ranked.slice(0, limit).map(({ match }) => match);
  return { matches, total, hasMore: nextKey !== undefined, nextKey };
}

/** Returns the `total` of `page` after `changes`, or undefined if they may alter anything else. */
export function updateTotal(
  { total, nextKey }: Page,
  changes: readonly ViewChange[],
  viewer: Viewer,
  filter: Filter,
  { after: cursor }: PageRequest,
): number | undefined {
  const isOutsidePage = (key: SortKey): boolean =>
    (cursor !== undefined && compareSortKeys(key, cursor) <= 0) ||
    (nextKey !== undefined && compareSortKeys(key, nextKey) > 0);
  let updatedTotal = total;
  for (const { before, after } of changes) {
    const oldMatch = before && matchAgent(before, viewer, filter);
    const newMatch = after && matchAgent(after, viewer, filter);
    if ([oldMatch, newMatch].some((match) => match && !isOutsidePage(getSortKey(match))))
      return undefined;
    updatedTotal += Number(newMatch !== undefined) - Number(oldMatch !== undefined);
  }
  return updatedTotal;
}

export function getSortKey({ view, instances: [bestInstance], matchRank }: Match): SortKey {
  return [getStatusRank(bestInstance), matchRank, bestInstance?.priority ?? 0, view.agent.id];
}

export function compareSortKeys(a: SortKey, b: SortKey): number {
  return a[0] - b[0] || a[1] - b[1] || a[2] - b[2] || compareText(a[3], b[3]);
}
