import { sum as sumValues } from '../../../common/collections.js';
import { TimeSlice } from '../../../common/time-slice.js';
import { decodePassages, type SearchTerms } from '../../../domain/cards/search-terms.js';
import type { Mask, Scores } from '../scores.js';
import { ReusableBuffer, ensureCapacity } from '../../../common/typed-arrays.js';
import { Postings } from './postings.js';
import { expandQuery, type QueryWord } from './query-terms.js';
import { PassageWeigher } from './weights.js';

/** A posting packs a passage number (24 bits) and the term's weight in that passage (8 bits). */
const WEIGHT_BITS = 8;
const MAX_WEIGHT = 2 ** WEIGHT_BITS - 1;
const MAX_PASSAGES = 2 ** (32 - WEIGHT_BITS);
/**
 * Above this, a query's most frequent words are dropped: they have the lowest IDF and the highest
 * cost.
 */
const MAX_POSTINGS_PER_QUERY = 750_000;
/** The weight of a term match in a skill other than the best-matching one. */
const OTHER_SKILLS_WEIGHT = 0.3;

/** The partial scores of one query. */
interface ScoreAccumulator {
  byPassage: Float32Array;
  /** By slot: the best skill's score. */
  bestSkillScores: Float32Array;
  /** By slot: the overview's score, plus `OTHER_SKILLS_WEIGHT` of each term's best skill score. */
  baseScores: Float32Array;
}

/**
 * BM25F over passages. A card's score combines its overview and its best skill, regardless of the
 * skill count. `add` and `compact` require exclusive access.
 */
export class LexicalIndex {
  private readonly postings = new Postings();
  /** Passages are numbered in insertion order, contiguously per card. Removed ones have slot 0. */
  private slotOfPassage = new Uint32Array(0);
  private passageCount = 0;
  private removedPassages = 0;
  /** A few passages can hold most of the postings, so those are counted too. */
  private postingCount = 0;
  private removedPostings = 0;
  /** By slot. */
  private postingsInCard = new Uint32Array(0);
  private firstPassage = new Uint32Array(0);
  private passagesInCard = new Uint16Array(0);
  private readonly buffers = {
    byPassage: new ReusableBuffer(new Float32Array(0)),
    bestSkillScores: new ReusableBuffer(new Float32Array(0)),
    baseScores: new ReusableBuffer(new Float32Array(0)),
    values: new ReusableBuffer(new Float32Array(0)),
  };

  /** True if removed cards account for more than a third of the passages or postings. */
  get needsCompaction(): boolean {
    return (
      this.removedPassages > this.passageCount / 3 || this.removedPostings > this.postingCount / 3
    );
  }

  async add(slot: number, searchTerms: SearchTerms, slice = new TimeSlice()): Promise<void> {
    (this.firstPassage = ensureCapacity(this.firstPassage, slot + 1))[slot] = this.passageCount;
    (this.passagesInCard = ensureCapacity(this.passagesInCard, slot + 1))[slot] = 0;
    (this.postingsInCard = ensureCapacity(this.postingsInCard, slot + 1))[slot] = 0;

    const weigher = new PassageWeigher();
    const termIds: number[] = [];
    for (const passageTerms of decodePassages(searchTerms)) {
      const passage = this.allocatePassage(slot);
      for (const term of passageTerms[0]) termIds.push(this.postings.addTerm(term));
      const count = weigher.weighTerms(passageTerms, (number, weight) =>
        this.postings.append(
          termIds[number] ?? 0,
          toPosting(passage, Math.ceil(weight * MAX_WEIGHT)),
        ),
      );
      this.postingsInCard[slot] = (this.postingsInCard[slot] ?? 0) + count;
      this.postingCount += count;
      if (slice.isExpired) await slice.yieldToEventLoop();
    }
  }

