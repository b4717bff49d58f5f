import { isDeepStrictEqual } from 'node:util';
import { Problem } from '../../common/problem.js';
import { VISIBILITIES } from '../../domain/agents/agent.js';
import type { ItemOptions, ResolvedAgentItem } from './agent-item.js';

/** The options that belong to the agent, and not to one instance. */
const SHARED_MEMBERS = ['owner', 'visibility', 'scopes', 'trafficSplit', 'deprecation'] as const;

type AgentItem = Pick<ResolvedAgentItem, 'options' | 'hasOwnVisibility'>;

/** Merges the items of one agent: the narrowest visibility, and otherwise the first value that is set. */
export function mergeSharedOptions(items: AgentItem[]): ItemOptions {
  const getRank = ({ visibility }: ItemOptions): number =>
    visibility ? VISIBILITIES.indexOf(visibility) : -1;
  const allOptions = items.map(({ options }) => options);
  const maxRank = Math.max(...allOptions.map(getRank));
  const narrowest = allOptions.filter((options) => getRank(options) === maxRank);
  return Object.fromEntries(
    SHARED_MEMBERS.map((member) => {
      const candidates = member === 'visibility' || member === 'scopes' ? narrowest : allOptions;
      return [member, candidates.find((options) => options[member] !== undefined)?.[member]];
    }),
  );
}

/** Throws if `shared` contradicts `item`. A wider visibility from a flag is only a default. */
export function assertNoContradiction(
  { options, hasOwnVisibility }: AgentItem,
  shared: ItemOptions,
): void {
  const isAccessDefault = !hasOwnVisibility && options.visibility !== shared.visibility;
  for (const member of SHARED_MEMBERS) {
    if (isAccessDefault && (member === 'visibility' || member === 'scopes')) continue;
    if (options[member] === undefined || isDeepStrictEqual(options[member], shared[member]))
      continue;
    const detail = `"${member}" applies to the whole agent, and another of its items sets it to ${JSON.stringify(shared[member])}.`;
    throw new Problem('invalid_request', detail);
  }
}
