import type { ServerResponse } from 'node:http';
import { promisify } from 'node:util';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { DnsClient } from '../../support/dns-client.js';
import {
  buildTaskNotFoundResponse,
  useMocks,
  useRollcall,
  type MockHandler,
  type MockRequest,
} from '../../support/fixtures.js';
import { sleep, waitUntil } from '../../support/wait.js';

const rollcall = useRollcall({
  ROLLCALL_PROBE_INTERVAL: '0.1',
  ROLLCALL_CARD_REFRESH_INTERVAL: '1',
});
const startMock = useMocks();
const CARD_PATH = '/.well-known/agent-card.json';
const SECURITY = { securitySchemes: { key: { httpAuthSecurityScheme: { scheme: 'bearer' } } } };
const WEATHER = buildCard('Weather', { url: '/', skills: ['forecast'] });

afterEach(async () => {
  for (const id of ['payroll', 'proven', 'reference'])
    await rollcall.admin.delete(`/agents/${id}?force=true`);
});

const respondWith = (status: number, body?: object) => (_: MockRequest, response: ServerResponse) =>
  response.writeHead(status).end(JSON.stringify(body));

const respondWithError =
  (code: number, status = 200): MockHandler =>
  (request, response) =>
    respondWith(status, { ...buildTaskNotFoundResponse(request), error: { code } })(
      request,
      response,
    );

/** Starts a mock of "Payroll", whose `handlers` a test may replace. */
async function startAgent(members: object = {}, path = '/') {
  const handlers: Record<'task' | 'card', MockHandler> = {
    task: buildTaskNotFoundResponse,
    card: () => card,
  };
  const mock = await startMock((request, response) => {
    if (request.path.includes(CARD_PATH)) return handlers.card(request, response);
    const isTask = request.method === 'POST' || request.path.includes('/tasks/');
    return (isTask ? handlers.task : respondWith(404))(request, response);
  });
  const card: object = buildCard('Payroll', { url: mock.url + path, skills: ['pay'], ...members });
  return { ...mock, card, handlers, cardUrl: mock.url + CARD_PATH };
}

const registerAgent = (options: object) => rollcall.admin.register({ probe: 'a2a', ...options });

/** Returns the detail of "payroll" once it has `reason`, and any status other than `unknown`. */
const waitForReason = (reason: string) =>
  waitUntil(async () => {
    const agent = await rollcall.admin.getAgent('payroll');
    expect(agent).toMatchObject({ reason, status: expect.not.stringMatching('unknown') });
    return agent;
  });

/** Returns the result of a probe on demand, which includes a card check. */
const probeNow = async () =>
  assertSuccess(await rollcall.admin.post('/agents/payroll/probe')).instances[0].lastProbe;

const countRequests = (requests: MockRequest[], method: string) =>
  requests.filter((request) => request.method === method).length;

describe('a deleted agent', () => {
  test("fails on a gateway's JSON-RPC error", async () => {
    const { cardUrl, handlers } = await startAgent();
    await registerAgent({ cardUrl });
    await waitForReason('a2a_reply');
    handlers.task = respondWithError(-32_000, 404);
    handlers.card = respondWith(404);
    expect((await waitForReason('http_404')).status).toBe('unhealthy');
  });

  test('fails once the card that a query selects is gone, and recovers with it', async () => {
    const { cardUrl, card, handlers } = await startAgent({}, '/a2a/1');
    let isDeleted = false;
    handlers.card = (request, response) =>
      !isDeleted && request.path.endsWith('?assistant_id=1')
        ? card
        : respondWith(400)(request, response);
    await registerAgent({ cardUrl: `${cardUrl}?assistant_id=1` });
    await waitForReason('a2a_reply');
    isDeleted = true;
    expect((await waitForReason('card_not_found')).status).toBe('unhealthy');
    isDeleted = false;
    await waitForReason('a2a_reply');
  });
});

