import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { EXCLUDED_TABLES } from '../../src/operations/backup/tables.js';
import { buildCard } from '../support/cards.js';
import {
  createEmbeddedDatabase,
  createPostgresDatabase,
  runSql,
  type TestDatabase,
} from '../support/databases.js';
import { runCliCommand, unpackExport } from '../support/exports.js';
import { Child } from '../support/processes.js';
import { Rollcall } from '../support/rollcall.js';
import { seedRegistry } from '../support/sample-registry.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const { directory } = useTemporaryDirectory();
const exportPath = join(directory, 'early.jsonl.gz');
const databases: TestDatabase[] = [];
let database: TestDatabase;
let rollcall: Rollcall;

const runQuery = (text: string, target = database) =>
  runSql(target.env.DATABASE_URL as string, text);

async function createTrackedDatabase(create: () => Promise<TestDatabase> = createPostgresDatabase) {
  const created = await create();
  databases.push(created);
  return created;
}

/** Reads with plain SQL, independently of the export code. */
async function readAllRows(source = database) {
  const rows: Record<string, unknown> = {};
  for (const { name } of await runQuery(
    `SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'`,
    source,
  )) {
    if ([...EXCLUDED_TABLES, '_prisma_migrations'].includes(name)) continue;
    rows[name] = await runQuery(`SELECT stored::text FROM ${name} stored ORDER BY 1`, source);
  }
  return rows;
}

beforeAll(async () => {
  database = await createTrackedDatabase();
  rollcall = await Rollcall.start(database.env);
  await seedRegistry(rollcall.admin);
  await runCliCommand(['export', exportPath], database.env);
});
afterAll(async () => {
  await rollcall.stop();
  await Promise.all(databases.map((entry) => entry.remove()));
});

test('an export during writes is a consistent snapshot', async () => {
  const path = join(directory, 'busy');
  const exporting = { isDone: false };
  const exported = runCliCommand(['export', path], database.env).finally(
    () => (exporting.isDone = true),
  );
  for (let index = 0; !exporting.isDone; index++)
    await rollcall.admin.register({ card: buildCard(`busy-${index}`) });
  await exported;

  const { rows } = unpackExport(path);
  const counts = ['agents', 'cards', 'instances', 'leases', 'changes'].map(
    (table) => rows[table].filter((line) => line.includes('"busy-')).length,
  );
  expect(counts[0]).toBeGreaterThan(0);
  expect(new Set(counts).size).toBe(1);
});

test('an import is rejected if the database is in use or not empty', async () => {
  await expect(runCliCommand(['import', exportPath, '--replace'], database.env)).rejects.toThrow(
    '1 replica(s) are using',
  );
  await rollcall.child.kill('SIGTERM');
  await expect(runCliCommand(['import', exportPath], database.env)).rejects.toThrow(
    /not empty.*--replace/,
  );
});

test('a round trip through the embedded database is lossless, for any DateStyle and extra_float_digits', async () => {
  const name = new URL(database.env.DATABASE_URL as string).pathname.slice(1);
  await runQuery(`UPDATE probe_hours SET seconds = 0.1::float8 + 0.2`);
  await runQuery(
    String.raw`INSERT INTO resources VALUES ('odd', 'odd', '{"b":  1e400, "a": "\u0000\ud800"}')`,
  );
  const expectedRows = await readAllRows();
  await runQuery(
    `ALTER DATABASE ${name} SET DateStyle = 'SQL, DMY'; ALTER DATABASE ${name} SET extra_float_digits = -3`,
  );
  const [embedded, destination] = [
    await createTrackedDatabase(createEmbeddedDatabase),
    await createTrackedDatabase(),
  ];
  const path = join(directory, 'hop');
  for (const [from, to] of [
    [database, embedded],
    [embedded, destination],
  ]) {
    await runCliCommand(['export', path, '--force'], from.env);
    await runCliCommand(['import', path], to.env);
  }
  await runQuery(`ALTER DATABASE ${name} RESET ALL`);
  expect(await readAllRows(destination)).toEqual(expectedRows);
});

const createTextEditor = (pattern: string | RegExp, replacement: string) => (bytes: Buffer) =>
  gzipSync(gunzipSync(bytes).toString().replace(pattern, replacement));

test.each<[string, (bytes: Buffer) => Buffer, RegExp]>([
  ['half a file', (bytes) => bytes.subarray(0, bytes.length / 2), /is truncated/],
  ['a file without its last byte', (bytes) => bytes.subarray(0, -1), /is truncated/],
  ['a file without its last row', createTextEditor(/.*\n$/, ''), /is truncated/],
  ['a wrong checksum', (bytes) => bytes.fill(0, bytes.length - 8, bytes.length - 4), /is corrupt/],
  ['a broken row', createTextEditor(/\]\n$/, '\n'), /is corrupt: in \w+, invalid input/],
  ['a newer release', createTextEditor('0001_initial', '9999_future'), /newer than this Rollcall/],
])('%s changes nothing, even with --replace', async (_, corrupt, cause) => {
  const path = join(directory, 'corrupted');
  writeFileSync(path, corrupt(readFileSync(exportPath)));
  const expectedRows = await readAllRows();
  await expect(runCliCommand(['import', path, '--replace'], database.env)).rejects.toThrow(cause);
  expect(await readAllRows()).toEqual(expectedRows);
});

test("--replace keeps another program's table, and the log's seq never decreases", async () => {
  await runQuery('CREATE TABLE neighbour AS SELECT 1 AS kept');
  const [{ seq }] = await runQuery('SELECT seq::int FROM log_head');
  await runCliCommand(['import', exportPath, '--replace'], database.env);

  expect(await runQuery('SELECT * FROM neighbour')).toEqual([{ kept: 1 }]);
  expect(await runQuery(`SELECT id FROM agents WHERE id LIKE 'busy-%'`)).toEqual([]);
  expect(await runQuery('SELECT seq::int, action FROM log_head JOIN changes USING (seq)')).toEqual([
    { seq: seq + 1, action: 'log.restored' },
  ]);
});

test('a later release imports the file through its migrations, and exports without migrating', async () => {
  const release = join(directory, 'release');
  for (const path of ['bin', 'dist', 'prisma', 'package.json'])
    cpSync(path, join(release, path), { recursive: true });
  for (const path of ['node_modules', 'clients']) symlinkSync(resolve(path), join(release, path));
  mkdirSync(join(release, 'prisma/migrations/9000_later'));
  writeFileSync(
    join(release, 'prisma/migrations/9000_later/migration.sql'),
    `ALTER TABLE "agents" RENAME COLUMN "owner" TO "team";
     CREATE TABLE "teams" AS SELECT DISTINCT "team" FROM "agents";`,
  );
  const runLaterRelease = (args: string[], { env }: TestDatabase) =>
    new Child(process.execPath, [join(release, 'bin/rollcall.js'), ...args], env).result();

  const upgraded = await createTrackedDatabase();
  expect(await runLaterRelease(['import', exportPath], upgraded)).toMatchObject({ code: 0 });
  expect(await runQuery('SELECT * FROM teams', upgraded)).toEqual([{ team: 'admin' }]);
  expect(await runQuery('SELECT team FROM agents', upgraded)).toHaveLength(
    unpackExport(exportPath).rows.agents.length,
  );

  expect(
    await runLaterRelease(['export', join(directory, 'before-upgrade')], database),
  ).toMatchObject({
    code: 0,
  });
  expect(await runQuery(`SELECT to_regclass('teams') AS teams`)).toEqual([{ teams: null }]);
});
