import { escapeIdentifier } from 'pg';
import { OperatorError } from '../../common/operator-error.js';
import { getErrorMessage } from '../../common/problem.js';
import { createDatabaseError, isDataError } from '../../platform/database/errors.js';
import { createCommitId } from '../../platform/change-log/commit-id.js';
import {
  migrate,
  migrateDatabase,
  findPendingMigrations,
  readMigrations,
  type Migration,
} from '../../platform/database/migrate.js';
import type { DatabaseLocation } from '../../platform/database/location.js';
import { prepareConnection } from '../../platform/database/session.js';
import type { Sql } from '../../platform/database/sql.js';
import { createCorruptExportError, type Export } from './format.js';
import { EXCLUDED_TABLES, readTables, type Table } from './tables.js';

const STAGING_SCHEMA = 'rollcall_import';

/** A running replica updates `seenAt` three times a second. */
const READ_TARGET = `
  SELECT
    (SELECT count(*) FROM replicas WHERE "seenAt" BETWEEN now() - interval '3 seconds' AND clock_timestamp() + interval '3 seconds') AS replicas,
    (SELECT count(*) FROM agents) AS agents,
    (SELECT count(*) FROM resources) AS resources,
    (SELECT serial FROM zone_serial) AS serial,
    (SELECT seq FROM log_head) AS seq`;

/** DNS secondaries ignore a serial that decreases. */
const PRESERVE_SERIAL = 'UPDATE zone_serial SET serial = greatest(serial, $1)';

/** `seq` continues above that of the replaced data. */
const MARK_RESTORE = `
  WITH head AS (UPDATE log_head SET seq = $1::bigint + 1 WHERE seq <= $1 RETURNING seq)
  INSERT INTO changes (seq, stamp, action, kind, subject, edits)
  SELECT seq, $2, 'log.restored', 'log', '', '[]' FROM head`;

interface TargetState {
  replicas: number;
  agents: number;
  resources: number;
  serial: number;
  seq: number;
}

export interface ImportOptions {
  /** Whether existing data in the database may be deleted. */
  replace?: boolean;
}

/** Replaces the contents of the database with `data`, in one transaction. */
export async function importInto(
  location: DatabaseLocation,
  data: Export,
  options: ImportOptions,
): Promise<void> {
  const migrations = await readMigrations();
  const pending = findPendingMigrations(data.header.migrations, migrations, 'The export');

  const { config, embedded } = await prepareConnection(location);
  try {
    // The migration lock lasts until the commit, so a starting replica waits for the data.
    await migrateDatabase(config, async (sql) => {
      const { seq, serial } = await checkTarget(sql, options);
      const tables = await readTables(sql, migrations);
      await sql.query({ text: `TRUNCATE ${joinIdentifiers(tables)}, ${EXCLUDED_TABLES.join()}` });

      if (pending.length === 0) await loadRows(sql, tables, data);
      else await loadAndMigrateRows(sql, tables, data, migrations, pending);

      await sql.query({ text: PRESERVE_SERIAL }, [serial]);
      if (seq > 1) await sql.query({ text: MARK_RESTORE }, [seq, createCommitId()]);
      await sql.query({ text: `ANALYZE ${joinIdentifiers(tables)}` });
    });
  } catch (error) {
    throw createDatabaseError('import into', location, error);
  } finally {
    await embedded?.stop();
  }
}

async function checkTarget(sql: Sql, { replace }: ImportOptions): Promise<TargetState> {
  const [target] = (await sql.query<TargetState>({ text: READ_TARGET })) as [TargetState];
  // Running replicas would continue to sign tokens with a key that the import replaces.
  if (target.replicas > 0) {
    throw new OperatorError(
      `${target.replicas} replica(s) are using the database. Stop them first.`,
    );
  }
  if (!replace && target.seq > 1) {
    throw new OperatorError(
      `The database is not empty: it has ${target.agents} agent(s), ${target.resources} other resource(s) such as clients and signers, and an audit trail. Add --replace to discard them.`,
    );
  }
  return target;
}

async function loadRows(sql: Sql, tables: Table[], { header, batches }: Export): Promise<void> {
  const inserts = new Map<string, string>();
  for (const table of tables) {
    const { columns = [] } = header.tables.find(({ name }) => name === table.name) ?? {};
    inserts.set(table.name, buildInsertStatement(table, columns));
  }
  for await (const { table, lines } of batches) {
    const text = inserts.get(table);
    if (!text) throw createCorruptExportError(`it has the unknown table ${table}`);
    await sql.query({ text }, [`[${lines.join()}]`]).catch((error: unknown) => {
      throw isDataError(error)
        ? createCorruptExportError(`in ${table}, ${getErrorMessage(error)}`)
        : error;
    });
  }
}

/**
 * Creates the older release's tables in `STAGING_SCHEMA` and loads them, so that the `pending`
 * migrations upgrade the rows.
 */
async function loadAndMigrateRows(
  sql: Sql,
  tables: Table[],
  data: Export,
  migrations: Migration[],
  pending: Migration[],
): Promise<void> {
  const [{ search_path: originalSearchPath }] = (await sql.query({ text: 'SHOW search_path' })) as [
    { search_path: string },
  ];
  await sql.query({
    text: `CREATE SCHEMA ${STAGING_SCHEMA}; SET LOCAL search_path = ${STAGING_SCHEMA}`,
  });
  await migrate(
    sql,
    migrations.filter((migration) => !pending.includes(migration)),
  );
  const olderTables = await readTables(sql, migrations);
  await sql.query({ text: `TRUNCATE ${joinIdentifiers(olderTables)}` });
  await loadRows(sql, olderTables, data);
  await migrate(sql, migrations);

  await sql.query({ text: `SELECT set_config('search_path', $1, true)` }, [originalSearchPath]);
  for (const { name, columns } of tables) {
    const [table, columnList] = [escapeIdentifier(name), joinIdentifiers(columns)];
    await sql.query({
      text: `INSERT INTO ${table} (${columnList}) SELECT ${columnList} FROM ${STAGING_SCHEMA}.${table}`,
    });
  }
  await sql.query({ text: `DROP SCHEMA ${STAGING_SCHEMA} CASCADE` });
}

/**
 * Column names and types come from the database. `exportedColumns` gives only the index of each
 * value.
 */
function buildInsertStatement({ name, columns }: Table, exportedColumns: string[]): string {
  const values = columns.map((column) => {
    const index = exportedColumns.indexOf(column.name);
    if (index < 0) throw createCorruptExportError(`it has no column ${name}.${column.name}`);
    return `(line->>${index})::${column.type}`;
  });
  if (exportedColumns.length > columns.length)
    throw createCorruptExportError(`it has an unknown column in ${name}`);
  return `
    INSERT INTO ${escapeIdentifier(name)} (${joinIdentifiers(columns)})
    SELECT ${values.join()} FROM jsonb_array_elements($1::jsonb) AS line`;
}

function joinIdentifiers(items: { name: string }[]): string {
  return items.map(({ name }) => escapeIdentifier(name)).join();
}
