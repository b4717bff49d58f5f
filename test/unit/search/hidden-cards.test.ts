import type { Passage, Passages } from '../../../src/domain/cards/passages.js';
import { buildSearchTerms } from '../../../src/domain/cards/search-terms.js';
import { LexicalIndex } from '../../../src/search/text/lexical/lexical-index.js';
import { VectorIndex } from '../../../src/search/text/semantic/vector-index.js';

const WORDS = Array.from({ length: 50 }, (_, n) => `word${n}`).join(' ');
/** With `WORDS` in each, these exceed the posting budget of one query. */
const HIDDEN_PASSAGE_COUNT = 16_000;

function buildPassages(description: string, skillCount = 0): Passages {
  const passage: Passage = { id: '', name: '', description, tags: [], examples: [] };
  return [passage, ...Array.from({ length: skillCount }, () => passage)];
}

async function scoreVisibleCards(hasHiddenCard: boolean) {
  const lexical = new LexicalIndex();
  const vectors = new VectorIndex(0.3, [new Int8Array(64).fill(-1)]);
  const cards = [buildPassages(WORDS), buildPassages('word1 word49')];
  if (hasHiddenCard) cards.push(buildPassages(WORDS, HIDDEN_PASSAGE_COUNT));
  for (const [index, passages] of cards.entries()) {
    await lexical.add(index + 1, buildSearchTerms(passages).searchTerms);
    vectors.set(index + 1, [new Int8Array(64).fill(9, 8 * index)]);
  }
  const visible = Uint8Array.of(0, 1, 1, 0);
  const lexicalScores = lexical.scoreQuery(WORDS, visible);
  const hybridScores = await vectors.fuseScores(new Int8Array(64).fill(9), lexicalScores, visible);
  return [lexicalScores, hybridScores].map(({ values }) => [...values]);
}

test('hidden postings above the query budget change no lexical or hybrid score', async () => {
  const expected = await scoreVisibleCards(false);
  expect(expected.flat().filter(Boolean)).toHaveLength(4);
  expect(await scoreVisibleCards(true)).toEqual(expected);
});
