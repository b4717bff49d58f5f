import { randomBytes } from 'node:crypto';
import { cpSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';

export interface TestDatabase {
  /** The environment variables that select this database. */
  env: { DATABASE_URL?: string; ROLLCALL_DATA_DIR?: string };
  remove(): Promise<unknown>;
}

export interface PostgresDatabase extends TestDatabase {
  name: string;
  env: { DATABASE_URL: string };
}

/** Database defaults that must not change any result. */
const UNUSUAL_DEFAULTS = [
  'search_path = "Agent Registry", public',
  "TimeZone = 'Asia/Kolkata'",
  "DateStyle = 'SQL, DMY'",
  'IntervalStyle = sql_standard',
  "default_transaction_isolation = 'repeatable read'",
  'client_encoding = LATIN1',
  'extra_float_digits = -3',
  'bytea_output = escape',
  'standard_conforming_strings = off',
  'array_nulls = off',
];

/** The history table of another Prisma application, in `public`. */
export const CREATE_OTHER_APPLICATION = `
  CREATE TABLE public._prisma_migrations AS
  SELECT '20260109120000_init' AS migration_name, 'x' AS checksum, now() AS finished_at`;

/** Creates an empty database: on the Postgres at TEST_DATABASE_URL if set, otherwise embedded. */
export function createDatabase(): Promise<TestDatabase> {
  const url = process.env.TEST_DATABASE_URL;
  return url ? createUnusualDatabase(url) : createEmbeddedDatabase();
}

/** Like `createDatabase`, but an embedded one is a copy of the one from `api-global-setup.js`. */
export async function createMigratedDatabase(): Promise<TestDatabase> {
  const { TEST_MIGRATED_DATA_DIR: source, TEST_DATA_ROOT: parentDirectory } = process.env;
  if (!source) return createDatabase();
  const database = await createEmbeddedDatabase(parentDirectory);
  cpSync(source, database.env.ROLLCALL_DATA_DIR as string, { recursive: true });
  return database;
}

export async function createEmbeddedDatabase(parentDirectory = tmpdir()): Promise<TestDatabase> {
  const directory = await mkdtemp(join(parentDirectory, 'rollcall-test-'));
  return {
    env: { ROLLCALL_DATA_DIR: directory },
    remove: () => rm(directory, { recursive: true, force: true }),
  };
}

/** A Postgres database with `UNUSUAL_DEFAULTS`, a linguistic collation and another application. */
export async function createUnusualDatabase(serverUrl?: string): Promise<PostgresDatabase> {
  const collation = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'";
  const database = await createPostgresDatabase(serverUrl, collation);
  const statements = [
    'CREATE SCHEMA "Agent Registry"',
    CREATE_OTHER_APPLICATION,
    ...UNUSUAL_DEFAULTS.map((setting) => `ALTER DATABASE ${database.name} SET ${setting}`),
  ];
  await runSql(database.env.DATABASE_URL, statements.join(';'));
  return database;
}

/** `options` are those of CREATE DATABASE. */
export async function createPostgresDatabase(
  serverUrl = process.env.TEST_DATABASE_URL,
  options = '',
): Promise<PostgresDatabase> {
  if (!serverUrl)
    throw new Error('Cannot create a Postgres database: TEST_DATABASE_URL is not set.');
  const name = `rollcall_${randomBytes(6).toString('hex')}`;
  await runSql(serverUrl, `CREATE DATABASE ${name} ${options}`);
  const url = new URL(serverUrl);
  url.pathname = name;
  return {
    name,
    env: { DATABASE_URL: url.href },
    remove: () => runSql(serverUrl, `DROP DATABASE ${name} WITH (FORCE)`),
  };
}

export async function runSql<Row extends pg.QueryResultRow>(
  url: string,
  text: string,
  values?: unknown[],
): Promise<Row[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    await client.query("SET DateStyle = ISO; SET default_transaction_isolation = 'read committed'");
    return (await client.query<Row>(text, values)).rows;
  } finally {
    await client.end();
  }
}
