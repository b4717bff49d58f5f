// Converts sets of the registry's rows to masks over the search index's cards.
import { TimeSlice } from '../../common/time-slice.js';
import { ReusableBuffer } from '../../common/typed-arrays.js';
import { getCardKey } from '../../registry/agent-view.js';
import type { AgentIndex } from '../../registry/index/agent-index.js';
import type { SlotSet } from '../../registry/index/postings.js';
import type { RowTable } from '../../registry/index/row-table.js';
import { applyFilter, selectVisibleRows } from '../../registry/index/selection.js';
import type { CardSlots } from './card-slots.js';
import type { Mask } from './scores.js';
import { matchSelectionByCards, type Selection } from './selection.js';

const buffers = {
  visible: new ReusableBuffer(new Uint8Array(0)),
  selected: new ReusableBuffer(new Uint8Array(0)),
};

/** Valid until the next call of `buildMasks`. */
export interface Masks {
  visible: Mask;
  /** 0 for a card that does not match the filter, and otherwise 1 plus its best status rank. */
  selected: Mask;
}

/** Links each changed row to its card while yielding to the event loop, so that `buildMasks` is fast. */
export async function linkRowsToCards({ rows }: AgentIndex, cards: CardSlots): Promise<void> {
  const slice = new TimeSlice();
  const findUnlinked = (start: number): number =>
    rows.cardSlots.subarray(0, rows.slots.size).indexOf(0, start);
  for (let slot = findUnlinked(0); slot >= 0; slot = findUnlinked(slot + 1)) {
    if (rows.has(slot)) linkRow(rows, cards, slot);
    if (slice.isExpired) await slice.yieldToEventLoop();
  }
}

export function buildMasks(index: AgentIndex, cards: CardSlots, selection: Selection): Masks {
  const toMask = (slots: SlotSet, buffer: ReusableBuffer<Uint8Array>): Mask => {
    const { rows } = index;
    const mask = buffer.getZeroed(cards.size);
    slots.forEach((slot) => {
      const cardSlot = rows.cardSlots[slot] || linkRow(rows, cards, slot);
      const value = 1 + (rows.statusRanks[slot] as number);
      if (value < (mask[cardSlot] || Infinity)) mask[cardSlot] = value;
    });
    // Set by the rows whose agent is not indexed yet.
    mask[0] = 0;
    return mask;
  };
  const slots = selectVisibleRows(index, selection.viewer);
  const visible = toMask(slots, buffers.visible);
  return {
    visible,
    selected: toMask(applyFilter(index, slots, selection.filter), buffers.selected),
  };
}

/** Removes from `selected` the cards that fail `selection.condition`, among those with a `score`. */
export async function applyCondition(
  index: AgentIndex,
  cards: CardSlots,
  selection: Selection,
  selected: Mask,
  scores?: Float32Array,
): Promise<void> {
  if (!selection.condition) return;
  const slice = new TimeSlice();
  for (let slot = 1; slot < selected.length; slot++) {
    const card = selected[slot] && scores?.[slot] !== 0 ? cards.getCard(slot)?.card : undefined;
    if (!card) continue;
    const view = index.getView(card.agentId);
    if (!view || !matchSelectionByCards(view, [getCardKey(card)], selection)) selected[slot] = 0;
    if (slice.isExpired) await slice.yieldToEventLoop();
  }
}

/** A card leaves the search index only after its rows have changed, which unlinks them. */
function linkRow(rows: RowTable, cards: CardSlots, slot: number): number {
  const { card } = rows.get(slot);
  rows.cardSlots[slot] = cards.findCard(card)?.slot ?? 0;
  // A card that is newer than the search is represented by its predecessor, without a link.
  return rows.cardSlots[slot] || (cards.getAgentCards(card.agentId)[0]?.slot ?? 0);
}
