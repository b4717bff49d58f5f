import { DEFAULT_NAMESPACE, toAgentKey } from '../../domain/agents/namespace.js';
import type { SetView } from '../../ingestion/apply/apply.schemas.js';
import type { Change } from './change.js';
import type { Members } from './resource-definitions.js';

const MAX_HINT_MEMBERS = 10;

export type SetEntry = SetView['members'][number];

/** True if pruning removes the member only from its set. `resource` is its stored state. */
export function isRetained({ member, isShared }: SetEntry, resource?: Members): boolean {
  const isMoved = resource !== undefined && resource.namespace !== member.namespace;
  return isShared || isMoved || (member.kind === 'namespace' && member.id === DEFAULT_NAMESPACE);
}

/** Counts the agents in `namespace` that have no lease other than those of `prunedEntries`. */
export function countDeletedAgents(prunedEntries: SetEntry[], namespace: string): number {
  const leases = prunedEntries.filter(
    ({ member }) => member.kind === 'agent' && member.namespace === namespace,
  );
  return [...Map.groupBy(leases, ({ member }) => member.id).values()].filter(
    (entries) => entries.length === entries[0]?.leaseCount,
  ).length;
}

/** Returns a suffix for a `limit_reached` error, which is empty if `surplus` has no instance to remove. */
export function formatLimitHint(surplus: SetEntry[], failedChanges: Change[]): string {
  const names = surplus.flatMap(({ member, url, isShared }) => {
    // A failed item has no member, so its stored instance is in `surplus` too.
    const isListed = failedChanges.some(
      ({ id, key }) => id === member.id && key?.startsWith(`${url} `),
    );
    if (member.kind !== 'agent' || !url || isShared || isListed) return [];
    return `${toAgentKey(member.namespace, member.id)} (${url})`;
  });
  if (names.length === 0) return '';
  return ` Pruning runs last, so first use \`rollcall remove\` on the set's ${names.length} surplus member(s), such as ${names.slice(0, MAX_HINT_MEMBERS).join(', ')}.`;
}
