import type { Entry } from '../api/types.js';

/** How long an agent counts as failing after it goes offline. */
const RECENTLY_OFFLINE_MS = 3_600_000;
/** Offline reasons that are neither a failure nor a deregistration. */
const ADMINISTRATIVE_REASONS = new Set(['suspended', 'pending_approval', 'card_rejected']);

/** True if the agent is healthy but has an unhealthy instance. */
export function isDegraded({ status, instances }: Entry): boolean {
  return status === 'healthy' && instances.some((instance) => instance.status === 'unhealthy');
}

export function isFailing({ status, reason, since }: Entry, now: number): boolean {
  if (status !== 'offline') return status === 'unhealthy';
  return !ADMINISTRATIVE_REASONS.has(reason) && now - Date.parse(since) < RECENTLY_OFFLINE_MS;
}

const RANK_BY_STATUS = { unhealthy: 0, unknown: 2, draining: 3, healthy: 4, offline: 5 };

/** Failing agents first, most recent first. Ties are sorted by id, so that the row order is stable. */
export function sortBySeverity(agents: Iterable<Entry>, now: number): Entry[] {
  const ranked = Array.from(agents, (agent) => {
    const rank = isFailing(agent, now) ? 0 : isDegraded(agent) ? 1 : RANK_BY_STATUS[agent.status];
    return { agent, rank, since: rank === 0 ? Date.parse(agent.since) : 0 };
  });
  return ranked
    .sort((a, b) => a.rank - b.rank || b.since - a.since || (a.agent.id < b.agent.id ? -1 : 1))
    .map(({ agent }) => agent);
}

/** Filters by the query parameters `status`, `trust`, `owner` and `capability`. */
export function createFilterPredicate(query: URLSearchParams): (agent: Entry) => boolean {
  const [statuses, trusts] = ['status', 'trust'].map((name) => query.get(name)?.split(','));
  const [owner, capability] = [query.get('owner'), query.get('capability')];
  return (agent) =>
    (statuses?.includes(agent.status) ?? true) &&
    (trusts?.includes(agent.trust) ?? true) &&
    (!owner || agent.owner === owner) &&
    (!capability || agent.capabilities.includes(capability));
}

const searchTextCache = new WeakMap<Entry, string>();

/** Matches an agent whose search text contains every word of `search`. */
export function createSearchPredicate(search: string): (agent: Entry) => boolean {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (agent) => words.every((word) => getSearchText(agent).includes(word));
}

function getSearchText(agent: Entry): string {
  let text = searchTextCache.get(agent);
  if (text === undefined) {
    const { id, name, description, owner, capabilities, instances } = agent;
    const instanceTerms = instances.flatMap(({ url, labels }) => [
      url,
      ...Object.entries(labels).map((label) => label.join('=')),
    ]);
    text = [id, name, description, owner, ...capabilities, ...instanceTerms]
      .join('\n')
      .toLowerCase();
    searchTextCache.set(agent, text);
  }
  return text;
}
