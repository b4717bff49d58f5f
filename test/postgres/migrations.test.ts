import { readFile, writeFile } from 'node:fs/promises';
import { PROFILE_VERSION } from '../../src/domain/cards/card.js';
import { buildCard } from '../support/cards.js';
import { createPostgresDatabase, runSql, type TestDatabase } from '../support/databases.js';
import { findFreePort } from '../support/ports.js';
import { Child, spawnCli } from '../support/processes.js';
import { Rollcall } from '../support/rollcall.js';
import { waitUntil } from '../support/wait.js';

let database: TestDatabase;
let rollcall: Rollcall;
const runQuery = (text: string) => runSql(database.env.DATABASE_URL as string, text);
const getBootError = async (env = {}) =>
  (await spawnCli(['serve'], { ...rollcall.env, ...env }).result()).stderr;

beforeAll(async () => {
  database = await createPostgresDatabase();
  rollcall = await Rollcall.start(database.env);
  await rollcall.admin.register({ card: buildCard('stored', { skills: ['indexed'] }) });
  await rollcall.child.kill();
});
afterAll(async () => {
  await rollcall.stop();
  await database.remove();
});

test('a card that another release of the parser indexed is indexed again', async () => {
  await runQuery(`UPDATE cards SET "profileVersion" = 0, profile = '{}'`);
  await rollcall.boot();
  expect(await rollcall.admin.listAgentIds('capability=indexed')).toEqual(['stored']);
  await waitUntil(async () =>
    expect(await runQuery('SELECT "profileVersion" FROM cards')).toEqual([
      { profileVersion: PROFILE_VERSION },
    ]),
  );
  await rollcall.child.kill();
});

test('a database that cannot be reached, or does not exist, stops the boot with the cause', async () => {
  const url = new URL(database.env.DATABASE_URL as string);
  url.password = 'hush';
  url.pathname = 'absent';
  expect(await getBootError({ DATABASE_URL: url.href })).toBe(
    'rollcall: Cannot open the database at DATABASE_URL: database "absent" does not exist\n',
  );
  url.port = String(await findFreePort());
  expect(await getBootError({ DATABASE_URL: url.href })).toMatch(
    /^rollcall: Cannot open the database at DATABASE_URL: connect ECONNREFUSED/,
  );
});

test('a database that is newer than the code is rejected', async () => {
  await runQuery(
    `INSERT INTO _prisma_migrations (id, checksum, migration_name, finished_at) VALUES ('x', 'x', '9999_future', now())`,
  );
  expect(await getBootError()).toMatch(/newer than this Rollcall.*9999_future/);
});

describe('the drift check', () => {
  const runDriftCheck = (...args: string[]) =>
    new Child(process.execPath, ['scripts/check-drift.js', ...args]).result();

  test('passes if the migrations match the schema', async () => {
    expect(await runDriftCheck()).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('agree'),
    });
  });

  test('fails on a schema that has changed', async () => {
    const path = '.cache/drifted.prisma';
    await writeFile(
      path,
      (await readFile('prisma/schema.prisma', 'utf8')).replace(/(weight +)Int/, '$1BigInt'),
    );
    expect(await runDriftCheck(path)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Only in the schema: column instances weight bigint'),
    });
  });
});
