import { distance } from 'fastest-levenshtein';
import { TopK } from '../../common/top-k.js';
import { deduplicate } from '../../common/collections.js';
import { forEachYielding } from '../../common/time-slice.js';
import { compareText } from '../../common/text.js';

const MAX_NAMES = 5;
const MAX_EDIT_DISTANCE = 3;
const MIN_PART_LENGTH = 3;

/** Returns up to `MAX_NAMES` of `keys` that resemble `requested`, by ascending edit distance. */
export async function findSimilarNames(
  requested: string,
  keys: Iterable<string>,
  hasMatchingAgent: (key: string) => boolean,
): Promise<string[]> {
  const maxEdits = Math.min(MAX_EDIT_DISTANCE, Math.ceil(requested.length / 4));
  const parts = requested.split('-').filter((part) => part.length >= MIN_PART_LENGTH);
  const isMisspelling = (key: string): boolean =>
    Math.abs(key.length - requested.length) <= maxEdits && distance(requested, key) <= maxEdits;
  const hasRequestedWords = (key: string): boolean =>
    parts.includes(key) || (parts.length > 0 && parts.every((part) => key.includes(part)));

  const topK = new TopK<{ key: string; editDistance: number }>(
    MAX_NAMES,
    (a, b) => a.editDistance - b.editDistance || compareText(a.key, b.key),
  );
  await forEachYielding(keys, (key) => {
    if (
      key !== requested &&
      (isMisspelling(key) || hasRequestedWords(key)) &&
      hasMatchingAgent(key)
    )
      topK.add({ key, editDistance: distance(requested, key) });
  });
  return deduplicate(topK.toSorted().map(({ key }) => key));
}
