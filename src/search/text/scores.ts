/** By slot: nonzero if the card is included. Slot 0 is unused. */
export type Mask = Uint8Array;

/** The scores of one query. The next query reuses the arrays. */
export interface Scores {
  /** By slot: relevance, from 0 (no match) to 1. */
  values: Float32Array;
  /** Returns the passage position of the card's best-matching skill, or 0 if no skill matches. */
  getBestSkill: (slot: number) => number;
}
