import * as fc from 'fast-check';
import { ANONYMOUS_VIEWER } from '../../../src/domain/agents/access.js';
import { compactEntry, createTermResolver } from '../../../src/domain/ard/terms.js';
import { selectLatest } from '../../../src/domain/ard/versions.js';
import { parseConstraints, toSelection } from '../../../src/protocols/ard/constraints.js';
import { resolveField } from '../../../src/protocols/ard/fields.js';
import { parseListFilter, parseListOrder } from '../../../src/protocols/ard/list-filter.js';
import { parsePathKey, WILDCARD } from '../../../src/protocols/ard/path-key.js';

const ARD_IRI = 'https://agenticresourcediscovery.org/ns#';

describe('a filter key', () => {
  test.each([
    ['tags', undefined, 'tags'],
    ['$.tags[*]', undefined, 'tags'],
    ['$.tags.*', undefined, 'tags'],
    ['$[ "tags" ] [*]', undefined, 'tags'],
    ['$.tags', undefined, undefined],
    ["$.tags['*']", undefined, undefined],
    ['$.type[*]', undefined, undefined],
    ["$.metadata['owner']", undefined, 'metadata.owner'],
    ['metadata.owner', undefined, 'metadata.owner'],
    ["$['metadata.owner']", undefined, undefined],
    ['$.metadata.*', undefined, 'metadata.*'],
    ['$.metadata.colour', undefined, undefined],
    ['publisher', { publisher: null }, 'publisher'],
    ['$.publisher.identifier', undefined, undefined],
    ['$.trustManifests[*].attestations[*].type', undefined, undefined],
    [`${ARD_IRI}tags`, undefined, 'tags'],
    ["$['a:tags'][*]", ['https://example.com/context', { a: ARD_IRI }], 'tags'],
    ['keywords', { a: ARD_IRI, keywords: { '@id': 'a:tags' } }, 'tags'],
    ['tags', { tags: 'https://example.com/ns#tags' }, undefined],
    ['okf:taxonomy', { okf: 'https://example.com/ns#' }, undefined],
    ['a', { a: 'b', b: 'a' }, undefined],
  ])('%s with the context %j resolves to %s', (key, context, expected) => {
    expect(resolveField(key, createTermResolver(context))).toBe(expected);
  });

  test.each([
    '$',
    '$.*',
    '$..tags',
    '$.tags[0]',
    "$['a','b']",
    '$.a:b',
    '$.tags ',
    "$['\\q']",
    'colour',
    'constructor',
  ])('%s is rejected', (key) => {
    expect(() => resolveField(key, createTermResolver(undefined))).toThrow(JSON.stringify(key));
  });

  test('round-trips any name in either kind of quotes', async () => {
    const anyName = fc.string({ unit: fc.constantFrom('a', "'", '"', '\\', ']', '*', '\n', '😀') });
    const property = fc.property(anyName, (name) => {
      const singleQuoted = name.replace(/['\\]/g, '\\$&').replaceAll('\n', '\\n');
      const key = `$[${JSON.stringify(name)}]['${singleQuoted}'][*]`;
      expect(parsePathKey(key)).toEqual([name, name, WILDCARD]);
    });
    await fc.assert(property, { seed: 1 });
  });
});

test('a prefixed member of an entry gets its plain name', () => {
  const entry = { '@context': { a: ARD_IRI }, 'a:type': 'x/y', 'a:url': 'ignored', url: 'kept' };
  expect(compactEntry(entry)).toMatchObject({ type: 'x/y', url: 'kept' });
});

describe('a selection', () => {
  const context = {
    publisher: 'example.com',
    getUrl: () => '',
    getUpdatedAt: () => '',
    isCapabilityAlias: () => false,
  };

  test.each([
    [{ tags: ['A', 'b'], '$.tags[*]': 'c' }, { tagGroups: [['a', 'b'], ['c']] }],
    [{ capabilities: 'Code Review' }, { capabilityGroups: [['code-review']] }],
    [{ type: 'application/a2a-agent+json', publisher: 'example.com' }, {}],
    [{ type: 'text/plain', 'metadata.status': 'healthy' }, { statuses: [] }],
    [
      { identifier: ['urn:ai:example.com:dev/a', 'urn:air:other.test:b'] },
      { agentKeys: ['dev/a'] },
    ],
    [{ version: ['1', '2'], '$.version': ['2', '3'] }, { versions: ['2'] }],
    [
      { 'metadata.owner': 'a', 'metadata.provider': 'Acme' },
      { owners: ['a'], providers: ['acme'] },
    ],
    [
      { 'metadata.trust': 'verified', 'metadata.namespace': 'a' },
      { trusts: ['verified'], namespaces: ['a'] },
    ],
  ])('for %j needs no predicate', (filter, expected) => {
    expect(toSelection(ANONYMOUS_VIEWER, parseConstraints({ filter }), context)).toEqual({
      viewer: ANONYMOUS_VIEWER,
      filter: expected,
      condition: undefined,
    });
  });
});

test.each([
  ["metadata.status = 'healthy, unknown'", ['healthy', 'unknown']],
  ["displayName = 'a,b'", ['a,b', 'a', 'b']],
  ['type=a/b+json', ['a/b+json']],
])('the list filter %s has the values %j', (text, expected) => {
  expect(parseListFilter(text).constraints).toEqual([[expect.any(String), expected]]);
});

test('orderBy takes several fields, under their aliases', () => {
  expect(parseListOrder('name, created_at desc, displayName DESC')).toEqual([
    { field: 'displayName', direction: 1 },
    { field: 'createdAt', direction: -1 },
  ]);
});

const [EARLY, LATE] = ['2027-01-01T10:00:00+05:00', '2027-01-01T06:00:00Z'];

test.each([
  [
    'SemVer precedence',
    [
      ['1.9.0', LATE],
      ['1.10.0', EARLY],
    ],
    1,
  ],
  ['a release over its prerelease', [['2.0.0-rc.1'], ['2.0.0']], 1],
  [
    'updatedAt if a version is not SemVer',
    [
      ['3.0.0', EARLY],
      ['v2.0.0', LATE],
    ],
    1,
  ],
  [
    'updatedAt for equal precedence',
    [
      ['1.0.0+b', EARLY],
      ['1.0.0+a', LATE],
    ],
    1,
  ],
  [
    'the first if an updatedAt has no offset',
    [
      ['a', EARLY],
      ['b', '2028-01-01T00:00:00'],
    ],
    0,
  ],
])('the latest version is selected by %s', (_, pairs, expectedIndex) => {
  const entries = pairs.map(([version, updatedAt]) => ({ version, updatedAt }));
  expect(selectLatest(entries)).toBe(entries[expectedIndex]);
});
