import { diffJson, type Difference } from '../../domain/cards/differences.js';
import { isObject, parseJson } from '../../domain/cards/document.js';
import { isSmallInput, withOffload } from '../../common/offload.js';

export interface RevisionDiff {
  version: string;
  /** Relative to the previous revision. */
  differences: Difference[];
}

/** `texts` contains a revision's card text, followed by that of the previous revision, if any. */
export function getRevisionDiff(texts: string[]): RevisionDiff {
  const [card = null, previous] = texts.map(parseJson);
  return {
    version: isObject(card) && typeof card.version === 'string' ? card.version : '',
    differences: previous ? diffJson(previous, card) : [],
  };
}

export const getRevisionDiffOffloaded = withOffload(getRevisionDiff, (texts) =>
  isSmallInput(...texts),
);
