import { z } from 'zod';
import { compareText } from '../../common/text.js';
import { getCardKey } from '../../registry/agent-view.js';
import type { AgentIndex } from '../../registry/index/agent-index.js';
import type { Match } from '../../registry/match.js';
import { TopK } from '../../common/top-k.js';
import { getSkill, type CardSlots, type IndexedCard, type SkillName } from './card-slots.js';
import type { Mask, Scores } from './scores.js';
import { matchSelectionByCards, type Selection } from './selection.js';
import { ReusableBuffer } from '../../common/typed-arrays.js';

/**
 * In a rollout, an instance is listed if its card has at least this fraction of the agent's best
 * score.
 */
const MIN_RELATIVE_SCORE = 0.9;

const buffers = {
  hits: new ReusableBuffer(new Uint32Array(0)),
  ordinals: new ReusableBuffer(new Uint32Array(0)),
};

/** The sort key of a hit: score (descending), status rank, agent id. */
export const hitSortKeySchema = z.tuple([z.number(), z.number(), z.string()]);
export type HitSortKey = z.infer<typeof hitSortKeySchema>;

export interface Hit extends Match {
  /** In (0, 1]. Comparable only within one query, and independent of trust. */
  score: number;
  skill?: SkillName;
  sortKey: HitSortKey;
}

export interface HitPage {
  matches: Hit[];
  total: number;
  hasMore: boolean;
}

/**
 * The agents that match one query. Valid only within `SearchIndex.read`, since slots and buffers
 * are reused.
 */
export class Ranking {
  /** The slot of each matching agent's best card. */
  private readonly hits: Uint32Array;

  constructor(
    private readonly agents: AgentIndex,
    private readonly slots: CardSlots,
    private readonly selection: Selection,
    private readonly scores: Scores,
    private readonly selected: Mask,
  ) {
    this.hits = this.findBestCards();
  }

  /** The ids of all matching agents, in unspecified order. */
  listAgentIds(): string[] {
    return Array.from(this.hits, (slot) => this.getAgentId(slot));
  }

  getPage(limit: number, after?: HitSortKey): HitPage {
    const startKey = after && this.refreshSortKey(after);
    const remaining = startKey
      ? this.hits.filter((slot) => this.isAfter(slot, startKey))
      : this.hits;
    const topK = new TopK<number>(limit, (a, b) => this.compareSlots(a, b));
    const { values } = this.scores;
    // Most hits score below `minScore`, a lower bound for the page, and skip the full comparison.
    let minScore = 0;
    let aboveMinCount = 0;
    for (let index = 0; index < remaining.length; index++) {
      const slot = remaining[index] ?? 0;
      const score = values[slot] ?? 0;
      if (score < minScore) continue;
      topK.add(slot);
      if (score > minScore && ++aboveMinCount % limit === 0)
        minScore = this.getScore(topK.toSorted().at(-1) ?? 0);
    }
    return {
      matches: topK.toSorted().flatMap((slot) => this.toHit(slot) ?? []),
      total: this.hits.length,
      hasMore: remaining.length > limit,
    };
  }

  /** Iterates over every slot, so it reads the arrays directly. */
  private findBestCards(): Uint32Array {
    const { slots, selected } = this;
    const { values } = this.scores;
    const hits = buffers.hits.getZeroed(selected.length);
    // By agent slot: the agent's 1-based index in `hits`.
    const ordinals = buffers.ordinals.getZeroed(slots.size);
    let count = 0;
    for (let slot = 1; slot < selected.length; slot++) {
      if (!values[slot] || !selected[slot]) continue;
      const ordinal = (ordinals[slots.getAgentSlot(slot)] ||= ++count);
      const bestSlot = hits[ordinal - 1];
      if (!bestSlot || this.compareSlots(slot, bestSlot) < 0) hits[ordinal - 1] = slot;
    }
    return hits.subarray(0, count);
  }

  /**
   * Adding or removing an agent changes all scores, so the cursor uses its agent's current score.
   */
  private refreshSortKey(previousKey: HitSortKey): HitSortKey {
    const [best] = this.getMatchingCards(previousKey[2]);
    return best ? [this.getScore(best.slot), previousKey[1], previousKey[2]] : previousKey;
  }

  private toHit(slot: number): Hit | undefined {
    const score = this.getScore(slot);
    const agentId = this.getAgentId(slot);
    const cards = this.getMatchingCards(agentId).filter(
      (other) => this.getScore(other.slot) >= MIN_RELATIVE_SCORE * score,
    );
    const cardKeys = cards.map(({ card }) => getCardKey(card));
    const view = this.agents.getView(agentId);
    const match = view && matchSelectionByCards(view, cardKeys, this.selection);
    const matchedCard = match && cards[cardKeys.indexOf(getCardKey(match.card))];
    if (!match) return undefined;
    const skill = matchedCard && getSkill(matchedCard, this.scores.getBestSkill(matchedCard.slot));
    return { ...match, score, skill, sortKey: [score, this.getStatus(slot), agentId] };
  }

  /** Sorted best first. */
  private getMatchingCards(agentId: string): IndexedCard[] {
    return this.slots
      .getAgentCards(agentId)
      .filter(({ slot }) => this.isHit(slot))
      .sort((a, b) => this.compareSlots(a.slot, b.slot));
  }

  private compareSlots(a: number, b: number): number {
    return (
      this.getScore(b) - this.getScore(a) ||
      this.getStatus(a) - this.getStatus(b) ||
      compareText(this.getAgentId(a), this.getAgentId(b))
    );
  }

  private isAfter(slot: number, [score, status, agentId]: HitSortKey): boolean {
    const order =
      score - this.getScore(slot) ||
      this.getStatus(slot) - status ||
      compareText(this.getAgentId(slot), agentId);
    return order > 0;
  }

  private isHit(slot: number): boolean {
    return this.getStatus(slot) > 0 && this.getScore(slot) > 0;
  }

  private getScore(slot: number): number {
    return this.scores.values[slot] ?? 0;
  }

  private getStatus(slot: number): number {
    return this.selected[slot] ?? 0;
  }

  private getAgentId(slot: number): string {
    return this.slots.getAgentId(slot);
  }
}