  remove(slot: number): void {
    const first = this.firstPassage[slot] ?? 0;
    const count = this.passagesInCard[slot] ?? 0;
    this.slotOfPassage.fill(0, first, first + count);
    this.passagesInCard[slot] = 0;
    this.removedPassages += count;
    this.removedPostings += this.postingsInCard[slot] ?? 0;
    this.postingsInCard[slot] = 0;
  }

  /** Drops the postings of removed cards. */
  async compact(): Promise<void> {
    const retained = this.slotOfPassage;
    let count = 0;
    const renumbered = retained.map((slot) => (slot ? count++ : 0));

    await this.postings.rewrite((posting) => {
      const passage = posting >>> WEIGHT_BITS;
      return retained[passage]
        ? toPosting(renumbered[passage] ?? 0, posting & MAX_WEIGHT)
        : undefined;
    });
    this.slotOfPassage = retained.filter(Boolean);
    this.firstPassage = this.firstPassage.map((passage) => renumbered[passage] ?? 0);
    this.passageCount = count;
    this.removedPassages = 0;
    this.postingCount -= this.removedPostings;
    this.removedPostings = 0;
  }

  /** Scores the `visible` cards as if no other were indexed, so that a score reveals no hidden one. */
  scoreQuery(text: string, visible: Mask): Scores {
    const query = expandQuery(text, {
      has: (term) => this.postings.get(term).some((posting) => visible[this.getSlot(posting)]),
      getTermsWithPrefix: (term, maxCount) => this.postings.getTermsWithPrefix(term, maxCount),
    });
    const cardCount = countNonzero(visible);

    const accumulator: ScoreAccumulator = {
      byPassage: this.buffers.byPassage.getZeroed(this.passageCount),
      bestSkillScores: this.buffers.bestSkillScores.getZeroed(visible.length),
      baseScores: this.buffers.baseScores.getZeroed(visible.length),
    };
    let maxQueryScore = 0;
    for (const word of this.selectWordsWithinBudget(query, visible)) {
      const terms = [...word].map(([term, weight]) => {
        const postings = this.postings.get(term);
        return { postings, weight, documentFrequency: this.countCards(postings, visible) };
      });
      // A variant's IDF is capped at that of the query word, which is the last of `terms`.
      const wordDocumentFrequency = terms.at(-1)?.documentFrequency ?? 0;
      let maxWordScore = 0;
      for (const { postings, weight, documentFrequency } of terms) {
        const value =
          weight * computeIdf(Math.max(documentFrequency, wordDocumentFrequency, 1), cardCount);
        this.accumulateScores(postings, value / MAX_WEIGHT, accumulator);
        maxWordScore = Math.max(maxWordScore, value);
      }
      maxQueryScore += maxWordScore;
    }
    return {
      values: this.combineScores(accumulator, visible, maxQueryScore),
      getBestSkill: (slot) => this.findBestSkill(accumulator, slot),
    };
  }

  private allocatePassage(slot: number): number {
    if (this.passageCount === MAX_PASSAGES)
      throw new Error(
        `Cannot index another passage: the search index has the maximum of ${MAX_PASSAGES}.`,
      );
    const passage = this.passageCount++;
    (this.slotOfPassage = ensureCapacity(this.slotOfPassage, this.passageCount))[passage] = slot;
    this.passagesInCard[slot] = (this.passagesInCard[slot] ?? 0) + 1;
    return passage;
  }

  /**
   * Only visible postings count, so that hidden cards cannot cause a word to be dropped. Preserves
   * the order of `query`, so that floating-point rounding is independent of them too.
   */
  private selectWordsWithinBudget(query: QueryWord[], visible: Mask): QueryWord[] {
    const getCost = (word: QueryWord, count: (postings: Uint32Array) => number): number =>
      sumValues([...word.keys()].map((term) => count(this.postings.get(term))));
    const maxCost = sumValues(query.map((word) => getCost(word, ({ length }) => length)));
    if (maxCost <= MAX_POSTINGS_PER_QUERY) return query;

    const wordCosts = query.map((word) => ({
      word,
      cost: getCost(word, (postings) => this.countPostings(postings, visible)),
    }));
    let totalCost = 0;
    const withinBudget = wordCosts
      .sort((a, b) => a.cost - b.cost)
      .filter(({ cost }) => (totalCost += cost) <= MAX_POSTINGS_PER_QUERY || totalCost === cost);
    return query.filter((word) => withinBudget.some((entry) => entry.word === word));
  }

