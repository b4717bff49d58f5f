// Capability names and their counts, among a given set of visible rows.
import { ensureCapacity } from '../../common/typed-arrays.js';
import { resolveAlias } from '../../domain/cards/card.js';
import { ASSUMED_HEALTHY_RANK, getStatusRank } from '../agent-view.js';
import type { AgentIndex } from './agent-index.js';
import { forEachSlot, listSlots, type SlotSet } from './postings.js';
import { getCapabilityClause } from './selection.js';
import { CAPABILITY_FIELDS } from './terms.js';

const OFFLINE_RANK = getStatusRank(undefined);

/** By agent slot: 1 plus the best status rank so far. All zero between calls of `countProviders`. */
let bestRanks = new Uint8Array(0);

export interface ProviderCounts {
  /** Not counting those that are offline. */
  agents: number;
  healthy: number;
  offline: number;
}

/** Includes aliases. A live iterator, so it may repeat a key that changes meanwhile. */
export function* listCapabilityNames({ fields }: AgentIndex): Generator<string> {
  for (const [position, field] of CAPABILITY_FIELDS.entries()) {
    const earlierFields = CAPABILITY_FIELDS.slice(0, position);
    for (const key of fields[field].listValues())
      if (earlierFields.every((earlier) => fields[earlier].get(key) === undefined)) yield key;
  }
}

/** True if the card of one of `visible` has `key` as the name of a capability, not as an alias. */
export function isCapabilityName(index: AgentIndex, visible: SlotSet, key: string): boolean {
  const isAlias = index.fields.alias.get(key) !== undefined;
  return getCapabilityClause(index, key).some((posting) => {
    for (const slot of listSlots(posting)) {
      if (!visible.has(slot)) continue;
      if (!isAlias || resolveAlias(index.rows.get(slot).card.profile, key) === key) return true;
    }
    return false;
  });
}

export function countProviders(index: AgentIndex, visible: SlotSet, key: string): ProviderCounts {
  const { agentSlots, statusRanks } = index.rows;
  const ranks = (bestRanks = ensureCapacity(bestRanks, index.agentSlots.size));
  const providers: number[] = [];
  forEachSlot(getCapabilityClause(index, key), (slot) => {
    if (!visible.has(slot)) return;
    const agentSlot = agentSlots[slot] as number;
    if (!ranks[agentSlot]) providers.push(agentSlot);
    ranks[agentSlot] = Math.min(ranks[agentSlot] || Infinity, 1 + (statusRanks[slot] as number));
  });

  const counts = { agents: 0, healthy: 0, offline: 0 };
  for (const agentSlot of providers) {
    const rank = (ranks[agentSlot] as number) - 1;
    ranks[agentSlot] = 0;
    if (rank === OFFLINE_RANK) counts.offline++;
    else counts.agents++;
    if (rank <= ASSUMED_HEALTHY_RANK) counts.healthy++;
  }
  return counts;
}
