import type { PassageTerms } from '../../../domain/cards/search-terms.js';

/** Term frequency saturation and length normalisation. */
const BM25_K1 = 1.6;
const BM25_B = 0.6;

/**
 * `boost` is the weight of one occurrence in a field of `typicalLength` words. The lengths are
 * constants, not averages, so that a card's weights are independent of other cards. The order is
 * that of `FieldTexts`.
 */
const FIELDS = [
  { name: 'title', boost: 1.5, typicalLength: 4 },
  { name: 'description', boost: 1, typicalLength: 16 },
  { name: 'tags', boost: 1, typicalLength: 6 },
  { name: 'examples', boost: 0.7, typicalLength: 16 },
];

/** Weighs the passages of one card, the overview first. Terms are numbered as in `PassageTerms`. */
export class PassageWeigher {
  /** By term number. All are 0 between calls. */
  private readonly frequencies: number[] = [];
  private overviewFrequencies?: number[];

  /** Calls `visit` once for each distinct term of the passage, and returns their count. */
  weighTerms(
    [newTerms, ...fields]: PassageTerms,
    visit: (number: number, weight: number) => void,
  ): number {
    const { frequencies, overviewFrequencies } = this;
    for (let count = 0; count < newTerms.length; count++) frequencies.push(0);
    const distinctNumbers: number[] = [];
    FIELDS.forEach(({ boost, typicalLength }, index) => {
      const numbers = fields[index] ?? [];
      const occurrenceWeight = boost / (1 - BM25_B + (BM25_B * numbers.length) / typicalLength);
      for (const number of numbers) {
        const frequency = frequencies[number] ?? 0;
        if (frequency === 0) distinctNumbers.push(number);
        frequencies[number] = frequency + occurrenceWeight;
      }
    });
    this.overviewFrequencies ??= frequencies.slice();
    for (const number of distinctNumbers) {
      visit(number, computeTermWeight(frequencies[number] ?? 0, overviewFrequencies?.[number]));
      frequencies[number] = 0;
    }
    return distinctNumbers.length;
  }
}

/**
 * A term's BM25F weight in a passage, from 0 to 1. For a skill it is the increment over the
 * overview's weight, so that their sum is the weight of the combined text.
 */
function computeTermWeight(frequency: number, overviewFrequency = 0): number {
  return saturateFrequency(overviewFrequency + frequency) - saturateFrequency(overviewFrequency);
}

function saturateFrequency(frequency: number): number {
  return frequency / (frequency + BM25_K1);
}
