import { buildCard, buildSkill } from '../../test/support/cards.js';

const SYLLABLES = 'ba ce di fo gu ha ki lo mu na pe qua ri so tu ve wi xo yu za'.split(' ');
const VISIBILITIES = ['public', 'restricted', 'internal', 'internal', 'internal'];

/** Generates a pseudo-word. A low `index` gives a short word, as frequent words are short. */
export function generateWord(index: number): string {
  const digits = (index + SYLLABLES.length).toString(SYLLABLES.length).split('');
  return digits.map((digit) => SYLLABLES[Number.parseInt(digit, SYLLABLES.length)]).join('');
}

/**
 * Builds a registration with skewed word and skill frequencies, and varying sizes, versions, labels
 * and visibility. Deterministic in `index`.
 */
export function buildVariedRegistration(index: number): Record<string, unknown> {
  let state = Math.imul(index + 1, 0x9e3779b1) >>> 0;
  const random = (): number =>
    (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
  const randomInt = (limit: number): number => Math.floor(random() * limit);
  const randomSkewedWord = (limit: number): string => generateWord(Math.floor(limit ** random()));
  const createRandomArray = <T>(maxLength: number, create: () => T): T[] =>
    Array.from({ length: 1 + randomInt(maxLength) }, create);
  const randomSentence = (maxLength: number): string =>
    createRandomArray(maxLength, () => randomSkewedWord(50_000)).join(' ');

  const skills = createRandomArray(8, () =>
    buildSkill(`${randomSkewedWord(300)}-${randomSkewedWord(300)}`, {
      name: `${randomSkewedWord(2000)} ${randomSkewedWord(100)}`,
      description: randomSentence(70),
      tags: createRandomArray(5, () => randomSkewedWord(5000)),
      examples: createRandomArray(3, () => randomSentence(16)),
    }),
  );
  const visibility = VISIBILITIES[randomInt(VISIBILITIES.length)];
  return {
    card: buildCard(`Agent ${index}`, {
      url: `https://agent-${index}.example.com/a2a`,
      description: randomSentence(60),
      version: `${randomInt(4)}.${randomInt(20)}.${randomInt(10)}`,
      provider: { organization: randomSkewedWord(500), url: 'https://example.com/' },
      skills: [...skills, buildSkill('everyone')],
    }),
    probe: 'none',
    ttl: 86_400,
    priority: 10 * randomInt(3),
    visibility,
    scopes: visibility === 'restricted' ? [`team:${randomInt(50)}`] : [],
    labels: { region: `region-${randomInt(8)}` },
  };
}