describe('an address that another agent has taken', () => {
  test.each(['a2a', 'card', { http: CARD_PATH }])(
    'is never healthy with probe %j',
    async (probe) => {
      const { card, handlers } = await startAgent();
      handlers.card = () => WEATHER;
      await registerAgent({ card, probe });
      expect(await probeNow()).toMatchObject({ passed: false, reason: 'wrong_agent' });
      expect((await rollcall.admin.getAgent('payroll')).status).not.toBe('healthy');
    },
  );

  test.each(['card', 'cardUrl'] as const)(
    'is detected for a healthy agent with %s',
    async (source) => {
      const agent = await startAgent();
      await registerAgent({ [source]: agent[source] });
      await waitForReason('a2a_reply');
      agent.handlers.card = () => WEATHER;
      expect(await waitForReason('wrong_agent')).toMatchObject({
        name: 'Payroll',
        status: 'unhealthy',
        diagnosis: { cause: expect.stringContaining('"Weather"'), address: `${agent.url}/` },
      });
    },
  );

  test.each(['a2a', 'card'])(
    'is detected with probe %s if cardUrl is another path at its origin',
    async (probe) => {
      const { url, card, handlers } = await startAgent();
      await registerAgent({ cardUrl: `${url}/billing${CARD_PATH}`, probe });
      await waitForReason(probe === 'a2a' ? 'a2a_reply' : 'card_served');
      handlers.card = ({ path }) => (path === CARD_PATH ? WEATHER : card);
      expect((await waitForReason('wrong_agent')).status).toBe('unhealthy');
    },
  );

  test('is detected behind a path prefix', async () => {
    const { card, handlers } = await startAgent({}, '/payroll');
    const served = buildCard('Weather', { skills: ['forecast'] });
    handlers.card = ({ path }) => (path === CARD_PATH ? buildCard('Gateway') : served);
    await registerAgent({ card });
    expect(await probeNow()).toMatchObject({ passed: false, reason: 'wrong_agent' });
  });

  test('is detected at the agent-card.json locations if it served no card', async () => {
    const { card, handlers, requests } = await startAgent({}, '/a2a');
    handlers.card = respondWith(404);
    await registerAgent({ card });
    await waitForReason('a2a_reply');
    requests.length = 0;
    const listCardPaths = () =>
      requests.filter(({ method }) => method === 'GET').map(({ path }) => path);
    await waitUntil(() => expect(listCardPaths()).toEqual([`/a2a${CARD_PATH}`, CARD_PATH]));
    handlers.card = () => buildCard('Weather', { url: '/a2a', skills: ['forecast'] });
    expect((await waitForReason('wrong_agent')).status).toBe('unhealthy');
  });

  test.each([
    ['a2a', 'not_a2a'],
    ['card', 'card_not_found'],
  ])('fails probe %s and keeps its card if the other has no skills', async (probe, reason) => {
    const { cardUrl, handlers } = await startAgent();
    handlers.task = respondWithError(-32_601);
    await registerAgent({ cardUrl, probe });
    handlers.card = () => ({ ...WEATHER, skills: [] });
    const { instances } = assertSuccess(await rollcall.admin.post('/agents/payroll/refresh'));
    expect(instances).toMatchObject([{ result: 'failed' }]);
    expect(await probeNow()).toMatchObject({ passed: false, reason });
  });

  test('passes once servedName gives the served name', async () => {
    const { card, handlers } = await startAgent();
    handlers.card = () => WEATHER;
    await registerAgent({ card });
    await registerAgent({ card, servedName: 'Weather' });
    expect((await waitForReason('a2a_reply')).instances[0].servedName).toBe('Weather');
  });
});

describe('a working agent stays healthy', () => {
  test.each<[string, MockHandler]>([
    ["beside a gateway's card", () => WEATHER],
    [
      "beside a gateway's card that declares another host",
      () => buildCard('Gateway', { skills: ['route'] }),
    ],
    ['with its card behind authentication', respondWith(401)],
    ['with a failing card route', respondWith(500)],
    ['without a card', respondWith(404)],
  ])('%s', async (_, cardHandler) => {
    const { card, handlers } = await startAgent({}, '/payroll');
    handlers.card = cardHandler;
    await registerAgent({ card });
    expect(await probeNow()).toMatchObject({ passed: true, reason: 'a2a_reply' });
  });

  test('if its first response takes several probe intervals', async () => {
    const { card, handlers } = await startAgent();
    const coldStart = sleep(500);
    handlers.task = (request) => coldStart.then(() => buildTaskNotFoundResponse(request));
    await registerAgent({ card });
    expect((await waitForReason('a2a_reply')).status).toBe('healthy');
  });

  test('if its card disappears from a CDN', async () => {
    const [agent, cdn] = [await startAgent(), await startAgent()];
    agent.handlers.card = respondWith(404);
    cdn.handlers.card = () => agent.card;
    await registerAgent({ cardUrl: cdn.cardUrl });
    cdn.handlers.card = respondWith(404);
    expect(await probeNow()).toMatchObject({ passed: true });
  });

  test('if its card moves to a standard location', async () => {
    const { url, card, handlers } = await startAgent();
    await registerAgent({ cardUrl: `${url}/old${CARD_PATH}` });
    handlers.card = (request, response) =>
      request.path === CARD_PATH ? card : respondWith(404)(request, response);
    expect(await probeNow()).toMatchObject({ passed: true });
  });

  test('if it is renamed, and a refresh applies the new name', async () => {
    const { cardUrl, card, handlers } = await startAgent();
    await registerAgent({ cardUrl });
    handlers.card = () => ({ ...card, name: 'Salaries' });
    expect(await probeNow()).toMatchObject({ passed: true });
    assertSuccess(await rollcall.admin.post('/agents/payroll/refresh'));
    expect((await waitForReason('a2a_reply')).name).toBe('Salaries');
  });
});

