import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil, sleep } from '../../support/wait.js';
import {
  buildTaskNotFoundResponse,
  useMocks,
  useRollcall,
  type MockHandler,
} from '../../support/fixtures.js';
import { findFreePort } from '../../support/ports.js';
import { startSdkAgent } from '../../support/sdk-agent.js';

const rollcall = useRollcall({ ROLLCALL_PROBE_INTERVAL: '0.2' });
const startMock = useMocks();
const registeredIds: string[] = [];

afterEach(() =>
  Promise.all(
    registeredIds.splice(0).map((id) => rollcall.admin.delete(`/agents/${id}?force=true`)),
  ),
);

/** Registers `card` with the default probe. Returns functions that read and await its state. */
async function registerAgent(card: object, options = {}) {
  const id = `agent-${registeredIds.length}`;
  registeredIds.push(id);
  await rollcall.admin.register({ id, card, probe: undefined, ...options });
  const waitForState = (expected: object) =>
    waitUntil(async () => expect(await rollcall.admin.getAgent(id)).toMatchObject(expected));
  return { id, waitForState, getAgent: () => rollcall.admin.getAgent(id) };
}

const createStaticHandler =
  (status: number, body?: object): MockHandler =>
  (_, response) =>
    response.writeHead(status).end(JSON.stringify(body));

describe('an agent on the official SDK', () => {
  const BINDINGS = ['JSONRPC', 'HTTP+JSON', 'GRPC'] as const;
  let agent: Awaited<ReturnType<typeof startSdkAgent>>;
  const buildSdkCard = (
    protocolBinding: (typeof BINDINGS)[number],
    protocolVersion: string,
    tenant?: string,
  ) =>
    buildCard('sdk', {
      supportedInterfaces: [
        { url: agent.urls[protocolBinding], protocolBinding, protocolVersion, tenant },
      ],
    });

  // The SDK logs an error for each task that it cannot find.
  beforeAll(() => jest.spyOn(console, 'error').mockImplementation());
  afterEach(() => agent.stop());

  test.each(
    BINDINGS.flatMap(
      (binding) =>
        [
          [binding, '1.0'],
          [binding, '0.3'],
        ] as const,
    ),
  )('is healthy over %s %s, and starts no task', async (binding, version) => {
    agent = await startSdkAgent({ withLegacy: true });
    await (
      await registerAgent(buildSdkCard(binding, version))
    ).waitForState({ status: 'healthy', reason: 'a2a_reply' });
    expect(agent.seen.tenants.length).toBeGreaterThan(0);
    expect(agent.seen.tasksStarted).toBe(0);
  });

  test.each(BINDINGS)('receives its tenant over %s', async (binding) => {
    agent = await startSdkAgent({ withLegacy: false });
    const tenant = `acme ${'ü'.repeat(100)}`;
    await (
      await registerAgent(buildSdkCard(binding, '1.0', tenant))
    ).waitForState({ status: 'healthy' });
    expect(new Set(agent.seen.tenants)).toEqual(new Set([tenant]));
  });

  test.each(['JSONRPC', 'GRPC'] as const)(
    'fails over %s if its card declares an unsupported version',
    async (binding) => {
      agent = await startSdkAgent({ withLegacy: false });
      const { waitForState, getAgent } = await registerAgent(buildSdkCard(binding, '0.3'));
      await waitForState({ reason: 'wrong_protocol_version' });
      expect((await getAgent()).status).not.toBe('healthy');
    },
  );
});

