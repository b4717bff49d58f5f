import * as fc from 'fast-check';
import { parseItems } from '../../../src/cli/apply/items.js';
import { replaceControlCharacters, formatTable, toJson } from '../../../src/cli/output.js';
import { ProgressBar } from '../../../src/cli/progress.js';

const controlCharacterText = fc.string({
  unit: fc.constantFrom('a', 'é', '😀', '"', '\\', '\n', '\r', '\x1b', '\x7f', '\x9b', '\u202e'),
});

describe('output', () => {
  it('contains no control characters, and JSON round-trips', async () => {
    await fc.assert(
      fc.property(controlCharacterText, (text) => {
        expect(replaceControlCharacters(text) + toJson({ [text]: text })).not.toMatch(
          /[\p{Cc}\u202e]/u,
        );
        expect(JSON.parse(toJson(text))).toBe(text);
      }),
    );
  });

  it('aligns columns and marks empty cells', () => {
    const rows = [
      ['a', ''],
      ['longer', 'b'],
    ];
    expect(formatTable(rows, { ID: ([id]) => id, URL: ([, url]) => url })).toEqual([
      'ID      URL',
      'a       -',
      'longer  b',
    ]);
  });

  it.each([
    [true, [expect.stringMatching(/\[#{8}-{22}\] 1\/4, \d+ s left$/), '\r\x1b[K']],
    [false, []],
  ])('draws progress only on a terminal (%s)', (isTTY, expected) => {
    const written: unknown[] = [];
    const progress = new ProgressBar(4, { isTTY, write: (text) => written.push(text) > 0 });
    progress.advance();
    progress.finish();
    expect(written).toEqual(expected);
  });
});

describe('the items of a file', () => {
  const readItems = (text: string, path = 'f') =>
    parseItems(path, Buffer.from(text)).map(({ source, document }) => [source, document.value]);
  const [a, b] = [{ name: 'Á' }, { name: 'B' }];

  it.each([
    ['a card', '{"name": "Á"}', [['f', a]]],
    [
      'a list',
      '[{"name": "Á"}, {"name": "B"}]',
      [
        ['f [0]', a],
        ['f [1]', b],
      ],
    ],
    ['a catalogue', 'project: p\nname: n\nagents:\n  - name: Á\n', [['f agents[0]', a]]],
    ['one document with markers', '\uFEFF%YAML 1.2\r\n---\r\nname: Á\r\n...\r\n', [['f', a]]],
    [
      'several documents',
      '\uFEFF# Ours\r\n---\r\nname: Á\r\n---\r\n# None\r\n--- {name: B}\r\n---\r\n',
      [
        ['f document 1', a],
        ['f document 2', b],
      ],
    ],
    [
      'a document marker in a block scalar',
      'name: |\n  a\n  ---\n  b\n',
      [['f', { name: 'a\n---\nb\n' }]],
    ],
    [
      'a card that lists agents of its own',
      '{"name": "Á", "skills": [], "agents": [1]}',
      [['f', { ...a, skills: [], agents: [1] }]],
    ],
  ])('reads %s', (_, text, expected) => {
    expect(readItems(text)).toEqual(expected);
  });

  it.each([
    ['', 'is empty'],
    ['agents: []', 'no items to apply'],
    ['agents: {a: 1}', '"agents" must be a list'],
    ['name: a\n---\nname: [', 'In document 2: The document is neither JSON nor valid YAML'],
  ])('rejects %j', (text, message) => {
    expect(() => readItems(text)).toThrow(message);
  });
});
