import * as fc from 'fast-check';
import { parseListFilter } from '../../../src/protocols/ard/list-filter.js';
import { searchEnvironment } from '../../../src/platform/config/search-settings.js';
import { TopK } from '../../../src/common/top-k.js';
import { LexicalIndex } from '../../../src/search/text/lexical/lexical-index.js';
import { extractWords } from '../../../src/domain/cards/words.js';
import { readPassages } from '../../../src/domain/cards/passages.js';
import { tokeniseCardText } from '../../../src/domain/cards/search-terms.js';
import { VectorIndex } from '../../../src/search/text/semantic/vector-index.js';
import { computeSketch, Sketches } from '../../../src/search/text/semantic/sketches.js';
import { quantiseVector } from '../../../src/search/text/semantic/vector.js';

const options = { seed: 7, numRuns: 100 };
const buildTerms = (description: string, skills: string[] = []) =>
  tokeniseCardText(
    JSON.stringify({
      description,
      skills: skills.map((text, n) => ({ id: `s${n}`, description: text })),
    }),
  ).searchTerms;
const createEmptyScores = (slotCount: number) => ({
  values: new Float32Array(slotCount),
  getBestSkill: () => 0,
});
const createFullMask = (count: number) => new Uint8Array(count + 1).fill(1, 1);

describe('words', () => {
  test.each([
    ['parsePDFFile', ['parse', 'pdf', 'file', 'parsepdffile']],
    ['PDFs a2a snake_case', ['pdfs', 'a2a', 'snake', 'case']],
    ['Análisis, ＡＢＣ, Straße™', ['analisis', 'abc', 'strasse']],
    ['C, C++ y C# é', ['c', 'c++', 'y', 'c#', 'e']],
    ['PDF天气预报', ['pdf', '天气', '气预', '预报']],
    ['本をｺﾋﾟｰ', ['本', 'コピ', 'ピー']],
  ])('of %s', (text, expected) => {
    expect(extractWords(text, 'query').map((word) => word.text)).toEqual(expected);
  });

  test("a text's query words are a subset of its card words, in any Unicode normalisation form", async () => {
    await fc.assert(
      fc.property(fc.string({ unit: 'grapheme' }), (text) => {
        expect(extractWords(text.normalize('NFD'), 'card')).toEqual(
          expect.arrayContaining(extractWords(text, 'query')),
        );
      }),
      options,
    );
  });
});

test('passages can be read from any card, and each skill has an id', async () => {
  const skill = fc.oneof(
    fc.jsonValue(),
    fc.dictionary(fc.constantFrom('id', 'name', 'tags', 'examples'), fc.jsonValue()),
  );
  await fc.assert(
    fc.property(fc.record({ skills: fc.array(skill), capabilities: fc.jsonValue() }), (card) => {
      const [, ...skills] = readPassages(JSON.stringify(card));
      expect(skills.every(({ id, name }) => id && name)).toBe(true);
    }),
    options,
  );
});

describe('the lexical index', () => {
  const text = fc
    .array(fc.constantFrom('apple', 'apples', 'ample', 'applesauce', 'sauce', 'river', 'stone'), {
      minLength: 1,
    })
    .map((words) => words.join(' '));

  test('removed and hidden cards do not affect scores, before or after compaction', async () => {
    const card = fc.record({
      text,
      skills: fc.array(text, { maxLength: 3 }),
      operation: fc.constantFrom('kept', 'hidden', 'removed', 'replaced'),
    });
    await fc.assert(
      fc.property(fc.array(card), text, async (cards, query) => {
        const [modifiedIndex, referenceIndex] = [new LexicalIndex(), new LexicalIndex()];
        const visible = createFullMask(cards.length);
        for (const [index, content] of cards.entries())
          await modifiedIndex.add(index + 1, buildTerms(content.text, content.skills));
        for (const [index, { operation, ...content }] of cards.entries()) {
          const slot = index + 1;
          if (operation === 'kept')
            await referenceIndex.add(slot, buildTerms(content.text, content.skills));
          if (operation === 'removed' || operation === 'replaced') modifiedIndex.remove(slot);
          if (operation === 'replaced')
            for (const target of [modifiedIndex, referenceIndex])
              await target.add(slot, buildTerms('river'));
          if (operation === 'removed' || operation === 'hidden') visible[slot] = 0;
        }
        const getScores = (index: LexicalIndex) => {
          const { values, getBestSkill } = index.scoreQuery(query, visible);
          return Array.from(values, (value, slot) => value && [value, getBestSkill(slot)]);
        };
        expect(getScores(modifiedIndex)).toEqual(getScores(referenceIndex));
        await modifiedIndex.compact();
        expect(getScores(modifiedIndex)).toEqual(getScores(referenceIndex));
      }),
      options,
    );
  });

  test.each([
    'documnets',
    'docments',
    'dokuments',
    'codnig',
    'codng',
    'coidng',
    'coxing',
    'runnng',
  ])('the typo %s is corrected', async (typo) => {
    const index = new LexicalIndex();
    await index.add(1, buildTerms('Runs code on a document.'));
    expect(index.scoreQuery(typo, createFullMask(1)).values[1]).toBeGreaterThan(0);
  });

  test('unrelated skills do not lower the score of the matching skill', async () => {
    const index = new LexicalIndex();
    await index.add(1, buildTerms('', ['polish marble']));
    await index.add(2, buildTerms('', [...Array<string>(50).fill('feed geese'), 'polish marble']));
    const { values, getBestSkill } = index.scoreQuery('polish marble', createFullMask(2));
    expect(values[2]).toBe(values[1]);
    expect(getBestSkill(2)).toBe(51);
  });

  test('words in one skill score higher than the same words in two skills', async () => {
    const index = new LexicalIndex();
    await index.add(1, buildTerms('', ['polish marble']));
    await index.add(2, buildTerms('', ['polish shoes', 'carve marble']));
    const { values } = index.scoreQuery('polish marble', createFullMask(2));
    expect(values[2]).toBeLessThan(values[1]);
  });
});