describe('an A2A probe', () => {
  const securityMembers = {
    securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: 'bearer' } } },
  };
  const buildRestMembers = (url: string) => ({
    supportedInterfaces: [{ url, protocolBinding: 'HTTP+JSON', protocolVersion: '1.0' }],
  });

  test.each<[string, string, MockHandler, (url: string) => object]>([
    ['a bare 404', 'http_404', createStaticHandler(404), () => ({})],
    [
      "a router's 404 over REST",
      'http_404',
      ({ path }, response) =>
        response.writeHead(404).end(`{"message":"Route GET:${path} not found"}`),
      buildRestMembers,
    ],
    [
      'a JSON-RPC server that is not A2A',
      'not_a2a',
      createStaticHandler(200, { jsonrpc: '2.0', id: null, error: { code: -32600 } }),
      () => ({}),
    ],
    ['a web page', 'not_a2a', (_, response) => response.end('<html>'), () => ({})],
    [
      'a failing server',
      'http_500',
      createStaticHandler(500, { jsonrpc: '2.0', error: { code: -32603 } }),
      () => ({}),
    ],
    [
      'a challenge that the card does not declare',
      'unexpected_auth',
      createStaticHandler(401),
      () => ({}),
    ],
    ['a dropped connection', 'connection_closed', (_, response) => response.destroy(), () => ({})],
    ['an oversized response', 'reply_too_large', () => 'x'.repeat(1_000_000), () => ({})],
  ])('fails on %s', async (_, reason, handler, buildMembers) => {
    const { url } = await startMock(handler);
    const { waitForState, getAgent } = await registerAgent(
      buildCard('a', { url, ...buildMembers(url) }),
    );
    await waitForState({ reason });
    expect((await getAgent()).status).not.toBe('healthy');
  });

  test('passes on a declared auth challenge, and reports the reason of the last probe', async () => {
    let status = 404;
    const { url } = await startMock((_, response) => response.writeHead(status).end());
    const { waitForState, getAgent } = await registerAgent(
      buildCard('a', { url, ...securityMembers }),
    );
    await waitForState({ status: 'unhealthy', reason: 'http_404' });
    status = 401;
    await waitForState({ status: 'healthy' });
    expect((await getAgent()).reason).toBe('auth_required');
  });

  test('runs immediately, and retries quickly if the agent is not listening yet', async () => {
    const port = await findFreePort();
    const { waitForState } = await registerAgent(
      buildCard('a', { url: `http://127.0.0.1:${port}` }),
      {
        probeInterval: 3600,
      },
    );
    await waitForState({ reason: 'connection_refused' });
    const { requests } = await startMock(buildTaskNotFoundResponse, { port });
    await waitForState({ status: 'healthy' });
    expect(JSON.parse(requests[0]?.body ?? '')).toMatchObject({ method: 'GetTask' });
  });
});

describe('the other probes', () => {
  test('"card" finds an inline card at the origin, not under the endpoint', async () => {
    const { url } = await startMock(({ path }, response) =>
      path === '/.well-known/agent-card.json'
        ? buildCard('a', { url: '/a2a' })
        : response.writeHead(404).end(),
    );
    const { waitForState, getAgent } = await registerAgent(buildCard('a', { url: `${url}/a2a` }), {
      probe: 'card',
    });
    await waitForState({ status: 'healthy' });
    expect((await getAgent()).reason).toBe('card_served');
  });

  test('"http" requires a 2xx status', async () => {
    let status = 204;
    const { url } = await startMock((_, response) =>
      response.writeHead(status, { location: '/sign-in' }).end(),
    );
    const probe = { http: `${url}/up` };
    const { waitForState, getAgent } = await registerAgent(buildCard('a'), { probe });
    await waitForState({ status: 'healthy', reason: 'http_204' });
    status = 302;
    await waitForState({ status: 'unhealthy' });
    expect((await getAgent()).reason).toBe('http_302');
  });

  test('"http" shows its URL to the owner only', async () => {
    const { url } = await startMock(createStaticHandler(302));
    const probe = { http: `${url}/up?key=s3cret` };
    const { id, waitForState, getAgent } = await registerAgent(buildCard('a'), { probe });
    await waitForState({ status: 'unhealthy', reason: 'http_302' });
    expect((await getAgent()).instances).toMatchObject([{ probe }]);

    const response = await (await rollcall.createClient('reader')).get(`/agents/${id}`);
    expect(response).toMatchObject({ status: 200, body: { instances: [{ probe: 'http' }] } });
    expect(response.text).not.toContain('s3cret');
  });

  test.each([
    ['none', 3600, 'healthy', 'lease_alive'],
    ['none', undefined, 'unknown', 'no_probe_or_lease'],
    ['assume', undefined, 'healthy', 'assumed'],
  ])('"%s" with ttl %s is %s, with no request', async (probe, ttl, status, reason) => {
    const { url, requests } = await startMock(buildTaskNotFoundResponse);
    const { id, getAgent } = await registerAgent(buildCard('a', { url }), { probe, ttl });
    assertSuccess(await rollcall.admin.post(`/agents/${id}/probe`));
    await sleep(300);
    expect(await getAgent()).toMatchObject({ status, reason });
    expect(requests).toEqual([]);
  });
});

