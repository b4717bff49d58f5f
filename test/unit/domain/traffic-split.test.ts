import * as fc from 'fast-check';
import { sum } from '../../../src/common/collections.js';
import { roundWeights } from '../../../src/domain/agents/integer-weights.js';
import { computeShares } from '../../../src/domain/agents/traffic-split.js';

const SEED = 20_300_131;

describe('computeShares', () => {
  // Each instance is written as `version` or `version:weight`.
  test.each([
    ['a canary gets its percentage', { b: 10 }, 'a a a b', [30, 30, 30, 10]],
    ['unnamed versions share the rest by weight', { c: 10 }, 'a:2 b c', [60, 30, 10]],
    ['weights apply within a version', { b: 20 }, 'a b:3 b', [80, 15, 5]],
    ['0 excludes a version', { b: 0 }, 'a b', [100, 0]],
    ['100 excludes the others', { b: 100 }, 'a b', [0, 100]],
    ['an absent version does not enlarge a canary', { b: 10, c: 20 }, 'a b', [90, 10]],
    ['an absent version at 100 yields to unnamed ones', { b: 100, c: 0 }, 'a c', [100, 0]],
    ['without unnamed versions, percentages are scaled', { a: 30, b: 10 }, 'a b', [75, 25]],
    ['a version at 0 serves if no other can', { a: 0, b: 100 }, 'a a', [50, 50]],
    ['a version whose weights are 0 counts as absent', { b: 10 }, 'a b:0', [100, 0]],
    ['weights that are all 0 stay 0', { b: 10 }, 'a:0 b:0', [0, 0]],
    [
      'a sum of 100 leaves no residue',
      { b: 33.3, c: 33.3, d: 33.4 },
      'a b c d',
      [0, 33.3, 33.3, 33.4],
    ],
    ['inherited names are not in the split', { b: 10 }, 'constructor __proto__ b', [45, 45, 10]],
    ['__proto__ is a version', JSON.parse('{"__proto__": 10}'), 'a __proto__', [90, 10]],
  ])('%s', (_title, split, instances, expected) => {
    const weights = instances.split(' ').map((text) => {
      const [version = '', weight = '1'] = text.split(':');
      return { version, weight: Number(weight) };
    });
    const shares = computeShares(split, weights);
    // Rounds to significant digits, so that a floating-point residue does not become 0.
    expect(shares.map((share) => Number((100 * share).toPrecision(9)))).toEqual(expected);
  });
});

describe('roundWeights', () => {
  test.each([
    [[1.2, 1.2, 1.2, 0.4], 255, [3, 3, 3, 1]],
    [[120, 120, 120, 40], 255, [120, 120, 120, 40]],
    [[4 / 3, 4 / 3, 4 / 3, 0], 255, [1, 1, 1, 0]],
    [[0, 0], 255, [0, 0]],
    [[20, 1, 1, 1, 1], 10, [10, 1, 0, 1, 0]],
  ])('rounds %j with a maximum of %d to %j', (weights, maxWeight, expected) => {
    expect(roundWeights(weights, maxWeight)).toEqual(expected);
  });
});

test('a canary gets its percentage of the integer weights, for any instance counts and weights', async () => {
  const anyWeights = fc
    .tuple(
      fc.constantFrom(1, 3, 50, 2000),
      fc.array(fc.integer({ min: 1, max: 65_535 }), { minLength: 1 }),
    )
    .map(([length, weights]) =>
      Array.from({ length }, (_, index) => weights[index % weights.length] as number),
    );
  const anyLimit = fc.constantFrom(
    { maxWeight: 255, tolerance: 0.4 },
    { maxWeight: 65_535, tolerance: 0.11 },
  );
  await fc.assert(
    fc.property(
      anyWeights,
      anyWeights,
      fc.nat(100),
      anyLimit,
      (canary, stable, percent, { maxWeight, tolerance }) => {
        const instances = [
          ...stable.map((weight) => ({ version: 'stable', weight })),
          ...canary.map((weight) => ({ version: 'canary', weight })),
        ];
        const shares = computeShares({ canary: percent }, instances);
        const weights = roundWeights(shares, maxWeight);
        const actualPercent = (100 * sum(weights.slice(stable.length))) / sum(weights);

        expect(sum(shares)).toBeCloseTo(1, 9);
        expect(
          weights.filter((weight) => !Number.isInteger(weight) || weight < 0 || weight > maxWeight),
        ).toEqual([]);
        expect(Math.abs(actualPercent - percent)).toBeLessThanOrEqual(
          percent % 100 === 0 ? 0 : tolerance,
        );
      },
    ),
    { seed: SEED, numRuns: 200 },
  );
});
