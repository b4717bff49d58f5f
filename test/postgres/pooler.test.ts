import { buildCard } from '../support/cards.js';
import type { Daemon } from '../support/daemon.js';
import { createUnusualDatabase, runSql, type PostgresDatabase } from '../support/databases.js';
import { runCliCommand, unpackExport } from '../support/exports.js';
import { queryUnconfigured, startPgBouncer } from '../support/pgbouncer.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';
import { waitUntil } from '../support/wait.js';

const HOUR_MS = 3_600_000;
const READ_SESSION_STATE = `
  SELECT current_setting('TimeZone') AS "timeZone", current_schema() AS schema,
    (SELECT count(*)::int FROM pg_prepared_statements) AS "statementCount",
    (SELECT count(*)::int FROM pg_listening_channels()) AS "channelCount"
  FROM pg_sleep(0.2)`;

const { directory } = useTemporaryDirectory();
const replicas = [new Rollcall(), new Rollcall()] as const;
const [first, second] = replicas;
let database: PostgresDatabase;
let pooler: { url: string; daemon: Daemon };

beforeAll(async () => {
  database = await createUnusualDatabase();
  pooler = await startPgBouncer(database.env.DATABASE_URL);
  const env = { DATABASE_URL: `${pooler.url}?schema=pooled`, ROLLCALL_RATE_LIMIT: '0' };
  // Concurrently, so that the replicas race to create the schema.
  await Promise.all(replicas.map((replica) => replica.start(env)));
});
afterAll(async () => {
  await Promise.all(replicas.map((replica) => replica.stop()));
  await pooler.daemon.stop();
  await database.remove();
});

/** `text` must sleep, so that the queries together occupy the pool, whose default size is 20. */
function queryEverySession(text: string): Promise<unknown[]> {
  return Promise.all(Array.from({ length: 20 }, () => queryUnconfigured(pooler.url, text)));
}

test('concurrent writes on two replicas all succeed, and reach both', async () => {
  const writeAgents = async ({ admin }: Rollcall, writerIndex: number) => {
    for (let round = 0; round < 10; round++) {
      const { lease } = await admin.register({ card: buildCard(`agent-${writerIndex}-${round}`) });
      expect((await admin.put(`/leases/${lease.id}`)).status).toBe(200);
    }
  };
  await Promise.all([...replicas, ...replicas, ...replicas].map(writeAgents));
  for (const { admin } of replicas)
    await waitUntil(async () => expect((await admin.get('/agents')).body.total).toBe(60));
});

test('a statement that fails leaves the following ones unaffected', async () => {
  const runQuery = (text: string) => runSql(database.env.DATABASE_URL, text);
  await runQuery(`ALTER TABLE pooled.agents ADD CHECK (id <> 'invalid')`);
  await expect(first.admin.register({ card: buildCard('invalid') })).rejects.toThrow('HTTP 500');
  await first.admin.register({ card: buildCard('valid') });
  expect(await runQuery(`SELECT id FROM pooled.agents WHERE id LIKE '%valid'`)).toEqual([
    { id: 'valid' },
  ]);
});

test("timestamps from raw SQL and from Prisma ignore the database's defaults", async () => {
  expect((await first.admin.post('/agents', { card: {} })).status).toBeGreaterThanOrEqual(400);
  const { refusals } = await waitUntil(async () => {
    const { body } = await first.admin.get('/refusals');
    expect(body.refusals).not.toHaveLength(0);
    return body;
  });
  for (const timestamp of [refusals[0].at, (await second.admin.get('/status')).body.listeningSince])
    expect(Math.abs(Date.parse(timestamp) - Date.now())).toBeLessThan(HOUR_MS);
});

test("the pooler's sessions keep no setting, prepared statement or LISTEN", async () => {
  for (const state of await queryEverySession(READ_SESSION_STATE)) {
    expect(state).toEqual([
      { timeZone: 'Asia/Kolkata', schema: 'Agent Registry', statementCount: 0, channelCount: 0 },
    ]);
  }
});

test('export and import work', async () => {
  const path = `${directory}/export.jsonl.gz`;
  await runCliCommand(['export', path], first.env);
  await runCliCommand(['import', path], { DATABASE_URL: `${pooler.url}?schema=imported` });
  const agentCount = unpackExport(path).rows.agents?.length;
  expect(agentCount).toBe((await first.admin.get('/agents')).body.total);
  expect(await runSql(database.env.DATABASE_URL, 'SELECT FROM imported.agents')).toHaveLength(
    agentCount as number,
  );
});

test('a search_path that another client left in the sessions does not select the schema', async () => {
  await queryEverySession('SET search_path = pooled; SELECT pg_sleep(0.2)');
  expect(await runCliCommand(['migrate'], { DATABASE_URL: pooler.url })).toContain(
    'The schema "Agent Registry"',
  );
});
