import { buildCard } from '../support/cards.js';
import { Cluster } from '../support/cluster.js';
import { waitUntil, sleep } from '../support/wait.js';
import { buildTaskNotFoundResponse, useMocks } from '../support/fixtures.js';
import type { Rollcall } from '../support/rollcall.js';
import { Watcher } from '../support/watcher.js';

const cluster = new Cluster();
const startMock = useMocks();
let replicaA: Rollcall, replicaB: Rollcall, replicaC: Rollcall;

beforeAll(async () => {
  [replicaA, replicaB, replicaC] = (await cluster.start(3)).replicas as [
    Rollcall,
    Rollcall,
    Rollcall,
  ];
});
afterAll(() => cluster.stop());
afterEach(async () => {
  for (const id of await replicaA.admin.listAgentIds(
    'limit=500&status=healthy,unhealthy,unknown,offline',
  ))
    await replicaA.admin.delete(`/agents/${id}?force=true`);
});

const getProbedInstanceCounts = (replicas: Rollcall[]) =>
  Promise.all(
    replicas.map(async ({ admin }) => (await admin.get('/status')).body.probing.instances),
  );

test('any replica serves any request, immediately after a write on another', async () => {
  const { secret } = (
    await replicaA.admin.post('/clients', { id: 'roamer', scopes: ['agents:write'] })
  ).body;
  const { token } = await replicaB.anonymous.login('roamer', secret);
  const sendAsClient = (replica: Rollcall, method: string, path: string, body?: object) =>
    replica.anonymous.request(method, path, body, { authorization: `Bearer ${token}` });

  const { lease } = (
    await sendAsClient(replicaC, 'POST', '/agents', {
      card: buildCard('roaming'),
      probe: 'none',
      ttl: 60,
    })
  ).body;
  expect((await sendAsClient(replicaA, 'PUT', `/leases/${lease.id}`)).status).toBe(200);
  expect((await sendAsClient(replicaB, 'DELETE', `/leases/${lease.id}`)).status).toBe(204);
  expect((await sendAsClient(replicaC, 'PUT', `/leases/${lease.id}`)).status).toBe(404);
});

test('concurrent writes to one agent from every replica are all applied', async () => {
  const competingClients = await Promise.all(
    cluster.replicas.map((replica, n) => replica.createClient(`client-${n}`)),
  );
  const claims = await Promise.all(
    competingClients.map((api) =>
      api.post('/agents', { card: buildCard('contested'), probe: 'none' }),
    ),
  );
  expect(claims.map(({ status }) => status).sort((left, right) => left - right)).toEqual([
    201, 403, 403,
  ]);

  const writers = cluster.replicas.flatMap(({ admin }, replica) =>
    [0, 1, 2].map(async (writer) => {
      for (let n = 0; n < 15; n++)
        await admin.register({
          card: buildCard('hot'),
          endpoint: `https://h${replica}-${writer}-${n}.example.com/`,
        });
    }),
  );
  await Promise.all(writers);
  await waitUntil(async () => {
    const responses = await Promise.all(
      cluster.replicas.map(({ admin }) => admin.get('/agents?owner=admin')),
    );
    expect(responses[0]?.body.agents[0].instances).toHaveLength(135);
    expect(new Set(responses.map(({ headers }) => headers.get('etag'))).size).toBe(1);
  });
});

test('a write that Postgres rejects does not fail the rest of its batch', async () => {
  await cluster.sql(`ALTER TABLE agents ADD CONSTRAINT no_poison CHECK (id <> 'poison')`);
  const ids = ['fine-1', 'fine-2', 'poison', 'fine-3', 'fine-4', 'fine-5'];
  const responses = await Promise.all(
    ids.map((id) => replicaA.admin.post('/agents', { card: buildCard(id), probe: 'none' })),
  );
  expect(responses.map(({ status }) => status)).toEqual([201, 201, 500, 201, 201, 201]);
});

test('a watcher resumes on another replica', async () => {
  const watcher = await new Watcher().connect(replicaA.admin);
  watcher.close();
  await replicaB.admin.register({ card: buildCard('missed') });
  await watcher.connect(replicaC.admin);
  await waitUntil(() => expect(watcher.summary).toEqual(['snapshot 0', 'put missed']));
  watcher.close();
});

test('a webhook gets each change once and in order, whichever replica made it', async () => {
  const { url, requests } = await startMock(() => 'ok');
  await replicaA.admin.post('/webhooks', { name: 'shared', url, events: ['agent.registered'] });
  const ids = Array.from({ length: 12 }, (_, n) => `hooked-${n}`);
  for (const [n, id] of ids.entries())
    await cluster.replicas[n % 3]?.admin.register({ card: buildCard(id) });
  await waitUntil(() =>
    expect(requests.map(({ body }) => JSON.parse(body).data.subject)).toEqual(ids),
  );
  await replicaA.admin.delete('/webhooks/shared');
});

test('an instance whose prober has stopped becomes unknown', async () => {
  const { url } = await startMock(buildTaskNotFoundResponse);
  await replicaA.admin.register({
    card: buildCard('neglected', { url }),
    probe: 'a2a',
    probeInterval: 0.2,
  });
  await waitUntil(async () =>
    expect(await replicaA.admin.listAgentIds('status=healthy')).toEqual(['neglected']),
  );

  // Inserts 2,000 replicas that appear live, so they are assigned nearly all probes and run none.
  await cluster.sql(
    `INSERT INTO replicas SELECT 'idle-' || n, now(), false FROM generate_series(1, 2000) AS n;
     UPDATE replicas SET "seenSeconds" = "seenSeconds" + 3600 WHERE id LIKE 'idle-%'`,
  );
  await cluster.sql(`UPDATE probes SET "validFor" = 1`);
  await waitUntil(async () =>
    expect(await replicaB.admin.getAgent('neglected')).toMatchObject({
      status: 'unknown',
      reason: 'evidence_stale',
    }),
  );
  await cluster.sql(`DELETE FROM replicas WHERE id LIKE 'idle-%'`);
  await waitUntil(async () =>
    expect(await replicaC.admin.listAgentIds('status=healthy')).toEqual(['neglected']),
  );
  await cluster.waitUntilSettled();
});

test("each endpoint is probed by one replica, and a dead replica's share is taken over", async () => {
  const { url, requests } = await startMock(buildTaskNotFoundResponse);
  const paths = Array.from({ length: 45 }, (_, n) => `/${n}`);
  for (const path of paths)
    await replicaA.admin.register({
      card: buildCard(`probed ${path}`, { url: url + path }),
      probe: 'a2a',
      probeInterval: 1,
    });
  await waitUntil(async () =>
    expect(await replicaA.admin.listAgentIds('status=healthy')).toHaveLength(45),
  );

  const [startedAt, initialProbeCount] = [Date.now(), requests.length];
  await sleep(3000);
  const probesPerInterval =
    (requests.length - initialProbeCount) / paths.length / ((Date.now() - startedAt) / 1000);
  expect(probesPerInterval).toBeLessThan(1.5);
  expect(await getProbedInstanceCounts([replicaA, replicaB, replicaC])).not.toContain(0);

  await replicaC.child.kill();
  await cluster.waitUntilSettled();
  expect(
    (await getProbedInstanceCounts([replicaA, replicaB])).reduce((sum, count) => sum + count),
  ).toBe(45);
  requests.length = 0;
  await waitUntil(() => expect(new Set(requests.map(({ path }) => path))).toEqual(new Set(paths)));
  expect(await replicaB.admin.listAgentIds('status=healthy')).toHaveLength(45);
});