describe('a status', () => {
  test('changes only at a threshold, and the history records every probe', async () => {
    const resultSequence = '+-+-+---+-++';
    const statusAtProbe: string[] = [];
    const { url } = await startMock(async (request, response) => {
      if (request.method === 'GET') return response.writeHead(404).end();
      const index = statusAtProbe.push((await rollcall.admin.getAgent('agent-0')).status) - 1;
      return resultSequence[index] === '-'
        ? response.writeHead(503).end()
        : buildTaskNotFoundResponse(request);
    });
    const { id } = await registerAgent(buildCard('a', { url }));
    await waitUntil(() => expect(statusAtProbe.length).toBeGreaterThan(resultSequence.length + 4));
    expect(statusAtProbe.slice(0, 13)).toEqual([
      'unknown',
      ...Array(7).fill('healthy'),
      ...Array(4).fill('unhealthy'),
      'healthy',
    ]);

    const [health] = (await rollcall.admin.get(`/agents/${id}/health`)).body.instances;
    expect(health.recent.map(({ passed }) => (passed ? '+' : '-')).join('')).toContain(
      resultSequence,
    );
    expect(health.lastProbe).toMatchObject({
      passed: true,
      reason: 'a2a_reply',
      latencyMs: expect.any(Number),
    });
    expect(health.uptime).toBeGreaterThan(0);
    expect(health.uptime).toBeLessThan(1);
  });

  test('is updated immediately by an on-demand probe', async () => {
    const { url, close } = await startMock(buildTaskNotFoundResponse);
    const { id, waitForState, getAgent } = await registerAgent(buildCard('a', { url }), {
      probeInterval: 3600,
    });
    await waitForState({ status: 'healthy' });
    await close();
    const [health] = (await rollcall.admin.post(`/agents/${id}/probe`)).body.instances;
    expect(health.lastProbe).toMatchObject({
      passed: false,
      reason: 'connection_refused',
      message: expect.stringContaining('ECONNREFUSED'),
    });
    expect((await getAgent()).status).toBe('unhealthy');
  });

  test('keeps its last reason after the last instance is deregistered', async () => {
    const { url, close } = await startMock(buildTaskNotFoundResponse);
    const { id, waitForState, getAgent } = await registerAgent(buildCard('a', { url }), {
      probeInterval: 3600,
    });
    await waitForState({ status: 'healthy' });
    await close();
    const [health] = assertSuccess(await rollcall.admin.post(`/agents/${id}/probe`)).instances;

    assertSuccess(await rollcall.admin.delete(`/agents/${id}/instances/${health.id}`));
    expect(await getAgent()).toMatchObject({
      status: 'offline',
      lastHealthReason: 'connection_refused',
    });
  });

  test('that recovers through an on-demand probe resets the probe backoff', async () => {
    let status = 503;
    const { url, requests } = await startMock((request, response) =>
      status === 200 ? buildTaskNotFoundResponse(request) : response.writeHead(status).end(),
    );
    const { id, waitForState } = await registerAgent(buildCard('a', { url }), {
      probeInterval: 3600,
    });
    await waitForState({ status: 'unhealthy' });
    status = 200;
    const countProbes = () => requests.filter(({ method }) => method === 'POST').length;
    const initialProbeCount = countProbes();
    assertSuccess(await rollcall.admin.post(`/agents/${id}/probe`));
    await waitUntil(() => expect(countProbes()).toBeGreaterThan(initialProbeCount + 2));
  });

  test('does not inherit the history of a deleted agent with the same id', async () => {
    let isFailing = true;
    const { url } = await startMock((request, response) =>
      isFailing ? response.writeHead(503).end() : buildTaskNotFoundResponse(request),
    );
    const { id, waitForState } = await registerAgent(buildCard('a', { url }), {
      probeInterval: 3600,
    });
    const probeAndGetHistory = async () =>
      assertSuccess(await rollcall.admin.post(`/agents/${id}/probe`)).instances[0].recent;
    await waitForState({ status: 'unhealthy' });
    expect(await probeAndGetHistory()).toContainEqual(expect.objectContaining({ passed: false }));

    assertSuccess(await rollcall.admin.delete(`/agents/${id}?force=true`));
    isFailing = false;
    await rollcall.admin.register({ id, card: buildCard('a', { url }), probe: 'a2a' });
    const history = await probeAndGetHistory();
    expect(history).toContainEqual(expect.objectContaining({ passed: true }));
    expect(history).not.toContainEqual(expect.objectContaining({ passed: false }));
  });

  test('is not delayed by agents that time out or send malformed responses', async () => {
    const unresponsive = await startMock(() => undefined);
    const malformed = await startMock(
      (_, response) => response.socket?.end('\0malformed') && undefined,
    );
    const responsive = await startMock(buildTaskNotFoundResponse);
    const registerAgents = (count: number, url: string) =>
      Promise.all(
        Array.from({ length: count }, (_, index) =>
          registerAgent(buildCard('a', { url: `${url}/${index}` }), { probeInterval: 3600 }),
        ),
      );
    await registerAgents(200, unresponsive.url);
    await registerAgents(1, malformed.url);
    await registerAgents(50, responsive.url);
    await waitUntil(async () =>
      expect(await rollcall.admin.listAgentIds('status=healthy&limit=500')).toHaveLength(50),
    );
    // Probed sequentially, the unresponsive agents alone would take 15 minutes.
    expect(unresponsive.requests.length).toBeGreaterThanOrEqual(200);
  });
});
