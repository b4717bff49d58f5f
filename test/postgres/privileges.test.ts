import { buildCard } from '../support/cards.js';
import { runCli } from '../support/command-host.js';
import { createPostgresDatabase, runSql, type PostgresDatabase } from '../support/databases.js';
import { runCliCommand } from '../support/exports.js';
import { Rollcall } from '../support/rollcall.js';

let database: PostgresDatabase;
let ownerEnv: { DATABASE_URL: string };
let roleEnv: { DATABASE_URL: string };

// The role has the name of the database, which is unique.
beforeEach(async () => {
  database = await createPostgresDatabase();
  await runSql(database.env.DATABASE_URL, `CREATE ROLE ${database.name} LOGIN`);
  ownerEnv = { DATABASE_URL: `${database.env.DATABASE_URL}?schema=rollcall` };
  roleEnv = { DATABASE_URL: `${ownerEnv.DATABASE_URL}&user=${database.name}` };
});
afterEach(async () => {
  await database.remove();
  await runSql(process.env.TEST_DATABASE_URL as string, `DROP ROLE ${database.name}`);
});

test('a role without DDL privileges serves a database that `rollcall migrate` has prepared', async () => {
  await runSql(
    database.env.DATABASE_URL,
    `CREATE SCHEMA rollcall;
    GRANT USAGE ON SCHEMA rollcall TO ${database.name};
    ALTER DEFAULT PRIVILEGES IN SCHEMA rollcall
      GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO ${database.name}`,
  );
  await runCliCommand(['migrate'], ownerEnv);
  const rollcall = await Rollcall.start(roleEnv);
  try {
    const { lease } = await rollcall.admin.register({ card: buildCard('unprivileged') });
    expect((await rollcall.admin.put(`/leases/${lease.id}`)).status).toBe(200);
    expect((await rollcall.admin.get('/refusals')).status).toBe(200);
    expect(rollcall.child.stdout + rollcall.child.stderr).not.toContain('permission denied');
  } finally {
    await rollcall.stop();
  }
});

test('with migrations pending, that role fails the boot with advice', async () => {
  await expect(Rollcall.start(roleEnv)).rejects.toThrow(
    /permission denied.*Run `rollcall migrate` as a role that/,
  );
});

test('a role that cannot use the schema is told so', async () => {
  await runCliCommand(['migrate'], ownerEnv);
  expect((await runCli(['migrate'], roleEnv)).stderr).toContain(
    'lacks the USAGE privilege on the schema "rollcall"',
  );
});
