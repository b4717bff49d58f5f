import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { runCli } from '../support/command-host.js';
import {
  CREATE_OTHER_APPLICATION,
  createPostgresDatabase,
  runSql,
  type PostgresDatabase,
} from '../support/databases.js';
import { fetchStableResponses, runCliCommand } from '../support/exports.js';
import { Rollcall } from '../support/rollcall.js';

const FIRST_RELEASE_DIRECTORY = 'test/fixtures/stored-data/0.1.0';

let database: PostgresDatabase;
beforeEach(async () => (database = await createPostgresDatabase()));
afterEach(() => database.remove());

const runQuery = (text: string) => runSql(database.env.DATABASE_URL, text);
const buildEnv = (query: string) => ({ DATABASE_URL: `${database.env.DATABASE_URL}?${query}` });
const runMigrate = (query = '') => runCliCommand(['migrate'], buildEnv(query));

async function listRegistrySchemas(): Promise<string[]> {
  const rows = await runQuery(
    "SELECT schemaname FROM pg_tables WHERE tablename = 'log_head' ORDER BY schemaname",
  );
  return rows.map(({ schemaname }) => schemaname);
}

test.each([
  ['by default', 'SELECT', '', 'public'],
  ['with ?schema=', 'SELECT', 'schema=My%20%22Registry%22', 'My "Registry"'],
  ['for a role with its own schema', 'CREATE SCHEMA postgres', '', 'postgres'],
  ['with a search_path in options', 'CREATE SCHEMA own', 'options=-c%20search_path%3Down', 'own'],
  ['beside another Prisma application', CREATE_OTHER_APPLICATION, '', 'rollcall'],
  ["with that application's URL", CREATE_OTHER_APPLICATION, 'schema=public', 'rollcall'],
])('%s, the tables are created once', async (_, setupSql, query, expectedSchema) => {
  await runQuery(setupSql);
  expect(await runMigrate(query)).toContain('Applied 0001_initial.');
  expect(await runMigrate(query)).not.toContain('Applied');
  expect(await listRegistrySchemas()).toEqual([expectedSchema]);
});

test("new tables avoid a schema that grants them to Supabase's anonymous role", async () => {
  await runQuery(`
    DO $$ BEGIN CREATE ROLE anon; EXCEPTION WHEN duplicate_object THEN END $$;
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO anon`);
  await runMigrate();
  expect(await listRegistrySchemas()).toEqual(['rollcall']);
});

test.each([
  ['the other application is removed', CREATE_OTHER_APPLICATION, 'DROP TABLE _prisma_migrations'],
  ['the role gets its own schema', 'SELECT', 'CREATE SCHEMA postgres'],
  [
    'the role gets its own schema beside another application',
    CREATE_OTHER_APPLICATION,
    'CREATE SCHEMA postgres',
  ],
  [
    'another application adds to the history table',
    'SELECT',
    "INSERT INTO _prisma_migrations VALUES ('x', 'x', now(), '20260109120000_init')",
  ],
])('the registry is still found after %s', async (_, setupSql, changeSql) => {
  await runQuery(setupSql);
  await runMigrate();
  await runQuery(changeSql);
  expect(await runMigrate()).not.toContain('Applied');
});

test('?schema= creates a separate registry beside one in public', async () => {
  await runMigrate();
  await runMigrate('schema=staging');
  expect(await listRegistrySchemas()).toEqual(['public', 'staging']);
});

test('a table of another application with the same name fails with advice', async () => {
  await runQuery('CREATE TABLE agents ()');
  expect((await runCli(['migrate'], database.env)).stderr).toMatch(
    /"agents" already exists.*add \?schema=rollcall/,
  );
});

describe('data that 0.1.0 stored in public, because it ignored ?schema=rollcall,', () => {
  beforeEach(async () => {
    const dumpPath = `${FIRST_RELEASE_DIRECTORY}/postgres.dump`;
    execFileSync('pg_restore', ['--no-owner', '-d', database.env.DATABASE_URL, dumpPath]);
    await runQuery('CREATE SCHEMA rollcall');
  });

  test('is served through that URL, also after the upgrade', async () => {
    const { replies: expectedResponses } = JSON.parse(
      readFileSync(`${FIRST_RELEASE_DIRECTORY}/expected.json`, 'utf8'),
    );
    const env = { ...buildEnv('schema=rollcall'), ROLLCALL_EGRESS_ALLOW: 'none' };
    const rollcall = await Rollcall.start(env);
    try {
      await rollcall.restart();
      expect(await fetchStableResponses(rollcall.admin)).toMatchObject(expectedResponses);
      expect((await rollcall.admin.get('/refusals')).status).toBe(200);
    } finally {
      await rollcall.stop();
    }
  });

  test('is not adopted by a role that cannot read it', async () => {
    const { name } = database;
    await runQuery(`CREATE ROLE ${name} LOGIN; CREATE SCHEMA staging AUTHORIZATION ${name}`);
    try {
      await runMigrate(`schema=staging&user=${name}`);
      expect(await listRegistrySchemas()).toEqual(['public', 'staging']);
    } finally {
      await runQuery(`DROP OWNED BY ${name}; DROP ROLE ${name}`);
    }
  });

  test('is not adopted after a migration whose search_path excludes it', async () => {
    const env = { ...buildEnv('schema=staging'), PGOPTIONS: '-c search_path=staging' };
    await runCliCommand(['migrate'], env);
    expect(await runMigrate('schema=staging')).toMatch(/^The schema "staging" .* is up to date/);
  });

  test('is not shared with a URL for another schema after the upgrade', async () => {
    await runMigrate('schema=rollcall');
    await runMigrate('schema=staging');
    expect(await listRegistrySchemas()).toEqual(['public', 'staging']);
  });
});