describe('vectors', () => {
  test('the sketch distance equals the number of components with different signs', async () => {
    const signs = fc.array(fc.tuple(fc.constantFrom(-1, 1), fc.constantFrom(-1, 1)), {
      minLength: 1,
      maxLength: 384,
      size: 'max',
    });
    await fc.assert(
      fc.property(signs, (pairs) => {
        const [a, b] = [0, 1].map((side) => quantiseVector(pairs.map((pair) => pair[side])));
        const sketches = new Sketches();
        // Slots 2 and 3 are replaced repeatedly to force a reallocation.
        for (const slot of [2, 1, 3, 2, 3, 2]) {
          sketches.remove(slot);
          sketches.set(slot, slot === 1 ? [b] : [a, a]);
        }
        expect(sketches.getDistance(computeSketch(a), 1)).toBe(
          pairs.filter(([x, y]) => x !== y).length,
        );
      }),
      options,
    );
  });

  test('the nearest card is found when the card count exceeds the candidate count', async () => {
    const vectors = await fc.sample(fc.noBias(fc.int8Array({ minLength: 64, maxLength: 64 })), {
      seed: 7,
      numRuns: 2000,
    });
    const index = new VectorIndex(0.2, []);
    vectors.forEach((vector, n) => index.set(n + 1, [vector]));
    const query = quantiseVector(
      Array.from(vectors[1899], (value, n) => value + vectors[0][n] / 2),
    );
    const { values } = await index.fuseScores(query, createEmptyScores(2001), createFullMask(2000));
    expect(values.indexOf(Math.max(...values))).toBe(1900);
  });

  test('a query that is more similar to a noise vector than to a card does not match it', async () => {
    const index = new VectorIndex(0.2, [quantiseVector([0, 1])]);
    index.set(1, [quantiseVector([1, 0])]);
    const getScore = async (query: number[]) =>
      (await index.fuseScores(quantiseVector(query), createEmptyScores(2), createFullMask(1)))
        .values[1];
    expect(await getScore([2, 1])).toBeGreaterThan(0);
    expect(await getScore([1, 2])).toBe(0);
  });
});

test('TopK returns the first items of a full sort', async () => {
  await fc.assert(
    fc.property(
      fc.array(fc.integer(), { size: 'medium' }),
      fc.integer({ min: 1, max: 9 }),
      (items, count) => {
        const topK = new TopK<number>(count, (a, b) => a - b);
        for (const item of items) topK.add(item);
        expect(topK.toSorted()).toEqual(items.toSorted((a, b) => a - b).slice(0, count));
      },
    ),
    options,
  );
});

describe("ARD's list filter", () => {
  test('round-trips any quoted values', async () => {
    const value = fc.string({ unit: fc.constantFrom("'", '"', ' AND ', '=', 'a', '\n') });
    await fc.assert(
      fc.property(fc.array(value), (values) => {
        const text = values.map((tag) => `tags = '${tag.replaceAll("'", "''")}'`).join(' AND ');
        expect(parseListFilter(text).constraints).toEqual(values.map((tag) => ['tags', [tag]]));
      }),
      options,
    );
  });

  test.each(["type = 'a' AND", 'type = a b', "type > 'a'", "createdAfter > '1/2/27'"])(
    'rejects %s',
    (text) => {
      expect(() => parseListFilter(text)).toThrow(/^filter: /);
    },
  );
});

describe('ROLLCALL_EMBEDDINGS', () => {
  const parseSetting = (text: string) => searchEnvironment.safeParse({ ROLLCALL_EMBEDDINGS: text });

  test.each(['', '/', '/v1', '/v1/', '/v1/embeddings'])(
    'derives the embeddings URL from "%s"',
    (path) => {
      const source = parseSetting(`https://models.example.com${path}`).data?.ROLLCALL_EMBEDDINGS;
      expect(source.url.href).toBe('https://models.example.com/v1/embeddings');
    },
  );

  test.each([
    ['owner/model', 'hub'],
    ['./owner/model', 'directory'],
    ['/srv/model', 'directory'],
    ['true', undefined],
    ['https://user:key@models.example.com', undefined],
  ])('parses %s as %s', (text, kind) => {
    expect(parseSetting(text).data?.ROLLCALL_EMBEDDINGS?.kind).toBe(kind);
  });
});
