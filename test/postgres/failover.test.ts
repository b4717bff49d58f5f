import { buildCard } from '../support/cards.js';
import { runCli } from '../support/command-host.js';
import { runSql } from '../support/databases.js';
import { listPostgresReleases, PostgresServer } from '../support/postgres-server.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';
import { waitUntil } from '../support/wait.js';

const { directory } = useTemporaryDirectory();

// The tests are consecutive steps of one failover.
describe.each(listPostgresReleases())('a primary and a standby on $release', ({ binDirectory }) => {
  let primary: PostgresServer;
  let standby: PostgresServer;
  let rollcall: Rollcall;

  beforeAll(async () => {
    primary = await PostgresServer.create([], binDirectory);
    standby = await primary.createStandby();
    const hosts = [standby, primary].map(({ port }) => `127.0.0.1:${port}`).join();
    rollcall = await Rollcall.start({ DATABASE_URL: `postgresql://postgres@${hosts}/postgres` });
  });
  afterAll(async () => {
    await rollcall?.stop();
    await Promise.all([primary?.remove(), standby?.remove()]);
  });

  const registerAgent = (id: string) => rollcall.admin.register({ card: buildCard(id) });
  const waitForReadiness = (status: string) =>
    waitUntil(async () => expect((await rollcall.admin.get('/readyz')).body).toEqual({ status }));
  const readAgentIds = async ({ url }: PostgresServer) =>
    (await runSql(url, 'SELECT id FROM agents ORDER BY id')).map(({ id }) => id);

  async function setReadOnly({ url }: PostgresServer, isReadOnly: boolean): Promise<void> {
    await runSql(url, `ALTER SYSTEM SET default_transaction_read_only = ${isReadOnly}`);
    await runSql(url, 'SELECT pg_reload_conf()');
  }

  test('writes go to the primary, although the standby is the first host', async () => {
    await registerAgent('first');
    await waitUntil(async () => expect(await readAgentIds(standby)).toEqual(['first']));
  });

  test('a standby can be exported, but not migrated', async () => {
    const env = { DATABASE_URL: standby.url };
    expect((await runCli(['export', '--force', `${directory}/export.gz`], env)).code).toBe(0);
    expect((await runCli(['migrate'], env)).stderr).toMatch(/it is read-only/);
  });

  test('with no writable host, reads are marked stale and writes get 503', async () => {
    await setReadOnly(primary, true);
    await waitForReadiness('stale');
    const auditResponse = await rollcall.admin.get('/audit');
    expect(auditResponse.status).toBe(200);
    expect(Number(auditResponse.headers.get('rollcall-stale'))).toBeGreaterThan(0);
    const { status, body } = await rollcall.admin.post('/clients', { id: 'late', scopes: [] });
    expect([status, body.detail]).toEqual([503, expect.stringContaining('read-only')]);
  });

  test('once the standby is promoted, writes and LISTEN move to it', async () => {
    await standby.promote();
    await waitForReadiness('ok');
    await registerAgent('second');
    expect(await readAgentIds(standby)).toEqual(['first', 'second']);
    await waitUntil(async () =>
      expect(
        await runSql(standby.url, "SELECT FROM pg_stat_activity WHERE query LIKE 'LISTEN%'"),
      ).toHaveLength(1),
    );
  });

  test('when the writable host crashes, the replica follows the other one', async () => {
    await standby.crash();
    await setReadOnly(primary, false);
    await waitUntil(() => registerAgent('third'));
    expect(await readAgentIds(primary)).toEqual(['first', 'third']);
    expect((await rollcall.admin.listAgentIds()).toSorted()).toEqual(['first', 'third']);
  });
});
