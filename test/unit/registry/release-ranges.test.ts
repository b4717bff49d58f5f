import * as fc from 'fast-check';
import { Range } from 'semver';
import { isInRange } from '../../../src/registry/version-range.js';

const anyVersion = fc
  .tuple(fc.nat(2), fc.nat(2), fc.nat(2), fc.constantFrom('', '', '-rc.1', '+build'))
  .map(([major, minor, patch, suffix]) => `${major}.${minor}.${patch}${suffix}`);
const anyComparator = fc
  .tuple(
    fc.constantFrom('', '=', '<', '<=', '>', '>=', '^', '~'),
    fc.oneof(anyVersion, fc.constantFrom('1', '1.1', '0.x', '*')),
  )
  .map((parts) => parts.join(''));
const anyRange = fc
  .array(fc.array(anyComparator, { minLength: 1, maxLength: 2 }), { minLength: 1, maxLength: 2 })
  .map((sets) => new Range(sets.map((set) => set.join(' ')).join(' || ')));

test('a valid version is in a range exactly if semver says so', async () => {
  await fc.assert(
    fc.property(anyVersion, anyRange, (version, range) => {
      expect(isInRange(version, range)).toBe(range.test(version));
    }),
    { numRuns: 3000 },
  );
});
