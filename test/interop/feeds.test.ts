import { readFileSync } from 'node:fs';
import { assertSuccess } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { Daemon } from '../support/daemon.js';
import { useMocks, useRollcall } from '../support/fixtures.js';
import { findFreePort } from '../support/ports.js';
import { waitUntil } from '../support/wait.js';

// Runs the real programs with the configurations in docs/feeds.md.

const HOSTILE_TEXT = '`) || PathPrefix(`/ {{ env "HOME" }} ","__address__":"';

const rollcall = useRollcall({ ROLLCALL_RATE_LIMIT: '0' });
const startMock = useMocks();
let secret: string;

beforeAll(async () => {
  const client = { id: 'gateway', scopes: ['agents:read'], readNamespaces: ['prod'] };
  assertSuccess(await rollcall.admin.post('/namespaces', { name: 'prod' }));
  ({ secret } = assertSuccess(await rollcall.admin.post('/clients', client)));
});

function readDocumentedConfig(firstKey: string): string {
  const page = readFileSync('docs/feeds.md', 'utf8');
  return (new RegExp(`\`\`\`yaml\n(${firstKey}:.*?)\`\`\``, 's').exec(page)?.[1] ?? '')
    .replace('http://127.0.0.1:7400', rollcall.url)
    .replace(/\d+s$/m, '200ms')
    .replace('CLIENT_SECRET', secret)
    .replace('BASE64_OF_ID_COLON_SECRET', btoa(`gateway:${secret}`));
}

test('Prometheus scrapes the selected agents, whose labels and cards set no target label', async () => {
  const { url, requests } = await startMock((_, response) =>
    response.setHeader('content-type', 'text/plain').end('tasks_total 7\n'),
  );
  const labels = { metrics: 'true', job: 'other', 'a/__param_x': HOSTILE_TEXT };
  const card = buildCard(HOSTILE_TEXT, { url: `${url}/a2a?x=1`, version: HOSTILE_TEXT });
  await rollcall.admin.register({ id: 'scraped', card, labels });
  await rollcall.admin.register({ card: buildCard('unselected', { url }) });

  const address = `127.0.0.1:${await findFreePort()}`;
  const queryTasks = async () =>
    (await fetch(`http://${address}/api/v1/query?query=tasks_total`)).json();
  const prometheus = await Daemon.start({
    files: () => ({
      'prometheus.yml': `global: { scrape_interval: 500ms }\n${readDocumentedConfig('scrape_configs')}`,
    }),
    command: (directory) => [
      'prometheus',
      `--config.file=${directory}/prometheus.yml`,
      `--storage.tsdb.path=${directory}/data`,
      `--web.listen-address=${address}`,
    ],
    check: queryTasks,
  });
  try {
    const metric = {
      __name__: 'tasks_total',
      job: 'agents',
      instance: new URL(url).host,
      rollcall_agent: 'scraped',
      rollcall_namespace: 'default',
    };
    const result = [{ metric, value: [expect.any(Number), '7'] }];
    await waitUntil(async () => expect(await queryTasks()).toHaveProperty('data.result', result));
    expect(new Set(requests.map(({ path }) => path))).toEqual(new Set(['/metrics']));
  } finally {
    await prometheus.stop();
    for (const id of ['scraped', 'unselected'])
      await rollcall.admin.delete(`/agents/${id}?force=true`);
  }
});

