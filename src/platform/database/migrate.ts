import { randomUUID } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { escapeIdentifier } from 'pg';
import { OperatorError } from '../../common/operator-error.js';
import { PACKAGE_ROOT } from '../../common/package.js';
import { getErrorCode, getErrorMessage } from '../../common/problem.js';
import { sha256 } from '../../common/text.js';
import type { Server } from './connection.js';
import { recordAlias, type SchemaChoice } from './schema-selection.js';
import { runInDedicatedTransaction, type ConnectionConfig } from './session.js';
import type { Sql } from './sql.js';

const MIGRATIONS_DIRECTORY = new URL('prisma/migrations/', PACKAGE_ROOT);
/** The lock and the table are Prisma's own, so `prisma migrate deploy` can be used as well. */
const PRISMA_LOCK_ID = 72707369;
/** SQL_ASCII stores bytes without converting them, so UTF-8 text is unchanged. */
const SUPPORTED_ENCODINGS = ['UTF8', 'SQL_ASCII'];
const ADVICE_BY_SQLSTATE: Record<string, string> = {
  // insufficient_privilege
  '42501': 'Run `rollcall migrate` as a role that owns the tables and may create them.',
  // duplicate_table
  '42P07': 'If another application uses this schema, add ?schema=rollcall to the URL.',
};

const FIND_HISTORY = "SELECT WHERE to_regclass('_prisma_migrations') IS NOT NULL";
const CREATE_HISTORY = `
  CREATE TABLE _prisma_migrations (
    id VARCHAR(36) PRIMARY KEY,
    checksum VARCHAR(64) NOT NULL,
    finished_at TIMESTAMPTZ,
    migration_name VARCHAR(255) NOT NULL,
    logs TEXT,
    rolled_back_at TIMESTAMPTZ,
    started_at TIMESTAMPTZ NOT NULL DEFAULT now(),
    applied_steps_count INTEGER NOT NULL DEFAULT 0
  )`;
/** Skips the rows of another Prisma application, whose names start with a timestamp. */
const READ_HISTORY = `
  SELECT migration_name AS name, checksum FROM _prisma_migrations
  WHERE finished_at IS NOT NULL AND migration_name ~ '^[0-9]{4}_' ORDER BY migration_name`;
const RECORD_MIGRATION = `
  INSERT INTO _prisma_migrations (id, checksum, migration_name, finished_at, applied_steps_count)
  VALUES ($1, $2, $3, now(), 1)`;

/** A migration, as a database or an export records it. */
export interface AppliedMigration {
  name: string;
  checksum: string;
}

export interface Migration extends AppliedMigration {
  sql: string;
}

export interface MigrationResult {
  server: Server;
  schema: SchemaChoice;
  appliedNames: string[];
}

/** This release's migrations, oldest first. */
export async function readMigrations(): Promise<Migration[]> {
  const entries = await readdir(MIGRATIONS_DIRECTORY, { withFileTypes: true });
  const names = entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  return Promise.all(
    names.toSorted().map(async (name) => {
      const sql = await readFile(new URL(`${name}/migration.sql`, MIGRATIONS_DIRECTORY), 'utf8');
      return { name, checksum: sha256(sql), sql };
    }),
  );
}

/**
 * Migrates the database, and then runs `callback` in the same transaction. Other processes that
 * migrate wait for the commit. A database that is up to date needs no DDL privileges.
 */
export async function migrateDatabase(
  config: ConnectionConfig,
  callback?: (sql: Sql) => Promise<void>,
): Promise<MigrationResult> {
  const migrations = await readMigrations();
  return runInDedicatedTransaction(
    config,
    async (sql, schema, server) => {
      if (server.isReadOnly) throw new Error('it is read-only. Connect to the primary.');
      await checkEncoding(sql);
      const appliedNames = await migrateSchema(sql, schema, migrations);
      await callback?.(sql);
      return { server, schema, appliedNames };
    },
    'BEGIN',
    PRISMA_LOCK_ID,
  );
}

async function checkEncoding(sql: Sql): Promise<void> {
  const [{ server_encoding: encoding }] = (await sql.query({ text: 'SHOW server_encoding' })) as [
    { server_encoding: string },
  ];
  if (SUPPORTED_ENCODINGS.includes(encoding)) return;
  throw new Error(
    `its encoding is ${encoding}, which cannot store every card. Use a database with ENCODING 'UTF8'; \`rollcall export\` and \`rollcall import\` move existing data.`,
  );
}

async function migrateSchema(
  sql: Sql,
  { name, exists, alias }: SchemaChoice,
  migrations: Migration[],
): Promise<string[]> {
  try {
    if (!exists) await sql.query({ text: `CREATE SCHEMA ${escapeIdentifier(name)}` });
    const appliedNames = await migrate(sql, migrations);
    if (alias !== undefined && appliedNames.length > 0) await recordAlias(sql, alias);
    return appliedNames;
  } catch (cause) {
    const advice = ADVICE_BY_SQLSTATE[getErrorCode(cause) ?? ''];
    if (!advice) throw cause;
    throw new Error(`migrating the schema "${name}" failed: ${getErrorMessage(cause)}. ${advice}`, {
      cause,
    });
  }
}

/** Applies the pending `migrations` within `migrateDatabase`'s transaction, and returns their names. */
export async function migrate(sql: Sql, migrations: Migration[]): Promise<string[]> {
  // IF NOT EXISTS would need the CREATE privilege even if the table exists.
  const hasHistory = (await sql.query({ text: FIND_HISTORY })).length > 0;
  if (!hasHistory) await sql.query({ text: CREATE_HISTORY });

  const applied = await readAppliedMigrations(sql);
  const pending = findPendingMigrations(applied, migrations, 'The database');
  for (const { sql: text, checksum, name } of pending) {
    await sql.query({ text });
    await sql.query({ text: RECORD_MIGRATION }, [randomUUID(), checksum, name]);
  }
  return pending.map(({ name }) => name);
}

export function readAppliedMigrations(sql: Sql): Promise<AppliedMigration[]> {
  return sql.query<AppliedMigration>({ text: READ_HISTORY });
}

/**
 * Returns the `migrations` that are not in `applied`. Throws, naming `subject`, if `applied` has an
 * unknown migration or a different checksum.
 */
export function findPendingMigrations(
  applied: AppliedMigration[],
  migrations: Migration[],
  subject: string,
): Migration[] {
  for (const { name, checksum } of applied) {
    const knownMigration = migrations.find((migration) => migration.name === name);
    if (!knownMigration) {
      throw new OperatorError(
        `${subject} is newer than this Rollcall: it has migration ${name}. Upgrade Rollcall.`,
      );
    }
    if (knownMigration.checksum !== checksum) {
      throw new OperatorError(`${subject} was made with another version of migration ${name}.`);
    }
  }
  return migrations.filter(({ name }) => !applied.some((other) => other.name === name));
}
