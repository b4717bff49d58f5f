import type { Sql } from '../database/sql.js';
import { TABLES, type ColumnType, type TableName } from './tables.js';

const ROWS_PER_FETCH = 1000;

type Decoder = (text: string) => unknown;

/** Columns of these types are read as text, so that each distinct value is decoded only once. */
const DECODERS: Partial<Record<ColumnType, Decoder>> = {
  text: (text) => text,
  json: (text) => JSON.parse(text) as unknown,
  timestamptz: (text) => new Date(text).toISOString(),
};

/**
 * Streams `table` with a cursor, so that it is never in memory twice. `sql` must be in a
 * transaction. Rows share their equal values, so no array or object in a row may be modified.
 */
export async function* scanTable<Row extends object>(
  sql: Sql,
  table: TableName,
): AsyncGenerator<Row[]> {
  const columns = Object.entries(TABLES[table].columns);
  const values = columns.map(([name, type]) => `"${name}"${DECODERS[type] ? '::text' : ''}`);
  await sql.query({
    text: `DECLARE scan NO SCROLL CURSOR FOR SELECT ${values.join(', ')} FROM ${table}`,
  });
  for (;;) {
    const rows = await sql.query<Row>({ text: `FETCH ${ROWS_PER_FETCH} FROM scan` });
    if (rows.length === 0) break;
    for (const [name, type] of columns) {
      const decode = DECODERS[type];
      if (decode) decodeColumn(rows as Record<string, unknown>[], name, decode);
    }
    yield rows;
  }
  await sql.query({ text: 'CLOSE scan' });
}

function decodeColumn(rows: Record<string, unknown>[], name: string, decode: Decoder): void {
  const valueByText = new Map<string, unknown>();
  for (const row of rows) {
    const text = row[name];
    if (typeof text === 'string') row[name] = valueByText.getOrInsertComputed(text, decode);
  }
}
