import pg from 'pg';
import { buildCard } from '../support/cards.js';
import { runSql } from '../support/databases.js';
import { waitUntil, sleep } from '../support/wait.js';
import { buildTaskNotFoundResponse, useMocks, useRollcall } from '../support/fixtures.js';

const rollcall = useRollcall();
const startMock = useMocks();

/** Locks `table` in SHARE mode, which blocks writes and allows reads. */
async function blockWrites(table: string) {
  const url = rollcall.env.DATABASE_URL as string;
  const client = new pg.Client(url);
  await client.connect();
  await client.query(`BEGIN; LOCK TABLE ${table} IN SHARE MODE`);
  const waitersClause = `FROM pg_locks WHERE relation = '${table}'::regclass AND NOT granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;
  return {
    waitForBlockedWrite: () =>
      waitUntil(async () => expect(await runSql(url, `SELECT ${waitersClause}`)).toHaveLength(1)),
    cancelBlockedWrite: () => runSql(url, `SELECT pg_cancel_backend(pid) ${waitersClause}`),
    release: () => client.end(),
  };
}

/** Probes an agent that has just stopped. The periodic history write takes the results, and blocks. */
async function probeWithHistoryBlocked(id: string, { isFirst = false } = {}) {
  const agent = await startMock(buildTaskNotFoundResponse);
  const { admin } = rollcall;
  await admin.register({
    card: buildCard(id, { url: agent.url }),
    probe: 'a2a',
    probeInterval: 3600,
  });
  await waitUntil(async () =>
    expect((await admin.get(`/agents/${id}/health`)).body.instances).toHaveLength(1),
  );
  await agent.close();
  if (isFirst) await runSql(rollcall.env.DATABASE_URL as string, 'DELETE FROM probes');

  const [historyLock, statusLock] = [await blockWrites('probes'), await blockWrites('instances')];
  const response = admin.post(`/agents/${id}/probe`);
  await Promise.all([historyLock.waitForBlockedWrite(), statusLock.waitForBlockedWrite()]);
  await statusLock.release();
  await waitUntil(async () => expect((await admin.getAgent(id)).status).toBe('unhealthy'));
  // Lets the response arrive first, if the server does not wait for the history write.
  await Promise.race([response, sleep(200)]);
  return { historyLock, health: response.then(({ body }) => body.instances[0]) };
}

test('"probe now" reports its own probes, though they are still being stored', async () => {
  const { historyLock, health } = await probeWithHistoryBlocked('slow');
  await historyLock.release();
  expect(await health).toMatchObject({
    lastProbe: { passed: false, reason: 'connection_refused' },
    recent: [true, false, false, false].map((passed) => ({ passed })),
  });
});

test.each([
  ['an older result', 'lost', false],
  ['nothing', 'lost-first', true],
])(
  '"probe now" reports its own result, though the periodic write fails and leaves %s',
  async (_, id, isFirst) => {
    const { historyLock, health } = await probeWithHistoryBlocked(id, { isFirst });
    await historyLock.cancelBlockedWrite();
    await historyLock.release();
    expect((await health).lastProbe).toMatchObject({ passed: false, reason: 'connection_refused' });
  },
);
