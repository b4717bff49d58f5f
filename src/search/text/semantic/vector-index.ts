import { TimeSlice } from '../../../common/time-slice.js';
import type { Mask, Scores } from '../scores.js';
import { ReusableBuffer } from '../../../common/typed-arrays.js';
import { CandidateSelector } from './candidate-selector.js';
import { Sketches } from './sketches.js';
import { computeDotProduct, computeNorm } from './vector.js';

const SLOT_BATCH_SIZE = 1024;
/** The overview's weight in a card's similarity. The nearest passage has the remaining weight. */
const OVERVIEW_WEIGHT = 0.2;
/** The weight of the lexical score in a hybrid score. */
const LEXICAL_WEIGHT = 0.33;
/**
 * Similarities up to this far below `minSimilarity` still affect the ranking of lexical matches.
 */
const RANKING_MARGIN = 0.25;
const SKILL_OVERRIDE_MARGIN = 0.1;

/** Meaningless texts, embedded once to detect meaningless queries. */
export const NOISE_TEXTS = [
  'kjdfh wqpzx vbnmr',
  'zzxq qqjw',
  'fnorp glarb zibble',
  'qwerasdf',
  'xkcvjw 48213',
];

interface QueryVector {
  vector: Int8Array;
  norm: number;
}

/** The concatenated passage vectors of a card, and their norms. */
interface CardVectors {
  vectors: Int8Array;
  norms: number[];
}

export interface HybridScores extends Scores {
  /** False if some cards have no vectors yet, and so can only match lexically. */
  isComplete: boolean;
}

/** Stores the vectors of all cards, and fuses their similarities with lexical scores. */
export class VectorIndex {
  private readonly cards = new Map<number, CardVectors>();
  private readonly sketches = new Sketches();
  private readonly values = new ReusableBuffer(new Float32Array(0));
  private readonly noiseVectors: CardVectors;

  constructor(
    private readonly minSimilarity: number,
    noiseVectors: Int8Array[],
  ) {
    this.noiseVectors = concatVectors(noiseVectors);
  }

  set(slot: number, vectors: Int8Array[]): void {
    this.cards.set(slot, concatVectors(vectors));
    this.sketches.set(slot, vectors);
  }

  remove(slot: number): void {
    this.cards.delete(slot);
    this.sketches.remove(slot);
  }

  /** A card matches lexically or by exceeding the similarity threshold. Not reentrant. */
  async fuseScores(vector: Int8Array, lexical: Scores, eligible: Mask): Promise<HybridScores> {
    const query = { vector, norm: computeNorm(vector) };
    const values = this.values.getZeroed(eligible.length);
    const candidates = new CandidateSelector(this.sketches, vector, lexical.values);
    const slice = new TimeSlice();

    let isComplete = true;
    for (let slot = 1; slot < eligible.length; slot++) {
      if (slot % SLOT_BATCH_SIZE === 0 && slice.isExpired) await slice.yieldToEventLoop();
      if (!eligible[slot]) continue;
      const isEmbedded = this.sketches.has(slot);
      const lexicalScore = lexical.values[slot] ?? 0;
      // A card without vectors uses its lexical score at full weight.
      values[slot] = isEmbedded ? LEXICAL_WEIGHT * lexicalScore : lexicalScore;
      if (isEmbedded) candidates.add(slot);
      else isComplete = false;
    }

    // A meaningless query is similar to many cards, but more similar to `NOISE_TEXTS`.
    const threshold = Math.max(this.minSimilarity, ...computeCosines(query, this.noiseVectors));
    const baseline = Math.max(0, this.minSimilarity - RANKING_MARGIN);
    for (const slot of candidates.getSlots()) {
      if (slice.isExpired) await slice.yieldToEventLoop();
      const similarities = computeCosines(query, this.cards.get(slot) as CardVectors);
      const similarity =
        OVERVIEW_WEIGHT * (similarities[0] ?? 0) +
        (1 - OVERVIEW_WEIGHT) * Math.max(...similarities);
      const lexicalScore = values[slot] ?? 0;
      if (lexicalScore === 0 && similarity <= threshold) continue;
      const semanticScore = Math.max(0, similarity - baseline) / (1 - baseline);
      values[slot] = lexicalScore + (1 - LEXICAL_WEIGHT) * semanticScore;
    }
    const getBestSkill = (slot: number): number => {
      const card = this.cards.get(slot);
      const lexicalSkill = lexical.getBestSkill(slot);
      return card
        ? selectBestSkill(computeCosines(query, card), lexicalSkill, threshold)
        : lexicalSkill;
    };
    return { values, getBestSkill, isComplete };
  }
}

function concatVectors(vectors: Int8Array[]): CardVectors {
  const concatenated = new Int8Array(vectors.length * (vectors[0]?.length ?? 0));
  vectors.forEach((vector, position) => concatenated.set(vector, position * vector.length));
  return { vectors: concatenated, norms: vectors.map(computeNorm) };
}

function computeCosines({ vector, norm }: QueryVector, { vectors, norms }: CardVectors): number[] {
  return norms.map(
    (passageNorm, position) =>
      computeDotProduct(vector, vectors, position * vector.length) / (norm * passageNorm),
  );
}

/** Returns `lexicalSkill`, unless another skill is more similar by `SKILL_OVERRIDE_MARGIN`. */
function selectBestSkill(similarities: number[], lexicalSkill: number, threshold: number): number {
  const maxSimilarity = Math.max(...similarities.slice(1));
  const overrideThreshold =
    lexicalSkill > 0 ? (similarities[lexicalSkill] ?? 0) + SKILL_OVERRIDE_MARGIN : 0;
  return maxSimilarity >= Math.max(threshold, overrideThreshold)
    ? similarities.indexOf(maxSimilarity, 1)
    : lexicalSkill;
}
