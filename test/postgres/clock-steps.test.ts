import { assertSuccess, type Api } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { createEmbeddedDatabase, createPostgresDatabase, runSql } from '../support/databases.js';
import { waitUntil, sleep } from '../support/wait.js';
import { runCliCommand } from '../support/exports.js';
import { FakeClock } from '../support/fake-clock.js';
import { JsonServer } from '../support/json-server.js';
import { PostgresServer } from '../support/postgres-server.js';
import { ADMIN_SECRET, Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const HOUR_SECONDS = 3600;
const YEAR_SECONDS = 365 * 24 * HOUR_SECONDS;
const TTL_SECONDS = 3;
/** Covers several heartbeats and lease sweeps. */
const STEP_DURATION_MS = 1200;

const { directory: temporaryDirectory } = useTemporaryDirectory();
const databaseClock = new FakeClock();
const replicaClock = new FakeClock();
const cleanups: (() => unknown)[] = [];
let postgres: PostgresServer;

beforeAll(async () => {
  postgres = await PostgresServer.create(databaseClock.launcher);
});
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).toReversed()) await cleanup();
  databaseClock.setOffset(0);
  replicaClock.setOffset(0);
});
afterAll(async () => {
  await postgres.remove();
  databaseClock.remove();
  replicaClock.remove();
});

async function createDatabaseEnv(isEmbedded = false): Promise<Record<string, string>> {
  const database = await (isEmbedded
    ? createEmbeddedDatabase()
    : createPostgresDatabase(postgres.url));
  cleanups.push(() => database.remove());
  return { ...database.env, ...(isEmbedded && databaseClock.env) };
}

async function startReplica(env: Record<string, string>): Promise<Rollcall> {
  const replica = await Rollcall.start({ ROLLCALL_RATE_LIMIT: '0', ...env });
  cleanups.push(() => replica.stop());
  return replica;
}

/** A step of the replica's clock can expire the previous token. */
function loginAsAdmin(replica: Rollcall): Promise<Api> {
  return replica.anonymous.login('admin', ADMIN_SECRET);
}

async function registerLease(replica: Rollcall, name: string): Promise<string> {
  const admin = await loginAsAdmin(replica);
  return (await admin.register({ card: buildCard(name), ttl: TTL_SECONDS })).lease.id;
}

describe.each([
  ['Postgres', false],
  ['the embedded database', true],
])('on %s', (_, isEmbedded) => {
  test('a renewed lease survives clock steps, and leases created between them expire', async () => {
    const replica = await startReplica(await createDatabaseEnv(isEmbedded));
    const leaseId = await registerLease(replica, 'renewing');
    const renewLease = async () =>
      assertSuccess(await (await loginAsAdmin(replica)).put(`/leases/${leaseId}`));

    for (const [index, offset] of [
      2 * HOUR_SECONDS,
      0,
      -5 * YEAR_SECONDS,
      5 * YEAR_SECONDS,
      -HOUR_SECONDS,
    ].entries()) {
      databaseClock.setOffset(offset);
      await renewLease();
      await registerLease(replica, `abandoned-${index}`);
      await sleep(STEP_DURATION_MS / 2);
      await renewLease();
      await sleep(STEP_DURATION_MS / 2);
    }
    await waitUntil(async () => {
      await renewLease();
      expect(await (await loginAsAdmin(replica)).listAgentIds()).toEqual(['renewing']);
    });
  });
});

test('a dead replica with a future-dated heartbeat loses its share, and does not block an import', async () => {
  const env = await createDatabaseEnv();
  databaseClock.setOffset(2 * HOUR_SECONDS);
  const [survivor, dead] = await Promise.all([startReplica(env), startReplica(env)]);
  const getReplicas = async () => (await survivor.admin.get('/status')).body.replicas;
  await waitUntil(async () => expect(await getReplicas()).toHaveLength(2));
  await dead.child.kill();
  databaseClock.setOffset(0);
  await waitUntil(async () => expect(await getReplicas()).toHaveLength(1));

  const exportPath = `${temporaryDirectory}/export`;
  await runCliCommand(['export', exportPath], env);
  await survivor.child.kill('SIGTERM');
  await expect(runCliCommand(['import', exportPath, '--replace'], env)).resolves.toBeDefined();
});

