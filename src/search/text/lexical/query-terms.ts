import { deduplicate } from '../../../common/collections.js';
import { compareText } from '../../../common/text.js';
import { TopK } from '../../../common/top-k.js';
import { REQUEST_WORDS } from '../../../domain/cards/stop-words.js';
import { generateCorrections } from './typos.js';
import { isAlphabetic, extractKeywords, toTerm, type Word } from '../../../domain/cards/words.js';

const MAX_WORDS = 64;
const MAX_CORRECTED_WORDS = 6;
const MAX_VARIANTS = 4;
const MAX_PREFIX_TERMS = 2000;

/** Match weights, relative to 1 for an exact term match. */
const WEIGHTS = { requestWord: 0.3, typo: 0.5, commonRoot: 0.5, compound: 0.7 };

/** The terms of the cards that the caller may see. Hidden cards must not affect query expansion. */
export interface Vocabulary {
  has(term: string): boolean;
  /** Terms that share the prefix of `term`. `has` may return false for some of them. */
  getTermsWithPrefix(term: string, maxCount: number): readonly string[];
}

/** The expansion of one query word: a weight for each term. */
export type QueryWord = Map<string, number>;

export function expandQuery(text: string, vocabulary: Vocabulary): QueryWord[] {
  const words = extractKeywords(text, 'query');
  const wordByTerm = new Map(words.map((word) => [word.term, word.text]));
  let correctedCount = 0;

  const expandedWords = [...wordByTerm].slice(0, MAX_WORDS).map(([term, word]): QueryWord => {
    if (REQUEST_WORDS.has(word)) return new Map([[term, WEIGHTS.requestWord]]);
    const variants: QueryWord = new Map();
    const addVariants = (terms: string[], weight: number): void => {
      const indexedTerms = deduplicate(
        terms.filter((other) => other !== term && vocabulary.has(other)),
      );
      const shortest = new TopK<string>(
        MAX_VARIANTS,
        (a, b) => a.length - b.length || compareText(a, b),
      );
      for (const other of indexedTerms) shortest.add(other);
      for (const other of shortest.toSorted()) variants.set(other, weight);
    };
    if (isAlphabetic(word)) {
      const prefixTerms = vocabulary.getTermsWithPrefix(term, MAX_PREFIX_TERMS);
      addVariants(
        prefixTerms.filter((other) => hasCommonRoot(term, other)),
        WEIGHTS.commonRoot,
      );
      if (!vocabulary.has(term) && ++correctedCount <= MAX_CORRECTED_WORDS)
        addVariants(generateCorrections(word, prefixTerms), WEIGHTS.typo);
    }
    return variants.set(term, 1);
  });
  return [...expandedWords, ...findCompoundWords(words.slice(0, MAX_WORDS), vocabulary)];
}

/** Covers what the English stemmer does not: `crypto` and `cryptocurrency`, `traducir` and `traducción`. */
function hasCommonRoot(a: string, b: string): boolean {
  const minLength = Math.min(a.length, b.length);
  let prefixLength = 0;
  while (prefixLength < minLength && a[prefixLength] === b[prefixLength]) prefixLength++;
  return prefixLength === minLength || (prefixLength >= 5 && prefixLength >= 0.75 * minLength);
}

/** Concatenates adjacent words, so that "web site" also matches `website`. */
function findCompoundWords(words: Word[], vocabulary: Vocabulary): QueryWord[] {
  const queryTerms = new Set(words.map(({ term }) => term));
  return deduplicate(
    words.slice(1).map(({ text }, index) => toTerm(`${words[index]?.text}${text}`)),
  )
    .filter((term) => !queryTerms.has(term) && vocabulary.has(term))
    .map((term) => new Map([[term, WEIGHTS.compound]]));
}
