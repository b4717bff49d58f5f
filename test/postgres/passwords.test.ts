import assert from 'node:assert/strict';
import { runSql } from '../support/databases.js';
import { waitUntil } from '../support/wait.js';
import { PostgresServer } from '../support/postgres-server.js';
import { spawnCli } from '../support/processes.js';
import { ADMIN_SECRET, Rollcall } from '../support/rollcall.js';

const PASSWORD = 'hush/hush#1';
let postgres: PostgresServer;
const buildDatabaseUrl = (userInfo: string) => postgres.url.replace('postgres@', `${userInfo}@`);

beforeAll(async () => {
  postgres = await PostgresServer.create();
  await runSql(postgres.url, `ALTER ROLE postgres PASSWORD '${PASSWORD}'`);
  await runSql(
    postgres.url,
    `DO $$ BEGIN
      EXECUTE format('COPY (SELECT %L) TO %L', 'host all all all scram-sha-256', current_setting('hba_file'));
      PERFORM pg_reload_conf();
    END $$`,
  );
  await waitUntil(() => assert.rejects(runSql(postgres.url, 'SELECT'), /password/));
});
afterAll(() => postgres.remove());

test.each([
  ['serve', 'postgres:hush', /password authentication failed for user "postgres"\. Check the/],
  ['export -', 'postgres:hush', /password authentication failed for user "postgres"\. Check the/],
  ['serve', 'postgres', /it asks for a password, and the URL has none/],
  ['serve', `postgres:${PASSWORD}`, /not a valid URL\. Percent-encode/],
])(
  '`%s` as %s names the cause in one line, without the password',
  async (command, userInfo, cause) => {
    const env = { DATABASE_URL: buildDatabaseUrl(userInfo), ROLLCALL_ADMIN_SECRET: ADMIN_SECRET };
    const { code, stdout, stderr } = await spawnCli(command.split(' '), env).result();
    expect(code).toBe(1);
    expect(stderr).toMatch(/^rollcall: Cannot \w+ the database at DATABASE_URL: .*\n$/);
    expect(stderr).toMatch(cause);
    expect(stdout + stderr).not.toContain('hush');
  },
);

test('encoded as the message advises, the password works', async () => {
  const DATABASE_URL = buildDatabaseUrl(`postgres:${encodeURIComponent(PASSWORD)}`);
  const rollcall = await Rollcall.start({ DATABASE_URL });
  try {
    expect(await rollcall.admin.listAgentIds()).toEqual([]);
  } finally {
    await rollcall.stop();
  }
});
