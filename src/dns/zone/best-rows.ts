import { TopK } from '../../common/top-k.js';
import type { SlotSet } from '../../registry/index/postings.js';
import type { RowTable } from '../../registry/index/row-table.js';
import { computeScore, TOP_K_SIZE, TOP_K_TTL_MS } from './instance-top-k.js';

const UINT32_RANGE = 2 ** 32;

/**
 * The `TOP_K_SIZE` best of `slots`, from the table's typed arrays alone. Ties are broken alike
 * within each period of `TOP_K_TTL_MS`, so an answer that is built again reuses its encoded targets.
 */
export function selectBestRows(rows: RowTable, slots: SlotSet): number[] {
  const { statusRanks, priorities, weights } = rows;
  const seed = hashInteger(Math.floor(performance.now() / TOP_K_TTL_MS));
  const topK = new TopK<{ slot: number; score: number }>(TOP_K_SIZE, (a, b) => a.score - b.score);
  slots.forEach((slot) => {
    const score =
      computeScore(
        statusRanks[slot] as number,
        priorities[slot] as number,
        weights[slot] as number,
      ) +
      hashInteger(slot ^ seed) / UINT32_RANGE;
    if (score < (topK.threshold?.score ?? Infinity)) topK.add({ slot, score });
  });
  return topK.toSorted().map(({ slot }) => slot);
}

function hashInteger(value: number): number {
  const product = Math.imul(value ^ (value >>> 16), 0x9e3779b1);
  return Math.imul(product ^ (product >>> 15), 0x85ebca6b) >>> 0;
}
