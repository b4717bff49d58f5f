import type { CardRecord } from '../../domain/agents/agent.js';
import { getCardKey } from '../../registry/agent-view.js';
import type { SkillLabel } from '../../domain/cards/search-terms.js';

export interface SkillName {
  id: string;
  name: string;
}

/** A card in use. `slot` is its index in the typed arrays of the search index. */
export interface IndexedCard {
  readonly slot: number;
  readonly card: CardRecord;
  readonly registeredAt: string;
  /** The skill ids and names as JSON, which takes a fraction of the memory of objects. */
  readonly skills: string;
}

/** Allocates an integer slot for each indexed card, and reuses the slots of removed cards. */
export class CardSlots {
  private readonly bySlot: (IndexedCard | undefined)[] = [undefined];
  /** Indexed by slot for fast tie-breaking, since all cards may have the same score. */
  private readonly agentIds = [''];
  private readonly agentSlots = [0];
  private readonly byAgent = new Map<string, IndexedCard[]>();
  private readonly freeSlots: number[] = [];

  /** One more than the highest slot. */
  get size(): number {
    return this.bySlot.length;
  }

  getCard(slot: number): IndexedCard | undefined {
    return this.bySlot[slot];
  }

  getAgentId(slot: number): string {
    return this.agentIds[slot] ?? '';
  }

  /** The slot of the agent's first card, which identifies the agent. */
  getAgentSlot(slot: number): number {
    return this.agentSlots[slot] ?? 0;
  }

  getAgentCards(agentId: string): readonly IndexedCard[] {
    return this.byAgent.get(agentId) ?? [];
  }

  findCard(card: CardRecord): IndexedCard | undefined {
    const key = getCardKey(card);
    return this.getAgentCards(card.agentId).find((indexed) => getCardKey(indexed.card) === key);
  }

  listAgentIds(): Iterable<string> {
    return this.byAgent.keys();
  }

  listCards(): IndexedCard[] {
    return this.bySlot.filter((indexed) => indexed !== undefined);
  }

  add(card: CardRecord, registeredAt: string, skills: SkillLabel[]): IndexedCard {
    const slot = this.freeSlots.pop() ?? this.bySlot.length;
    const indexed = { slot, card, registeredAt, skills: JSON.stringify(skills) };
    this.bySlot[slot] = indexed;
    this.agentIds[slot] = card.agentId;
    this.setCards(card.agentId, this.getAgentCards(card.agentId).concat(indexed));
    return indexed;
  }

  remove(indexed: IndexedCard): void {
    const { slot, card } = indexed;
    this.bySlot[slot] = undefined;
    this.freeSlots.push(slot);
    this.setCards(
      card.agentId,
      this.getAgentCards(card.agentId).filter((other) => other !== indexed),
    );
  }

  private setCards(agentId: string, cards: IndexedCard[]): void {
    const [first] = cards;
    if (first) {
      this.byAgent.set(agentId, cards);
      for (const { slot } of cards) this.agentSlots[slot] = first.slot;
    } else this.byAgent.delete(agentId);
  }
}

/** The skill of the passage at `position`. Undefined for position 0, which is the overview. */
export function getSkill({ skills }: IndexedCard, position: number): SkillName | undefined {
  if (position === 0) return undefined;
  const skill = (JSON.parse(skills) as SkillLabel[])[position - 1];
  return skill && { id: skill[0], name: skill[1] };
}
