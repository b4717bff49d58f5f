import * as fc from 'fast-check';
import { parse, Range } from 'semver';
import { isInRange } from '../../../src/registry/version-range.js';

const ANY_VERSION = new Range('*', { includePrerelease: true });

test.each([
  ['1', true],
  ['v1.2', true],
  ['1.2.3+build.5', true],
  ['2.0.0', false],
  ['1.2.3.4', false],
  ['1.02.3', false],
  ['1f3a9c0', false],
])('"%s" is in ^1: %s', (version, expected) => {
  expect(isInRange(version, new Range('^1'))).toBe(expected);
});

test('a version of three components is valid exactly if semver parses it', async () => {
  const anyNumber = fc.constantFrom('0', '1', '10', '01');
  const anyVersion = fc
    .tuple(
      fc.constantFrom('', '', 'v', ' ', '='),
      fc.array(anyNumber, { minLength: 3, maxLength: 3 }),
      fc.constantFrom('', ' ', '-rc.1', '+abc', '-rc+abc', '.4', 'rc', '-'),
    )
    .map(([prefix, numbers, suffix]) => prefix + numbers.join('.') + suffix);
  await fc.assert(
    fc.property(anyVersion, (version) => {
      expect(isInRange(version, ANY_VERSION)).toBe(parse(version) !== null);
    }),
  );
});