test('a webhook retry that was scheduled while the clock was ahead still runs', async () => {
  const receiver = await JsonServer.start(() => 500);
  cleanups.push(() => receiver.stop());
  const { admin } = await startReplica(await createDatabaseEnv());
  assertSuccess(await admin.post('/webhooks', { name: 'hook', url: receiver.url }));
  const getDelivery = async () => (await admin.get('/webhooks')).body.webhooks[0].delivery;

  databaseClock.setOffset(YEAR_SECONDS);
  await admin.register({ card: buildCard('announced') });
  await waitUntil(async () => expect((await getDelivery()).failures).toBeGreaterThan(1));
  databaseClock.setOffset(0);
  receiver.answer = () => 204;
  await waitUntil(async () => expect((await getDelivery()).state).toBe('up_to_date'));
});

describe('retention', () => {
  const readSubjects = async ({ DATABASE_URL = '' }: Record<string, string>) =>
    (
      await runSql(DATABASE_URL, `SELECT subject FROM changes WHERE kind = 'agent' ORDER BY seq`)
    ).map(({ subject }) => subject);

  test('clock steps delete no audit record', async () => {
    const env = await createDatabaseEnv();
    const { admin } = await startReplica({ ...env, ROLLCALL_LOG_RETENTION: '1' });
    for (const [index, offset] of [-YEAR_SECONDS, 0, YEAR_SECONDS].entries()) {
      databaseClock.setOffset(offset);
      await admin.register({ card: buildCard(`agent-${index}`) });
    }
    await waitUntil(async () =>
      expect(
        await runSql(env.DATABASE_URL ?? '', 'SELECT FROM log_head WHERE "completeFrom" = seq'),
      ).toHaveLength(1),
    );
    await sleep(STEP_DURATION_MS);
    expect(await readSubjects(env)).toEqual(['agent-0', 'agent-1', 'agent-2']);
  });

  test('future-dated changes are pruned', async () => {
    const env = await createDatabaseEnv();
    const { admin } = await startReplica({
      ...env,
      ROLLCALL_LOG_RETENTION: '1',
      ROLLCALL_AUDIT_RETENTION: '2',
    });
    databaseClock.setOffset(YEAR_SECONDS);
    await admin.register({ card: buildCard('future-dated') });
    databaseClock.setOffset(0);
    await admin.register({ card: buildCard('latest') });
    await waitUntil(async () => expect(await readSubjects(env)).toEqual(['latest']));
  });
});

test("future-dated probe evidence goes stale, also if the replica's clock is ahead", async () => {
  const agent = await JsonServer.start(({ body }) => ({ jsonrpc: '2.0', id: body.id, result: {} }));
  cleanups.push(() => agent.stop());
  const env = await createDatabaseEnv();
  replicaClock.setOffset(YEAR_SECONDS);
  databaseClock.setOffset(2 * HOUR_SECONDS);
  const { admin } = await startReplica({ ...env, ...replicaClock.env });
  await admin.register({
    card: buildCard('probed', { url: agent.url }),
    probe: 'a2a',
    probeInterval: 600,
  });
  await waitUntil(async () =>
    expect((await admin.get('/agents/probed/health')).body.instances[0].lastProbe.passed).toBe(
      true,
    ),
  );

  databaseClock.setOffset(0);
  // The next probe is 600 s away, so this has the effect of a prober that has stopped.
  await runSql(env.DATABASE_URL ?? '', 'UPDATE probes SET "validFor" = 1');
  await waitUntil(async () =>
    expect((await admin.getAgent('probed')).instances[0].reason).toBe('evidence_stale'),
  );
});
