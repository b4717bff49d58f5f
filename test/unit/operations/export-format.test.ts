import { Readable } from 'node:stream';
import * as fc from 'fast-check';
import { FORMAT, FORMAT_VERSION, parseExport } from '../../../src/operations/backup/format.js';

const tables = fc.array(fc.array(fc.array(fc.option(fc.string({ unit: 'binary' })))), {
  maxLength: 4,
});

function formatTables(contents: unknown[][], headerOverrides = {}) {
  const header = {
    format: FORMAT,
    version: FORMAT_VERSION,
    release: '0.1.0',
    exportedAt: '2027-01-01T00:00:00.000Z',
    migrations: [{ name: 'first', checksum: '' }],
    tables: contents.map((rows, index) => ({
      name: String(index),
      columns: [],
      rows: rows.length,
    })),
    ...headerOverrides,
  };
  return [header, ...contents.flat()].map((line) => `${JSON.stringify(line)}\n`).join('');
}

async function parseTables(...chunks: string[]) {
  const { header, batches } = await parseExport(Readable.from(chunks));
  const contents: unknown[][] = header.tables.map(() => []);
  for await (const { table, lines } of batches) {
    contents[Number(table)].push(...lines.map((line) => JSON.parse(line)));
  }
  return contents;
}

test('rows round-trip to their tables, for any chunk boundary', () =>
  fc.assert(
    fc.property(tables, fc.nat(), async (contents, seed) => {
      const text = formatTables(contents);
      const offset = seed % text.length;
      expect(await parseTables(text.slice(0, offset), text.slice(offset))).toEqual(contents);
    }),
  ));

test('every proper prefix is rejected as truncated', () =>
  fc.assert(
    fc.property(tables, fc.nat(), async (contents, seed) => {
      const text = formatTables(contents);
      await expect(parseTables(text.slice(0, seed % text.length))).rejects.toThrow('truncated');
    }),
  ));

test.each([
  [formatTables([]).repeat(2), 'has data after its last row'],
  [formatTables([], { version: FORMAT_VERSION + 1, tables: 'other' }), 'newer than this Rollcall'],
  [formatTables([], { migrations: [] }), 'header is invalid'],
  ['--\n-- PostgreSQL database dump\n', 'not a file from `rollcall export`'],
])('invalid export %# is rejected with a specific message', async (text, expectedMessage) => {
  await expect(parseTables(text)).rejects.toThrow(expectedMessage);
});
