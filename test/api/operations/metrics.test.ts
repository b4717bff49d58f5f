import { Api, assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { DnsClient } from '../../support/dns-client.js';
import { waitUntil } from '../../support/wait.js';
import { useMocks } from '../../support/fixtures.js';
import { scrapeMetrics } from '../../support/metrics.js';
import { Rollcall } from '../../support/rollcall.js';

const HEALTHY = 'rollcall_agents{status="healthy",trust="unsigned"}';
const OFFLINE = 'rollcall_agents{status="offline",trust="unsigned"}';
const REVIEWERS = 'rollcall_capability_healthy_providers{capability="code-review"}';
const FORWARDED = { 'x-forwarded-for': '127.0.0.1' };

const rollcall = new Rollcall();
const mock = useMocks();
const readMetrics = () => scrapeMetrics(rollcall.anonymous);

beforeAll(() => rollcall.start({ ROLLCALL_METRICS_CAPABILITIES: 'Code Review' }));
afterAll(() => rollcall.stop());

test('agent and provider counts follow registration and deregistration', async () => {
  expect(await readMetrics()).toMatchObject({ [HEALTHY]: 0, [OFFLINE]: 0, [REVIEWERS]: 0 });
  const { lease } = await rollcall.admin.register({
    card: buildCard('A', { skills: ['code_review'] }),
  });
  await rollcall.admin.register({ card: buildCard('B', { skills: ['code-review', 'other'] }) });
  expect(await readMetrics()).toMatchObject({ [HEALTHY]: 2, [OFFLINE]: 0, [REVIEWERS]: 2 });

  await rollcall.admin.delete(`/leases/${lease.id}`);
  expect(await readMetrics()).toMatchObject({ [HEALTHY]: 1, [OFFLINE]: 1, [REVIEWERS]: 1 });
  await rollcall.admin.delete('/agents/a');
  expect(await readMetrics()).toMatchObject({ [HEALTHY]: 1, [OFFLINE]: 0, [REVIEWERS]: 1 });
});

test('requests are counted by route pattern, and no label contains request or card data', async () => {
  await rollcall.admin.register({ card: buildCard('Hush', { skills: ['hush-skill'] }) });
  for (const path of ['/agents/hush', '/agents/hush-2', '/hush', '/hush/2', '/agents?tag=hush'])
    await rollcall.admin.get(path);

  const countMetric = 'rollcall_http_request_duration_seconds_count';
  expect(await readMetrics()).toMatchObject({
    [`${countMetric}{route="GET /agents/:id",status="200"}`]: 1,
    [`${countMetric}{route="GET /agents/:id",status="404"}`]: 1,
    [`${countMetric}{route="unmatched",status="404"}`]: 2,
  });
  expect((await rollcall.anonymous.get('/metrics')).text).not.toMatch(/hush/i);
});

test('a DNS query is counted once, regardless of the number of scrapes', async () => {
  await new DnsClient(rollcall.dnsPort).queryUdp('_a2a._tcp.nobody', 'SRV');
  await readMetrics();
  expect(await readMetrics()).toMatchObject({
    'rollcall_dns_queries_total{transport="udp",code="NXDOMAIN"}': 1,
    'rollcall_dns_queries_total{transport="tcp",code="SERVFAIL"}': 0,
  });
});

test('a rejected credential is counted once, regardless of the number of scrapes', async () => {
  await new Api(rollcall.url, 'forged').get('/agents');
  await expect(rollcall.anonymous.login('admin', 'wrong')).rejects.toThrow('401');
  await readMetrics();
  expect(await readMetrics()).toMatchObject({
    'rollcall_auth_failures_total{kind="token"}': 1,
    'rollcall_auth_failures_total{kind="secret"}': 1,
  });
});

test('a failing webhook shows its backlog', async () => {
  const { url } = await mock((_, response) => void response.writeHead(500).end());
  assertSuccess(await rollcall.admin.post('/webhooks', { name: 'pager', url }));
  await rollcall.admin.register({ card: buildCard('News') });
  await waitUntil(async () => {
    const samples = await readMetrics();
    expect(samples['rollcall_webhook_backlog{webhook="pager"}']).toBeGreaterThan(0);
    expect(samples['rollcall_webhook_consecutive_failures{webhook="pager"}']).toBeGreaterThan(0);
  });
});

test('through an untrusted proxy, a scrape requires a token with the scope', async () => {
  const callers = [
    rollcall.anonymous,
    new Api(rollcall.url, 'forged'),
    await rollcall.createClient('reader'),
    await rollcall.createClient('prometheus', ['metrics']),
    rollcall.admin,
  ];
  const responses = await Promise.all(callers.map((api) => api.get('/metrics', FORWARDED)));
  expect(responses.map(({ status }) => status)).toEqual([401, 401, 403, 200, 200]);
  expect(responses[0]?.body.detail).toContain('ROLLCALL_METRICS_ALLOW');
});

describe('after a restart with other settings', () => {
  beforeAll(() => rollcall.restart({ ROLLCALL_METRICS_ALLOW: 'none', ROLLCALL_RATE_LIMIT: '5' }));

  test('the stored agents are counted', async () => {
    const { total } = (await rollcall.admin.get('/agents?status=healthy')).body;
    expect(await scrapeMetrics(rollcall.admin)).toMatchObject({ [HEALTHY]: total, [REVIEWERS]: 1 });
  });

  test('a scrape from loopback requires a token', async () => {
    expect((await rollcall.anonymous.get('/metrics')).status).toBe(401);
  });

  test('requests over the rate limit are counted', async () => {
    const client = await rollcall.createClient('hasty');
    const responses = await Promise.all(Array.from({ length: 60 }, () => client.get('/agents')));
    const limitedCount = responses.filter(({ status }) => status === 429).length;
    expect(limitedCount).toBeGreaterThan(0);
    expect(await scrapeMetrics(rollcall.admin)).toMatchObject({
      rollcall_http_rate_limited_total: limitedCount,
    });
  });
});
