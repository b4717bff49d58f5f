import * as fc from 'fast-check';
import { stringify } from 'yaml';
import {
  assertStorable,
  assertStorableDocument,
  getMemberSource,
  parseDocument,
} from '../../../src/domain/cards/document.js';
import { Problem } from '../../../src/common/problem.js';

const parseText = (text: string | Buffer, mediaType?: string) =>
  parseDocument(Buffer.from(text), mediaType);

describe('parseDocument', () => {
  test('preserves JSON text, including a byte order mark', () => {
    const text = '\uFEFF{ "b": 1.0,\r\n "a": 12345678901234567890 }\n';
    expect(parseText(text)).toMatchObject({ text, value: { b: 1 } });
  });

  test.each([
    ['a byte order mark and CRLF', '\uFEFFname: a\r\nversion: 1.10\r\n'],
    ['document markers', '---\n# note\nname: a\nversion: 1.10\n---\n'],
    ['a merge key', '<<: {name: a}\nversion: 1.10'],
  ])('reads YAML with %s, and preserves the source text of a version', (_, text) => {
    expect(parseText(text).value).toEqual({ name: 'a', version: '1.10' });
  });

  test('reads YAML to the same value as the JSON', async () => {
    const key = fc.stringMatching(/^[a-u]{1,8}$/);
    const value = fc.oneof(fc.string(), fc.integer(), fc.boolean(), fc.array(fc.string()));
    await fc.assert(
      fc.property(fc.dictionary(key, value, { minKeys: 1 }), (object) => {
        expect(parseText(stringify(object)).value).toEqual({ ...object });
      }),
    );
  });

  const aliasBomb = [
    'a0: &a0 [x, x]',
    ...Array.from(
      { length: 40 },
      (_, index) => `a${index + 1}: &a${index + 1} [*a${index}, *a${index}]`,
    ),
  ];

  test.each([
    ['an empty document', ' \n', undefined, /empty/],
    ['HTML', '<!doctype html><p>Sign in', 'application/json', /HTML/],
    ['a trailing comma, which YAML would accept', '{"name": "a",}', undefined, /not valid JSON/],
    ['YAML labelled as JSON', 'name: a', 'application/json', /not valid JSON/],
    ['UTF-16', Buffer.from('\uFEFF{"name":"a"}', 'utf16le'), undefined, /UTF-8/],
    ['bad indentation', 'name: a\n  url: b\n', undefined, /valid YAML.*\(2:\d+\)/],
    ['a repeated key', 'name: a\nname: b', undefined, /duplicated mapping key \(2:1\)/],
    ['two documents', 'name: a\n---\nname: b', undefined, /2 documents/],
    ['an alias bomb', aliasBomb.join('\n'), undefined, /alias/],
    ['a circular alias', 'a: &a [*a]', undefined, /valid YAML/],
    ['YAML nested 20,000 levels deep', `a: ${'['.repeat(20_000)}`, undefined, /valid YAML/],
  ])('rejects %s and reports the cause', (_, text, mediaType, expectedMessage) => {
    expect(() => parseText(text, mediaType)).toThrow(expectedMessage);
  });

  test('throws only Problem errors', async () => {
    const anySyntaxCharacter = fc.constantFrom(...'{}[]:,"\'\n -?&*!|>#%@a1\t'.split(''));
    await fc.assert(
      fc.property(fc.oneof(fc.uint8Array(), fc.string({ unit: anySyntaxCharacter })), (input) => {
        let thrown: unknown = new Problem('invalid_document', '');
        try {
          parseText(Buffer.from(input));
        } catch (error) {
          thrown = error;
        }
        expect(thrown).toBeInstanceOf(Problem);
      }),
    );
  });
});

describe('assertStorable', () => {
  const buildNestedArray = (depth: number) =>
    JSON.parse(`${'['.repeat(depth)}${']'.repeat(depth)}`);

  test('limits the nesting depth to 32', () => {
    expect(() => assertStorable(buildNestedArray(32))).not.toThrow();
    expect(() => assertStorable(buildNestedArray(33))).toThrow(/32 levels/);
    expect(() => assertStorable(buildNestedArray(200_000))).toThrow(/32 levels/);
  });

  test.each([
    [{ skills: [{ name: 'a\0' }] }, 'skills[0].name contains a NUL character.'],
    [{ name: '\ud800' }, 'name contains a lone surrogate.'],
    [{ a: { 'b\0': 1 } }, 'a.b\\0 contains a NUL character.'],
  ])('reports the path of unstorable text in %j', (value, message) => {
    expect(() => assertStorable(value)).toThrow(message);
  });
});

describe('assertStorableDocument', () => {
  const assertText = (text: string) => assertStorableDocument({ value: JSON.parse(text), text });
  const buildNestedObject = (depth: number) => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`;

  test.each([
    ['an escaped NUL', '{"a": ["\\u0000"]}', 'a[0] contains a NUL character.'],
    ['an escaped surrogate', '{"a": "\\uD800"}', 'a contains a lone surrogate.'],
    ['an unescaped surrogate', '{"a": "\ud800"}', 'a contains a lone surrogate.'],
    ['33 levels', buildNestedObject(33), 'nested more than 32 levels'],
  ])('rejects %s', (_, text, message) => {
    expect(() => assertText(text)).toThrow(message);
  });

  test.each([
    ['32 levels', buildNestedObject(32)],
    ['a valid escape', '{"a": "\\u00e9"}'],
  ])('accepts %s', (_, text) => {
    expect(() => assertText(text)).not.toThrow();
  });
});

describe('getMemberSource', () => {
  test('returns the unchanged source of the member that JSON.parse selects', () => {
    const text =
      '{"id": "card", "x": {"card": {}}, "card": {"old": 1}, "c\\u0061rd": { "2": 1.0, "1": "}" } }';
    expect(getMemberSource(text, 'card')).toBe('{ "2": 1.0, "1": "}" }');
  });

  test('finds an arbitrary object among arbitrary members', async () => {
    const object = fc.dictionary(fc.string(), fc.jsonValue());
    await fc.assert(
      fc.property(object, object, (otherMembers, card) => {
        expect(getMemberSource(JSON.stringify({ ...otherMembers, card }), 'card')).toBe(
          JSON.stringify(card),
        );
      }),
    );
  });
});
