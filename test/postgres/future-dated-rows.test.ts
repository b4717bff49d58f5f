import { execFileSync } from 'node:child_process';
import { createPostgresDatabase, runSql, type TestDatabase } from '../support/databases.js';
import { waitUntil, sleep } from '../support/wait.js';
import { Rollcall } from '../support/rollcall.js';

const DUMP_PATH = 'test/fixtures/stored-data/0.1.0/postgres.dump';
let database: TestDatabase;
let rollcall: Rollcall;
const runQuery = (text: string) => runSql(database.env.DATABASE_URL as string, text);
const countLeases = async () => (await runQuery('SELECT FROM leases WHERE ttl IS NOT NULL')).length;

beforeEach(async () => {
  database = await createPostgresDatabase();
  execFileSync('pg_restore', ['--no-owner', '-d', database.env.DATABASE_URL as string, DUMP_PATH]);
  await runQuery(`
    INSERT INTO presence VALUES (now() + interval '2 hours', now() + interval '2 hours 5 seconds');
    INSERT INTO replicas VALUES ('dead', now() + interval '2 hours', false);
    UPDATE leases SET ttl = 3, "renewedAt" = now() + interval '2 hours' WHERE ttl IS NOT NULL`);
  rollcall = await Rollcall.start({ ...database.env, ROLLCALL_EGRESS_ALLOW: 'none' });
});
afterEach(async () => {
  await rollcall.stop();
  await database.remove();
});

test('a 0.1.0 database with future-dated rows recovers', async () => {
  expect(await countLeases()).toBeGreaterThan(0);
  await waitUntil(async () => expect(await countLeases()).toBe(0));
  expect((await rollcall.admin.get('/status')).body.replicas).toHaveLength(1);
});

test('renewals by a 0.1.0 replica, which sets only renewedAt, prevent expiry', async () => {
  const leaseCount = await countLeases();
  expect(leaseCount).toBeGreaterThan(0);
  for (let renewalCount = 0; renewalCount < 10; renewalCount++) {
    await runQuery('UPDATE leases SET "renewedAt" = now() WHERE NOT lapsed');
    await sleep(500);
  }
  expect(await countLeases()).toBe(leaseCount);
});
