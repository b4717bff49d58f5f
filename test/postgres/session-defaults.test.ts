import { buildCard } from '../support/cards.js';
import { runCli } from '../support/command-host.js';
import {
  createPostgresDatabase,
  createUnusualDatabase,
  runSql,
  type PostgresDatabase,
} from '../support/databases.js';
import { Rollcall } from '../support/rollcall.js';

const HOUR_MS = 3_600_000;

let database: PostgresDatabase;

describe('on a database with unusual defaults', () => {
  let rollcall: Rollcall;
  beforeAll(async () => {
    database = await createUnusualDatabase();
    rollcall = await Rollcall.start({ ...database.env, ROLLCALL_RATE_LIMIT: '0' });
  });
  afterAll(async () => {
    await rollcall.stop();
    await database.remove();
  });

  test("Prisma queries use the schema in the database's search_path", async () => {
    expect(
      await runSql(database.env.DATABASE_URL, 'SELECT id FROM "Agent Registry".signing_keys'),
    ).toEqual([{ id: 'tokens' }]);
  });

  test('timestamps from raw SQL and from Prisma are correct', async () => {
    expect((await rollcall.admin.post('/agents', { card: {} })).status).toBeGreaterThanOrEqual(400);
    const { refusals } = (await rollcall.admin.get('/refusals')).body;
    const { listeningSince } = (await rollcall.admin.get('/status')).body;
    for (const timestamp of [refusals[0].at, listeningSince])
      expect(Math.abs(Date.parse(timestamp) - Date.now())).toBeLessThan(HOUR_MS);
  });

  test('a commit that waits for another transaction has no serialization failure', async () => {
    const holdLogLock = () =>
      runSql(database.env.DATABASE_URL, 'UPDATE log_head SET seq = seq; SELECT pg_sleep(0.3)');
    const lock = { isHeld: true };
    const released = holdLogLock().finally(() => (lock.isHeld = false));
    let agentCount = 0;
    while (lock.isHeld) await rollcall.admin.register({ card: buildCard(`agent-${agentCount++}`) });
    await released;
    expect((await rollcall.admin.get('/agents')).body.total).toBe(agentCount);
  });
});

describe('the encoding', () => {
  const createWithEncoding = (encoding: string) =>
    createPostgresDatabase(undefined, `TEMPLATE template0 ENCODING ${encoding} LOCALE 'C'`);
  afterEach(() => database.remove());

  test('LATIN1 is rejected by name', async () => {
    database = await createWithEncoding('LATIN1');
    expect((await runCli(['migrate'], database.env)).stderr).toMatch(/encoding is LATIN1.*UTF8/);
  });

  test('SQL_ASCII stores any text', async () => {
    database = await createWithEncoding('SQL_ASCII');
    const card = buildCard('unicode', { description: 'Revisión — 代码 🙂' });
    const rollcall = await Rollcall.start(database.env);
    try {
      await rollcall.admin.register({ card });
      await rollcall.restart();
      expect((await rollcall.admin.get('/agents/unicode/card')).body).toEqual(card);
    } finally {
      await rollcall.stop();
    }
  });
});