describe('Traefik', () => {
  let traefik: Daemon;
  let address: string;

  beforeAll(async () => {
    address = `127.0.0.1:${await findFreePort()}`;
    const config = readDocumentedConfig('entryPoints').replace('127.0.0.1:8080', address);
    traefik = await Daemon.start({
      files: () => ({
        'traefik.yml': `${config}  providersThrottleDuration: 10ms\nglobal: { checkNewVersion: false, sendAnonymousUsage: false }\n`,
      }),
      command: (directory) => ['traefik', `--configFile=${directory}/traefik.yml`],
      check: () => fetch(`http://${address}/`),
    });
  });
  afterAll(() => traefik.stop());

  /** Starts an instance that responds with `name` and the path that it received. */
  async function startInstance(
    id: string,
    name: string,
    {
      path = '/',
      version = '1.0.0',
      namespace = 'default',
      ...options
    }: Record<string, unknown> = {},
  ): Promise<string> {
    const { url, port } = await startMock((request) =>
      request.headers.host === `127.0.0.1:${port}` ? `${name} ${request.path}` : 'wrong host',
    );
    const card = buildCard(HOSTILE_TEXT, { url: url + String(path), version });
    const body = { id, card, probe: 'assume', ttl: 3600, ...options };
    return assertSuccess(await rollcall.admin.post(`/agents?namespace=${String(namespace)}`, body))
      .lease?.id;
  }

  /** Waits until `requestCount` requests to `path` give the `expected` count of each response. */
  function expectResponses(path: string, expected: Record<string, number>): Promise<void> {
    const requestCount = Object.values(expected).reduce((total, count) => total + count);
    return waitUntil(async () => {
      const counts: Record<string, number> = {};
      for (let index = 0; index < requestCount; index++) {
        const response = await fetch(`http://${address}${path}`);
        const text = await response.text();
        const key = response.ok ? JSON.parse(text) : response.status;
        counts[key] = (counts[key] ?? 0) + 1;
      }
      expect(counts).toEqual(expected);
    }, 10_000);
  }

  test('removes the last route of the feed', async () => {
    const leaseId = await startInstance('last', 'a');
    await expectResponses('/agents/last', { 'a /': 1 });
    await rollcall.admin.delete(`/leases/${leaseId}`);
    await expectResponses('/agents/last', { 404: 1 });
  });

  test('balances by weight, to the path of each instance', async () => {
    await startInstance('weighted', 'a', { path: '/a2a', weight: 3 });
    await startInstance('weighted', 'b', { path: '/a2a', weight: 1 });
    await startInstance('weighted', 'c', { path: '/v2/', weight: 4 });
    await startInstance('weighted', 'd', { weight: 0 });
    await expectResponses('/agents/weighted', { 'a /a2a': 6, 'b /a2a': 2, 'c /v2/': 8 });
    await expectResponses('/agents/weighted/tasks/1?x=y', {
      'a /a2a/tasks/1?x=y': 3,
      'b /a2a/tasks/1?x=y': 1,
      'c /v2/tasks/1?x=y': 4,
    });
  });

  test('follows a traffic split', async () => {
    await startInstance('split', 'stable');
    await startInstance('split', 'canary', { version: '2.0.0' });
    assertSuccess(await rollcall.admin.patch('/agents/split', { trafficSplit: { '2.0.0': 10 } }));
    await expectResponses('/agents/split', { 'stable /': 18, 'canary /': 2 });
  });

  test('uses the best priority that is healthy, and responds with 503 if none is', async () => {
    const reportFailure = async (leaseId: string) =>
      assertSuccess(await rollcall.admin.put(`/leases/${leaseId}`, { health: 'unhealthy' }));
    const standbyId = await startInstance('tiers', 'standby', { priority: 20 });
    const primaryId = await startInstance('tiers', 'primary', { priority: 1 });
    await startInstance('tiers', 'unknown', { priority: 0, probe: 'none', ttl: undefined });
    await expectResponses('/agents/tiers', { 'primary /': 4 });
    await reportFailure(primaryId);
    await expectResponses('/agents/tiers', { 'standby /': 4 });
    await reportFailure(standbyId);
    await expectResponses('/agents/tiers', { 503: 1 });
  });

  test('keeps similar ids and namespaces apart', async () => {
    await startInstance('pay', 'short');
    await startInstance('payroll', 'long');
    await startInstance('pay', 'prod', { namespace: 'prod' });
    await expectResponses('/namespaces/prod/agents/pay', { 'prod /': 1 });
    await expectResponses('/agents/payroll', { 'long /': 1 });
    await expectResponses('/agents/pay', { 'short /': 1 });
    await expectResponses('/agents/payments', { 404: 1 });
  });

  test("sends an endpoint's path literally", async () => {
    await startInstance('literal', 'a', { path: '/$1/{{x}}/`)/a%2Fb/%zz' });
    await expectResponses('/agents/literal', { 'a /$1/%7B%7Bx%7D%7D/%60)/a%2Fb/%25zz': 1 });
  });

  test('sends nothing to an endpoint with a query', async () => {
    await startInstance('query', 'a', { path: '/?agent=one' });
    await expectResponses('/agents/query', { 503: 1 });
  });
});
