import { buildCard, buildSkill } from './cards.js';

const FIRST_IDEOGRAPH = 0x4e00;
const IDEOGRAPH_COUNT = 20_000;

function createArray<T>(length: number, create: (index: number) => T): T[] {
  return Array.from({ length }, (_, index) => create(index));
}

/** Six letters that differ for each `index`, and that the stemmer leaves distinct. */
export function getUniqueWord(index: number): string {
  const digits = index.toString(20).padStart(6, '0');
  return digits.replace(/./g, (digit) => 'bcdfghjklmnpqrtvwxza'.charAt(parseInt(digit, 20)));
}

function createRegistration(index: number, members: object, options: object = {}): object {
  const url = `https://agent-${index}.example.com/`;
  return { card: buildCard(`Agent ${index}`, { url, ...members }), probe: 'none', ...options };
}

/** 1,000 skills with 7 tags each. Equal values of `seed` give equal names. */
function createDistinctSkills(seed: number): object[] {
  return createArray(1000, (position) => {
    const [id = '', name, ...tags] = createArray(9, (n) =>
      getUniqueWord((seed * 1000 + position) * 9 + n),
    );
    return buildSkill(id, { name, description: 'Works.', tags });
  });
}

/** Valid registrations that maximise memory per byte, each through a different data structure. */
export const COSTLY_REGISTRATIONS = {
  distinctCapabilities: (index) =>
    createRegistration(index, { skills: createDistinctSkills(index) }),
  pairedCapabilities: (index) =>
    createRegistration(index, { skills: createDistinctSkills(Math.floor(index / 2)) }),
  distinctWords: (index) =>
    createRegistration(index, {
      skills: createArray(60, (position) => {
        const words = createArray(580, (n) => getUniqueWord((index * 60 + position) * 580 + n));
        return buildSkill(`skill-${position}`, { description: words.join(' ') });
      }),
    }),
  distinctIdeographPairs: (index) =>
    createRegistration(index, {
      skills: createArray(20, (position) => {
        const step = 1 + index * 20 + position;
        const codes = createArray(
          4000,
          (n) => FIRST_IDEOGRAPH + ((n * step + (n >> 1)) % IDEOGRAPH_COUNT),
        );
        return buildSkill(`skill-${position}`, { description: String.fromCodePoint(...codes) });
      }),
    }),
  distinctModes: (index) =>
    createRegistration(index, {
      defaultInputModes: createArray(50_000, (n) => `a/${getUniqueWord(index * 50_000 + n)}`),
    }),
  twoByteSkillNames: (index) =>
    createRegistration(index, {
      skills: createArray(1000, (n) =>
        buildSkill(`${n} ${'-'.repeat(240)}€`, {
          description: 'Works.',
          name: `${'-'.repeat(250)}€`,
        }),
      ),
    }),
  distinctLabels: (index) =>
    createRegistration(
      Math.floor(index / 20),
      {},
      {
        endpoint: `https://instance-${index}.example.com/${'p'.repeat(1900)}`,
        labels: Object.fromEntries(
          createArray(32, (n) => [
            getUniqueWord(index * 32 + n).padEnd(128, 'n'),
            `${n}`.padEnd(256, '€'),
          ]),
        ),
      },
    ),
} satisfies Record<string, (index: number) => object>;