describe('an agent without the task method', () => {
  test.each<[string, MockHandler, string]>([
    ['JSONRPC', respondWithError(-32_601), 'not_a2a'],
    ['HTTP+JSON', respondWith(404), 'http_404'],
  ])('is healthy over %s while it serves its card', async (protocolBinding, handler, reason) => {
    const { url, card, handlers } = await startAgent({
      supportedInterfaces: [{ url: '/', protocolBinding, protocolVersion: '1.0' }],
    });
    handlers.task = handler;
    await registerAgent({ card, endpoint: url });
    expect((await waitForReason('card_served')).status).toBe('healthy');
    handlers.card = respondWith(404);
    expect((await waitForReason(reason)).status).toBe('unhealthy');
  });

  test('is healthy over gRPC while its host serves its card', async () => {
    const server = new Server();
    const bind = promisify(server.bindAsync.bind(server));
    const port = await bind('127.0.0.1:0', ServerCredentials.createInsecure());
    try {
      const { cardUrl, handlers } = await startAgent({
        supportedInterfaces: [
          { url: `127.0.0.1:${port}`, protocolBinding: 'GRPC', protocolVersion: '1.0' },
        ],
      });
      await registerAgent({ cardUrl });
      expect(await probeNow()).toMatchObject({ passed: true, reason: 'card_served' });
      handlers.card = () => WEATHER;
      expect(await probeNow()).toMatchObject({ passed: false, reason: 'wrong_agent' });
    } finally {
      server.forceShutdown();
    }
  });
});

test.each<[string, MockHandler]>([
  ['a plain 500', respondWith(500)],
  ['a missing method', respondWithError(-32_601)],
])('%s is a version mismatch if the other version passes', async (_, handler) => {
  const { card, handlers } = await startAgent();
  handlers.task = (request, response) =>
    request.body.includes('tasks/get')
      ? buildTaskNotFoundResponse(request)
      : handler(request, response);
  await registerAgent({ card });
  expect(await probeNow()).toMatchObject({ passed: false, reason: 'wrong_protocol_version' });
});

describe('an authentication challenge', () => {
  async function registerProtectedAgent(cardHandler?: MockHandler) {
    const agent = await startAgent(SECURITY);
    agent.handlers.task = respondWith(401);
    if (cardHandler) agent.handlers.card = cardHandler;
    await registerAgent({ card: agent.card, priority: 1 });
    return agent;
  }

  test('passes as proven health if the card is served', async () => {
    await registerProtectedAgent();
    expect(await probeNow()).toMatchObject({ passed: true, reason: 'card_served' });
  });

  test("fails if the card shows that the proxy's backend is down", async () => {
    await registerProtectedAgent(respondWith(502));
    expect(await probeNow()).toMatchObject({ passed: false, reason: 'http_502' });
  });

  test('on the card too ranks after proven health, over HTTP and DNS', async () => {
    const { port } = await registerProtectedAgent(respondWith(401));
    await waitForReason('auth_required');
    await rollcall.admin.register({ card: buildCard('Proven', { skills: ['pay'] }) });
    expect(await rollcall.admin.listAgentIds('capability=pay')).toEqual(['proven', 'payroll']);
    expect(await new DnsClient(rollcall.dnsPort).querySrv('pay')).toEqual([
      '10 1 443 agent.example.com',
      expect.stringContaining(`11 1 ${port} `),
    ]);
  });

  test('is passed with a credential, which exposes a dead backend', async () => {
    const { url, handlers } = await registerProtectedAgent(respondWith(401));
    handlers.task = (request, response) =>
      respondWith(request.headers['x-api-key'] ? 502 : 401)(request, response);
    const credential = { origin: url, owner: 'admin', headers: { 'x-api-key': 'secret' } };
    assertSuccess(await rollcall.admin.put('/credentials/proxy', credential));
    expect(await probeNow()).toMatchObject({ passed: false, reason: 'http_502' });
  });
});

