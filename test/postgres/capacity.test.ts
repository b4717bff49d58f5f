import type { Api, ApiResponse } from '../support/api.js';
import { buildCard, buildSkill } from '../support/cards.js';
import { Cluster } from '../support/cluster.js';
import { COSTLY_REGISTRATIONS, getUniqueWord } from '../support/costly-registrations.js';
import { waitUntil } from '../support/wait.js';
import { scrapeMetrics } from '../support/metrics.js';
import type { Rollcall } from '../support/rollcall.js';

let cluster: Cluster;
afterEach(() => cluster.stop());

async function startReplicas(count: number, env: Record<string, string>): Promise<Rollcall[]> {
  cluster = new Cluster();
  return (await cluster.start(count, env)).replicas;
}

/** Sends one request to each replica while the log is locked, so that neither sees the other's commit. */
async function raceReplicas(
  send: (admin: Api, index: number) => Promise<ApiResponse>,
): Promise<number[]> {
  const waiterCountQuery = `SELECT count(*) FROM pg_locks WHERE NOT granted`;
  const unlocked = cluster.sql(`
    DO $$ BEGIN
      PERFORM FROM log_head FOR UPDATE;
      FOR attempt IN 1..2000 LOOP EXIT WHEN (${waiterCountQuery}) >= 2; PERFORM pg_sleep(0.01); END LOOP;
    END $$`);
  await waitUntil(async () =>
    expect(
      await cluster.sql(`SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'`),
    ).toHaveLength(1),
  );
  const responses = await Promise.all(
    cluster.replicas.map(({ admin }, index) => send(admin, index)),
  );
  await unlocked;
  return responses.map(({ status }) => status).toSorted((a, b) => a - b);
}

test('limits and uniqueness hold between the concurrent commits of two replicas', async () => {
  await startReplicas(2, { ROLLCALL_MAX_AGENTS: '4', ROLLCALL_MAX_MEMORY_MB: '2' });
  const raceRegistrations = (prefix: string, tagCount: number): Promise<number[]> => {
    const tags = Array.from({ length: tagCount }, (_, index) => getUniqueWord(index));
    const skills = [buildSkill('work', { tags })];
    return raceReplicas((admin, index) =>
      admin.post('/agents', { card: buildCard(`${prefix}-${index}`, { skills }), probe: 'none' }),
    );
  };
  expect(await raceRegistrations('over-memory', 7000)).toEqual([201, 409]);
  expect(await raceRegistrations('within-limits', 0)).toEqual([201, 201]);
  expect(await raceRegistrations('over-count', 0)).toEqual([201, 409]);

  const credential = { origin: 'https://agents.example.com', headers: { key: 'a' } };
  expect(
    await raceReplicas((admin, index) => admin.put(`/credentials/name-${index}`, credential)),
  ).toEqual([200, 409]);
});

test('with a 256 MB heap, the costliest cards up to the limit can be followed, searched, read, reloaded and restarted', async () => {
  const [writer, follower] = (await startReplicas(2, {
    NODE_OPTIONS: '--max-old-space-size=256',
  })) as [Rollcall, Rollcall];
  const assertSearchable = ({ admin }: Rollcall): Promise<void> =>
    waitUntil(
      async () => expect(await admin.listAgentIds(`q=${getUniqueWord(0)}`)).toContain('agent-0'),
      120_000,
    );

  // A long history of large cards, which takes twice its size as two-byte strings.
  for (let version = 0; version < 20; version++) {
    const padding = `€${'x'.repeat(900_000)}`;
    const revision = buildCard('revised', { version: `${version}.0.0`, 'x-padding': padding });
    await writer.admin.register({ card: revision, ttl: undefined });
  }

  // The follower receives all the changes in one batch.
  cluster.proxies[1]?.disconnect();
  const { distinctCapabilities, distinctModes, distinctWords } = COSTLY_REGISTRATIONS;
  const shapes = [distinctCapabilities, distinctModes, distinctWords, distinctCapabilities];
  let response: ApiResponse;
  let index = 0;
  do response = await writer.admin.post('/agents', shapes[index % shapes.length]?.(index));
  while (response.status === 201 && ++index < 250);
  expect([response.status, response.body.detail]).toEqual([
    409,
    expect.stringContaining('ROLLCALL_MAX_MEMORY_MB'),
  ]);
  cluster.proxies[1]?.resume();
  await waitUntil(
    async () => expect(await follower.admin.listAgentIds('limit=500')).toHaveLength(index + 1),
    60_000,
  );
  await follower.child.kill();
  await assertSearchable(writer);
  const histories = await Promise.all(
    Array.from({ length: 10 }, () => writer.admin.get('/agents/revised/revisions')),
  );
  expect(histories.map(({ body }) => body.revisions?.length)).toEqual(Array(10).fill(20));

  // If the log no longer contains the replica's position, it reloads while its old state is still
  // in memory.
  await cluster.sql(`UPDATE changes SET stamp = 'restored' WHERE seq = (SELECT seq FROM log_head)`);
  await waitUntil(
    () => expect(writer.child.stdout + writer.child.stderr).toContain('Reloaded'),
    60_000,
  );
  await assertSearchable(writer);
  const { rollcall_agent_memory_bytes: usedBytes } = await scrapeMetrics(writer.admin);

  await writer.child.kill();
  await writer.boot();
  await assertSearchable(writer);
  expect((await scrapeMetrics(writer.admin)).rollcall_agent_memory_bytes).toBe(usedBytes);
}, 400_000);