  private countPostings(postings: Uint32Array, visible: Mask): number {
    let count = 0;
    for (let index = 0; index < postings.length; index++)
      if (visible[this.getSlot(postings[index] ?? 0)]) count++;
    return count;
  }

  private countCards(postings: Uint32Array, visible: Mask): number {
    let count = 0;
    let previous = 0;
    for (let index = 0; index < postings.length; index++) {
      const slot = this.getSlot(postings[index] ?? 0);
      if (slot !== previous && visible[slot]) count++;
      previous = slot;
    }
    return count;
  }

  private accumulateScores(
    postings: Uint32Array,
    scale: number,
    accumulator: ScoreAccumulator,
  ): void {
    const { slotOfPassage, firstPassage } = this;
    const { byPassage, bestSkillScores, baseScores } = accumulator;
    let previous = 0;
    // An integer, since V8 would heap-allocate a float that is carried across iterations.
    let maxWeightInCard = 0;
    for (let index = 0; index < postings.length; index++) {
      const posting = postings[index] ?? 0;
      const passage = posting >>> WEIGHT_BITS;
      const slot = slotOfPassage[passage] ?? 0;
      const weight = posting & MAX_WEIGHT;
      if (slot !== previous) maxWeightInCard = 0;
      previous = slot;
      if (passage === firstPassage[slot]) {
        baseScores[slot] = (baseScores[slot] ?? 0) + scale * weight;
        continue;
      }
      const sum = (byPassage[passage] ?? 0) + scale * weight;
      byPassage[passage] = sum;
      if (sum > (bestSkillScores[slot] ?? 0)) bestSkillScores[slot] = sum;
      if (weight > maxWeightInCard) {
        baseScores[slot] =
          (baseScores[slot] ?? 0) + OTHER_SKILLS_WEIGHT * scale * (weight - maxWeightInCard);
        maxWeightInCard = weight;
      }
    }
  }

  private combineScores(
    { bestSkillScores, baseScores }: ScoreAccumulator,
    visible: Mask,
    maxQueryScore: number,
  ): Float32Array {
    const values = this.buffers.values.getZeroed(visible.length);
    if (maxQueryScore === 0) return values;
    for (let slot = 1; slot < values.length; slot++) {
      const sum =
        (baseScores[slot] ?? 0) + (1 - OTHER_SKILLS_WEIGHT) * (bestSkillScores[slot] ?? 0);
      // Variants and other skills can make `sum` exceed `maxQueryScore`, so the score saturates.
      if (visible[slot]) values[slot] = sum / (sum + maxQueryScore / 3);
    }
    return values;
  }

  /** The overview's entry in `byPassage` is 0, so the result is 0 if no skill matches. */
  private findBestSkill({ byPassage }: ScoreAccumulator, slot: number): number {
    const first = this.firstPassage[slot] ?? 0;
    const sums = byPassage.subarray(first, first + (this.passagesInCard[slot] ?? 0));
    return Math.max(0, sums.indexOf(Math.max(...sums)));
  }

  private getSlot(posting: number): number {
    return this.slotOfPassage[posting >>> WEIGHT_BITS] ?? 0;
  }
}

function toPosting(passage: number, weight: number): number {
  return ((passage << WEIGHT_BITS) | weight) >>> 0;
}

function countNonzero(mask: Mask): number {
  let count = 0;
  for (let slot = 1; slot < mask.length; slot++) if (mask[slot]) count++;
  return count;
}

/** BM25's inverse document frequency. */
function computeIdf(documentFrequency: number, cardCount: number): number {
  return Math.log(1 + (cardCount - documentFrequency + 0.5) / (documentFrequency + 0.5));
}
