import { getId } from '../../common/diff.js';
import { createIncrementalReducer, createKeyIndex } from '../../common/incremental-reducer.js';
import type { AgentState, LeaseRecord } from './agent.js';

/** A card, with the `capabilities` option of the leases that reference it. */
export type CardUse = Pick<LeaseRecord, 'cardDigest' | 'capabilities'>;

const indexLeases = createKeyIndex<LeaseRecord>(getId);

/** A group is replaced, not modified, so a caller may retain it. */
const groupLeases = createIncrementalReducer<LeaseRecord, Map<string, readonly LeaseRecord[]>>({
  getKey: getId,
  create: () => new Map(),
  add: (groups, lease) =>
    groups.set(lease.instanceId, (groups.get(lease.instanceId) ?? []).concat([lease])),
  remove(groups, lease) {
    const remaining = groups.get(lease.instanceId)?.filter((other) => other !== lease);
    if (remaining?.length) groups.set(lease.instanceId, remaining);
    else groups.delete(lease.instanceId);
  },
});

const countCardUses = createIncrementalReducer<LeaseRecord, CardUseCounts>({
  getKey: getId,
  create: () => new Map(),
  add: (counts, lease) => addCardUse(counts, lease, 1),
  remove: (counts, lease) => addCardUse(counts, lease, -1),
});

type CardUseCounts = Map<string, CardUse & { count: number }>;

function addCardUse(
  counts: CardUseCounts,
  { cardDigest, capabilities }: CardUse,
  delta: number,
): void {
  const key = capabilities ? cardDigest + JSON.stringify(capabilities) : cardDigest;
  const use = counts.getOrInsert(key, { cardDigest, capabilities, count: 0 });
  if ((use.count += delta) === 0) counts.delete(key);
}

export function findLease({ leases }: AgentState, id: string): LeaseRecord | undefined {
  return indexLeases(leases).get(id);
}

/** In no particular order. */
export function getInstanceLeases(
  { leases }: Pick<AgentState, 'leases'>,
  instanceId: string,
): readonly LeaseRecord[] {
  return groupLeases(leases).get(instanceId) ?? [];
}

/** The distinct uses among the agent's leases, in no particular order. */
export function listCardUses({ leases }: Pick<AgentState, 'leases'>): CardUse[] {
  return [...countCardUses(leases).values()];
}
