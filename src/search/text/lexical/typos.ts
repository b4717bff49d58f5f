import { distance } from 'fastest-levenshtein';
import { toTerm } from '../../../domain/cards/words.js';

const MIN_LENGTH_FOR_ONE_TYPO = 5;
const MIN_LENGTH_FOR_TWO_TYPOS = 8;
const LETTERS = Array.from('abcdefghijklmnopqrstuvwxyz');
const SUFFIXES = ['ing', 'ed', 'es', 'ies', 's'];
/**
 * Any letter of these words can change the stem: `coding` gives `code`, and `coxing` gives `cox`.
 */
const SHORT_VERB = /^.{1,4}(?:ing|ed)$/;

/**
 * Returns candidate corrections of `word`, as terms. Stemming its hundreds of edits would dominate
 * query time, so the stem is edited, and only transpositions and suffix corrections are stemmed.
 */
export function generateCorrections(word: string, prefixTerms: readonly string[]): string[] {
  if (word.length < MIN_LENGTH_FOR_ONE_TYPO) return [];
  if (SHORT_VERB.test(word)) return generateSingleEdits(word).map(toTerm);
  const term = toTerm(word);
  const twoEditTerms =
    term.length < MIN_LENGTH_FOR_TWO_TYPOS
      ? []
      : prefixTerms.filter((other) => distance(term, other) <= 2);
  const restemmedTerms = [...generateTranspositions(word), ...generateSuffixCorrections(word)].map(
    toTerm,
  );
  return generateSingleEdits(term).concat(restemmedTerms, twoEditTerms);
}

function generateSingleEdits(text: string): string[] {
  const edits = generateTranspositions(text);
  for (let index = 0; index <= text.length; index++) {
    const [head, tail, rest] = [text.slice(0, index), text.slice(index), text.slice(index + 1)];
    edits.push(head + rest);
    for (const letter of LETTERS) edits.push(head + letter + tail, head + letter + rest);
  }
  return edits;
}

function generateTranspositions(text: string): string[] {
  return Array.from(
    { length: text.length - 1 },
    (_, index) =>
      text.slice(0, index) + text.charAt(index + 1) + text.charAt(index) + text.slice(index + 2),
  );
}

function generateSuffixCorrections(word: string): string[] {
  return SUFFIXES.flatMap((suffix) =>
    [-1, 0, 1].map(
      (lengthDelta) => word.slice(0, word.length - suffix.length - lengthDelta) + suffix,
    ),
  ).filter((other) => distance(word, other) === 1);
}