describe('429', () => {
  test.each(['a2a', 'card', { http: CARD_PATH }])(
    'leaves the status of probe %j',
    async (probe) => {
      const { cardUrl, handlers, requests } = await startAgent();
      await registerAgent({ cardUrl, probe });
      await probeNow();
      const { reason } = await rollcall.admin.getAgent('payroll');
      handlers.task = handlers.card = respondWith(429);
      requests.length = 0;
      await waitUntil(() => expect(requests.length).toBeGreaterThan(5));
      expect(await rollcall.admin.getAgent('payroll')).toMatchObject({
        status: 'healthy',
        reason,
        instances: [{ uptime: 1 }],
      });
    },
  );

  test('delays the next probe by Retry-After', async () => {
    const [throttled, reference] = [await startAgent(), await startAgent()];
    throttled.handlers.task = (_, response) =>
      response.writeHead(429, { 'retry-after': '60' }).end();
    await registerAgent({ card: throttled.card });
    await registerAgent({ card: reference.card, id: 'reference' });
    await waitUntil(() => expect(countRequests(reference.requests, 'POST')).toBeGreaterThan(5));
    expect(throttled.requests).toHaveLength(1);
    expect(await rollcall.admin.getAgent('payroll')).toMatchObject({
      status: 'unknown',
      reason: 'http_429',
    });
  });
});

test('the card check adds at most a fifth to the probes of a steady fleet', async () => {
  const agents = [
    await startAgent(),
    await startAgent(),
    await startAgent({}, '/payroll'),
  ] as const;
  agents[1].handlers.task = respondWithError(-32_601);
  agents[2].handlers.card = respondWith(404);
  for (const { card } of agents) await registerAgent({ id: 'payroll', card });
  await waitUntil(async () => {
    const { instances } = await rollcall.admin.getAgent('payroll');
    expect(instances).toMatchObject(agents.map(() => ({ status: 'healthy' })));
  });
  for (const { requests } of agents) requests.length = 0;

  const countAll = (method: string) =>
    countRequests(
      agents.flatMap(({ requests }) => requests),
      method,
    );
  await waitUntil(() => expect(countRequests(agents[2].requests, 'GET')).toBeGreaterThan(0));
  expect(countAll('GET')).toBeLessThanOrEqual(countAll('POST') / 5);
});

test("the card check of an agent with a cardUrl is the refresher's conditional fetch", async () => {
  const { cardUrl, card, handlers, requests } = await startAgent();
  handlers.card = ({ headers }, response) =>
    headers['if-none-match']
      ? response.writeHead(304).end()
      : response.writeHead(200, { etag: '"1"' }).end(JSON.stringify(card));
  await registerAgent({ cardUrl });
  const countConditional = () => requests.filter(({ headers }) => headers['if-none-match']).length;
  await waitUntil(() => expect(countConditional()).toBeGreaterThan(1));
  // The registration, the first check and the first refresh are unconditional.
  expect(countRequests(requests, 'GET') - countConditional()).toBe(3);
});

test.each([
  ['/healthz?full=1', '/healthz?full=1'],
  ['./healthz', '/payroll/healthz'],
])('the HTTP probe %s requests %s', async (http, expectedPath) => {
  const { card, requests } = await startAgent({}, '/payroll');
  await registerAgent({ card, probe: { http } });
  await probeNow();
  expect(requests[0]?.path).toBe(expectedPath);
});

test.each(['//other.example.com/', String.raw`/\other.example.com/`, 'healthz'])(
  'the HTTP probe %s is rejected',
  async (http) => {
    const { card } = await startAgent();
    const { status, body } = await rollcall.admin.post('/agents', { card, probe: { http } });
    expect(status).toBe(400);
    expect(body.detail).toContain('a path that starts with');
  },
);
