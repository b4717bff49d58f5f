import { escapeIdentifier } from 'pg';
import { OperatorError } from '../../common/operator-error.js';
import { VERSION } from '../../common/package.js';
import {
  findPendingMigrations,
  readAppliedMigrations,
  readMigrations,
} from '../../platform/database/migrate.js';
import type { Sql } from '../../platform/database/sql.js';
import { FORMAT, FORMAT_VERSION, type Batch, type Header } from './format.js';
import { readTables } from './tables.js';

const ROWS_PER_FETCH = 200;

export const BEGIN_SNAPSHOT = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY';

/** Overrides the server's settings, so that values have full precision and one format. */
const SET_OUTPUT_FORMATS = `
  SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC; SET LOCAL IntervalStyle = postgres;
  SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex`;

/**
 * Opens a cursor on each table, in a transaction that began with `BEGIN_SNAPSHOT`. A cursor that is
 * declared `WITH HOLD` is materialised at commit, so that it can be read while the session runs
 * other queries.
 */
export async function openSnapshot(
  sql: Sql,
  lifetime: 'WITH HOLD' | 'WITHOUT HOLD',
): Promise<Header> {
  const [history] = await sql.query<{ exists: boolean }>({
    text: `SELECT to_regclass('_prisma_migrations') IS NOT NULL AS exists`,
  });
  if (!history?.exists) throw new OperatorError('The database contains no Rollcall data.');
  // An older database is exported without migrating it: this may be the backup before an upgrade.
  const [applied, migrations] = [await readAppliedMigrations(sql), await readMigrations()];
  findPendingMigrations(applied, migrations, 'The database');

  await sql.query({ text: SET_OUTPUT_FORMATS });
  const tables: Header['tables'] = [];
  for (const table of await readTables(sql, migrations)) {
    const columns = table.columns.map(({ name }) => name);
    const values = columns.map((name) => `${escapeIdentifier(name)}::text`);
    const from = `FROM ${escapeIdentifier(table.name)}`;
    const [count] = await sql.query<{ rows: number }>({ text: `SELECT count(*) AS rows ${from}` });
    await sql.query({
      text: `
        DECLARE ${getCursorName(table.name)} NO SCROLL CURSOR ${lifetime}
        FOR SELECT to_json(ARRAY[${values.join()}])::text AS line ${from}`,
    });
    tables.push({ name: table.name, columns, rows: count?.rows ?? 0 });
  }
  return {
    format: FORMAT,
    version: FORMAT_VERSION,
    release: VERSION,
    exportedAt: new Date().toISOString(),
    migrations: applied,
    tables,
  };
}

export async function* readSnapshot(sql: Sql, { tables }: Header): AsyncGenerator<Batch> {
  for (const { name, rows } of tables) {
    for (let offset = 0; offset < rows; offset += ROWS_PER_FETCH) {
      const fetched = await sql.query<{ line: string }>({
        text: `FETCH ${ROWS_PER_FETCH} FROM ${getCursorName(name)}`,
      });
      yield { table: name, lines: fetched.map(({ line }) => line) };
    }
  }
}

export async function closeSnapshot(sql: Sql, { tables }: Header): Promise<void> {
  await sql.query({ text: tables.map(({ name }) => `CLOSE ${getCursorName(name)}`).join(';') });
}

function getCursorName(table: string): string {
  return escapeIdentifier(`export_${table}`);
}
