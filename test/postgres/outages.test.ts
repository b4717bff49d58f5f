import { execFileSync } from 'node:child_process';
import { Resolver } from 'node:dns/promises';
import { buildCard } from '../support/cards.js';
import { Cluster } from '../support/cluster.js';
import { waitUntil, sleep } from '../support/wait.js';
import { buildTaskNotFoundResponse, useMocks } from '../support/fixtures.js';
import type { Rollcall } from '../support/rollcall.js';
import type { TcpProxy } from '../support/tcp-proxy.js';
import { Watcher } from '../support/watcher.js';

const startMock = useMocks();
let cluster: Cluster;

async function startReplicas(replicaCount: number, env = {}) {
  cluster = new Cluster();
  return (await cluster.start(replicaCount, env)).replicas as [Rollcall, Rollcall];
}
afterEach(() => cluster.stop());

test('with Postgres down, reads are marked stale, writes get 503, and no renewed lease expires', async () => {
  const [{ admin, anonymous, dnsPort }] = await startReplicas(1);
  const TTL_SECONDS = 3;
  const registered = await Promise.all(
    Array.from({ length: 100 }, (_, n) =>
      admin.register({ card: buildCard(`agent-${n}`, { skills: ['work'] }), ttl: TTL_SECONDS }),
    ),
  );
  const [abandonedLeaseId, ...renewedLeaseIds] = registered.map(({ lease }) => lease.id);
  const renewAll = async () =>
    (await Promise.all(renewedLeaseIds.map((id) => admin.put(`/leases/${id}`)))).map(
      ({ status }) => status,
    );
  const watcher = await new Watcher().connect(admin, 'capability=none');
  await renewAll();
  await cluster.postgres.crash();

  for (const writeResponse of [
    await admin.put(`/leases/${renewedLeaseIds[0]}`),
    await admin.post('/agents', { card: buildCard('new'), probe: 'none' }),
  ]) {
    expect([
      writeResponse.status,
      writeResponse.body.code,
      writeResponse.headers.get('retry-after'),
    ]).toEqual([503, 'database_unavailable', '2']);
  }
  await sleep(2 * TTL_SECONDS * 1000);
  const readResponse = await admin.get('/agents?capability=work&status=healthy');
  expect(readResponse.body.total).toBe(100);
  expect(Number(readResponse.headers.get('rollcall-stale'))).toBeGreaterThanOrEqual(
    2 * TTL_SECONDS,
  );
  expect(await admin.getAgent('agent-1')).toMatchObject({ status: 'healthy', findings: null });
  expect((await anonymous.get('/readyz')).body).toEqual({ status: 'stale' });
  expect(watcher.events.at(-1)?.data.staleSeconds).toBeGreaterThan(0);
  const resolver = new Resolver();
  resolver.setServers([`127.0.0.1:${dnsPort}`]);
  expect(await resolver.resolveSrv('_a2a._tcp.work.agents.internal')).toHaveLength(1);

  await cluster.postgres.start();
  await cluster.waitUntilSettled();
  await waitUntil(async () => {
    expect(new Set(await renewAll())).toEqual(new Set([200]));
    expect((await admin.getAgent('agent-0')).status).toBe('offline');
  });
  expect((await admin.put(`/leases/${abandonedLeaseId}`)).status).toBe(404);
  expect((await admin.get('/agents')).headers.has('rollcall-stale')).toBe(false);
  watcher.close();
});

test('frequent process pauses do not prevent lease expiry', async () => {
  const [{ admin, child }] = await startReplicas(1);
  await admin.register({ card: buildCard('abandoned'), ttl: 3 });
  for (
    let pauseCount = 0;
    pauseCount < 8 && (await admin.listAgentIds()).length > 0;
    pauseCount++
  ) {
    child.process.kill('SIGSTOP');
    await sleep(1200);
    child.process.kill('SIGCONT');
    await sleep(1800);
  }
  expect(await admin.listAgentIds()).toEqual([]);
});

