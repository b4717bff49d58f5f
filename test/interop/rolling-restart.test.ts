import { Client } from 'undici';
import { Api } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { Cluster } from '../support/cluster.js';
import { waitUntil, sleep } from '../support/wait.js';
import { startHaproxy } from '../support/haproxy.js';
import { findFreePort } from '../support/ports.js';
import { ADMIN_SECRET } from '../support/rollcall.js';

const LEASE_COUNT = 20;
/** Less than the sum of the three shutdown delays, so a lease survives only if it is renewed. */
const TTL_SECONDS = 8;
const EXTERNAL_ADDRESS = '127.0.0.9';

const cluster = new Cluster();
let proxy: Awaited<ReturnType<typeof startHaproxy>>;
let api: Api;

beforeAll(async () => {
  const port = await findFreePort();
  const url = `http://127.0.0.1:${port}`;
  await cluster.start(3, {
    ROLLCALL_PUBLIC_URL: url,
    ROLLCALL_TRUSTED_PROXIES: '127.0.0.1',
    ROLLCALL_METRICS_ALLOW: '127.0.0.1',
    ROLLCALL_SHUTDOWN_DELAY: '3',
  });
  proxy = await startHaproxy(
    port,
    cluster.replicas.map((replica) => replica.url),
  );
  api = await new Api(url).login('admin', ADMIN_SECRET);
}, 120_000);
afterAll(async () => {
  await proxy?.stop();
  await cluster.stop();
});

test('links use the proxy URL, regardless of X-Forwarded-Host', async () => {
  await api.register({ card: buildCard('Linked') });
  const { body } = await waitUntil(async () => {
    const response = await api.get('/agents/linked', { 'x-forwarded-host': 'other.example.com' });
    expect(response.status).toBe(200);
    return response;
  });
  expect(body.cardUrl).toContain(`${api.url}/agents/linked/card`);
});

test('a caller is identified by its source address, regardless of the X-Forwarded-For that it sends', async () => {
  const getMetricsStatus = async (localAddress: string, url: string) => {
    const client = new Client(url, { localAddress });
    const headers = { 'x-forwarded-for': '127.0.0.1' };
    const { statusCode } = await client.request({ method: 'GET', path: '/metrics', headers });
    await client.destroy();
    return statusCode;
  };
  expect(await getMetricsStatus(EXTERNAL_ADDRESS, api.url)).toBe(401);
  expect(await getMetricsStatus(EXTERNAL_ADDRESS, cluster.replicas[0]?.url ?? '')).toBe(401);
  await waitUntil(() => {
    const log = cluster.replicas.map(({ child }) => child.stdout).join('');
    expect(log.match(/"route":"\/metrics".*"ip":"127\.0\.0\.9"/g)).toHaveLength(2);
  });
});

test('three replicas restart one by one under load, and no request or lease is lost', async () => {
  const registerAgent = (name: string, ttl: number) =>
    api.register({ card: buildCard(name, { skills: [name.split('-')[0] ?? ''] }), ttl });
  const leases: string[] = [];
  while (leases.length < LEASE_COUNT)
    leases.push((await registerAgent(`kept-${leases.length}`, TTL_SECONDS)).lease.id);
  await registerAgent('abandoned', TTL_SECONDS);

  let isLoading = true;
  const failures: string[] = [];
  const repeatUnderLoad = async (
    intervalMs: number,
    step: (iteration: number) => Promise<unknown>,
  ) => {
    let iteration = 0;
    for (; isLoading; await sleep(intervalMs))
      await step(iteration++).catch((error: Error) => failures.push(error.message));
    return iteration;
  };
  const renewLease = async (id: string) =>
    expect((await api.put(`/leases/${id}`)).status).toBe(200);
  const expectAllHealthy = async (client = api) =>
    expect(await client.listAgentIds('capability=kept&status=healthy')).toHaveLength(LEASE_COUNT);

  await waitUntil(() => Promise.all(cluster.replicas.map(({ admin }) => expectAllHealthy(admin))));
  const load = Promise.all([
    repeatUnderLoad(20, (iteration) => registerAgent(`new-${iteration}`, 3600)),
    repeatUnderLoad(200, () => api.login('admin', ADMIN_SECRET)),
    ...[1, 2, 3, 4].map(() => repeatUnderLoad(10, () => expectAllHealthy())),
    ...leases.map((id) => repeatUnderLoad(500, () => renewLease(id))),
  ]);
  try {
    for (const replica of cluster.replicas) {
      expect(await replica.child.kill('SIGTERM')).toBe(0);
      await replica.boot();
      await proxy.waitForBackends();
    }
    // Lease expiry kept running: the lease that was never renewed has expired.
    await waitUntil(async () => expect((await api.getAgent('abandoned')).status).toBe('offline'));
  } finally {
    isLoading = false;
  }

  const [registeredCount] = await load;
  expect(failures).toEqual([]);
  expect(registeredCount).toBeGreaterThan(LEASE_COUNT);
  await waitUntil(async () =>
    expect((await api.get('/agents?capability=new')).body.total).toBe(registeredCount),
  );
}, 180_000);
