import * as fc from 'fast-check';
import type { CardProfile } from '../../../src/domain/cards/card.js';
import { withDeclaredTags } from '../../../src/domain/cards/declared-capabilities.js';
import { getFieldTexts, readPassages } from '../../../src/domain/cards/passages.js';
import {
  addDeclaredTerms,
  buildSearchTerms,
  decodePassages,
  decodeSkills,
  isCurrentVersion,
  tokeniseCardText,
} from '../../../src/domain/cards/search-terms.js';
import { TokenCache } from '../../../src/domain/cards/token-cache.js';
import { extractKeywords, extractWords } from '../../../src/domain/cards/words.js';

const options = { seed: 11, numRuns: 100 };
const anyText = fc.oneof(
  fc.lorem(),
  fc.constantFrom('the', 'of it', 'line\nbreak', '"quoted"', '天气预报'),
  fc.string({ unit: 'grapheme', maxLength: 20 }),
);
const anyTexts = fc.array(anyText, { maxLength: 3 });
const anyFields = { name: anyText, description: anyText, tags: anyTexts, examples: anyTexts };
const anyPassages = fc
  .record({ ...anyFields, skills: fc.array(fc.record(anyFields), { maxLength: 4 }) })
  .map((card) => readPassages(JSON.stringify(card)));

test('the stored form of a card is stable: a change to it needs a new SEARCH_TERMS_VERSION', () => {
  const skill = { id: 'pdf', name: 'Parse PDFs', tags: ['C++'], examples: ['Parse the café menu'] };
  const card = { name: 'DocReader', description: 'Reads documents.', skills: [skill] };
  expect(tokeniseCardText(JSON.stringify(card)).searchTerms.split('\n')).toEqual([
    '[1,[["pdf","Parse PDFs"]],""]',
    '[["doc","reader","docread","read","document"],[0,1,2],[3,4],[],[]]',
    '[["pars","pdfs","pdf","c++","cafe","menu"],[5,6,7],[],[8],[5,9,10]]',
  ]);
});

test('decoding gives the skills, and the keywords of every field', async () => {
  await fc.assert(
    fc.property(anyPassages, (passages) => {
      const { searchTerms } = buildSearchTerms(passages);
      const decoded = [...decodePassages(searchTerms)];
      const terms = decoded.flatMap(([newTerms]) => newTerms);
      expect(
        decoded.map(([, ...fields]) => fields.map((field) => field.map((number) => terms[number]))),
      ).toEqual(
        passages.map((passage) =>
          getFieldTexts(passage).map((text) =>
            extractKeywords(text, 'card').map(({ term }) => term),
          ),
        ),
      );
      expect(decodeSkills(searchTerms)).toEqual(
        passages.slice(1).map(({ id, name }) => [id, name]),
      );
    }),
    options,
  );
});

test('adding declared names to stored terms equals tokenising the card with them', async () => {
  await fc.assert(
    fc.property(anyPassages, anyTexts, (passages, names) => {
      const profile = { declared: { keys: names, names } } as CardProfile;
      const expected = buildSearchTerms(withDeclaredTags(passages, profile)).searchTerms;
      const actual = addDeclaredTerms(buildSearchTerms(passages).searchTerms, names);
      expect([...decodePassages(actual)]).toEqual([...decodePassages(expected)]);
    }),
    options,
  );
});

test.each([
  [null, false],
  ['[0,[],""]\n', false],
  ['[10,[],""]\n', false],
  ['[1,[],""]\n', true],
])('isCurrentVersion(%j) is %s', (searchTerms, expected) => {
  expect(isCurrentVersion(searchTerms)).toBe(expected);
});

test('ASCII text has the same words with and without a non-ASCII character beside it', async () => {
  const unit = fc.constantFrom(...'aBz09+#_ -@[`{/:\n\u007f'.split(''));
  await fc.assert(
    fc.property(fc.string({ unit, maxLength: 60, size: 'max' }), (text) => {
      expect(extractWords(text, 'card')).toEqual(extractWords(`${text} —`, 'card'));
    }),
    { ...options, numRuns: 500 },
  );
});

test('the token cache never returns the value of another token', () => {
  const cache = new TokenCache<string>();
  const tokens = Array.from({ length: 100_000 }, (_, n) => String(100_000 + n));
  for (const token of tokens) cache.set(Buffer.from(token), 0, token.length, token);
  const values = tokens.map((token) => cache.get(Buffer.from(`a ${token} b`), 2, 2 + token.length));
  expect(values.filter((value, index) => value && value !== tokens[index])).toEqual([]);
  expect(values.at(-1)).toBe(tokens.at(-1));
});