test('a restored backup is detected: replicas reload, watchers are reset, and seq never decreases', async () => {
  const [replicaA, replicaB] = await startReplicas(2);
  await replicaA.admin.register({ card: buildCard('backed-up') });
  const backup = execFileSync('pg_dump', ['--clean', '--if-exists', cluster.postgres.url]);
  for (const id of ['lost-1', 'lost-2']) await replicaA.admin.register({ card: buildCard(id) });
  await waitUntil(async () => expect(await replicaB.admin.listAgentIds()).toHaveLength(3));
  const watcher = await new Watcher().connect(replicaB.admin);
  const { seq } = (await replicaB.admin.get('/status')).body;

  // `replicaB` stays disconnected until the new history is longer than the old, so `seq` alone
  // cannot reveal the restore.
  for (const proxy of cluster.proxies) proxy.disconnect();
  execFileSync('psql', ['--quiet', '--single-transaction', cluster.postgres.url], {
    input: backup,
  });
  cluster.proxies[0]?.resume();
  await waitUntil(() => replicaA.admin.register({ card: buildCard('after-1') }));
  expect((await replicaA.admin.get('/status')).body.seq).toBeGreaterThan(seq);
  cluster.proxies[1]?.resume();

  for (const { admin } of [replicaA, replicaB])
    await waitUntil(async () =>
      expect(await admin.listAgentIds()).toEqual(['after-1', 'backed-up']),
    );
  await waitUntil(() =>
    expect(watcher.summary).toEqual(['snapshot 3', 'reset reloaded', 'snapshot 2']),
  );
  expect((await replicaA.admin.get('/audit?action=log.restored')).body.events).not.toEqual([]);
  watcher.close();
});

test('a replica that fell behind the pruned log reloads, and the audit trail is retained longer than the log', async () => {
  const [replicaA, replicaB] = await startReplicas(2, { ROLLCALL_LOG_RETENTION: '1' });
  const watcher = await new Watcher().connect(replicaA.admin);
  watcher.close();
  const proxy = cluster.proxies[1] as TcpProxy;
  proxy.disconnect();
  await replicaA.admin.register({ card: buildCard('brief'), ttl: 2 });
  await waitUntil(async () => expect(await replicaA.admin.listAgentIds()).toEqual([]));
  await replicaA.admin.register({ card: buildCard('later') });
  const getAuditActions = async () =>
    (await replicaA.admin.get('/audit?subject=brief')).body.events.map(({ action }) => action);
  await waitUntil(async () => expect(await getAuditActions()).toEqual(['agent.registered']));

  proxy.resume();
  await waitUntil(async () =>
    expect(await replicaB.admin.listAgentIds('status=healthy,offline')).toEqual(['later', 'brief']),
  );
  expect((await watcher.connect(replicaB.admin)).summary).toEqual([
    'snapshot 0',
    'reset cursor_too_old',
    'snapshot 1',
  ]);
  expect((await replicaA.admin.get('/audit?action=log.restored')).body.events).toEqual([]);
  watcher.close();
});

test('when every probe times out, the partition guard is active and reported until any agent responds', async () => {
  const [{ admin }] = await startReplicas(1, { ROLLCALL_PROBE_INTERVAL: '0.2' });
  let shouldRespond = (_path: string) => true;
  const { url, requests } = await startMock((request) =>
    shouldRespond(request.path) ? buildTaskNotFoundResponse(request) : undefined,
  );
  for (let n = 0; n < 12; n++)
    await admin.register({ card: buildCard(`agent-${n}`, { url: `${url}/${n}` }), probe: 'a2a' });
  await waitUntil(async () => expect(await admin.listAgentIds('status=healthy')).toHaveLength(12));

  shouldRespond = () => false;
  await waitUntil(async () =>
    expect((await admin.get('/status')).body).toMatchObject({
      probing: { isBraking: true },
      replicas: [{ isIsolated: true }],
    }),
  );
  const initialProbeCount = requests.length;
  await waitUntil(() => expect(requests.length).toBeGreaterThan(initialProbeCount + 12));
  expect(await admin.listAgentIds('status=healthy')).toHaveLength(12);

  shouldRespond = (path) => path === '/0';
  await waitUntil(async () =>
    expect(await admin.listAgentIds('status=healthy')).toEqual(['agent-0']),
  );
  expect((await admin.get('/status')).body.probing.isBraking).toBe(false);

  // The partition guard does not apply to so few healthy instances.
  shouldRespond = () => false;
  await waitUntil(async () => expect(await admin.listAgentIds('status=healthy')).toEqual([]));
});
