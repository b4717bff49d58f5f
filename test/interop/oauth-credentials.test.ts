import { createRemoteJWKSet, jwtVerify } from 'jose';
import { Api, assertSuccess } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { buildTaskNotFoundResponse, useMocks, useRollcall } from '../support/fixtures.js';
import { findFreePort } from '../support/ports.js';
import { Child } from '../support/processes.js';
import { waitUntil } from '../support/wait.js';

const RESOURCE = 'https://agents.example.com';
const SECRET = 'a secret with +, % and &';

const rollcall = useRollcall({ ROLLCALL_LOG_LEVEL: 'info' });
const startMock = useMocks();
let provider: Child;
let providerUrl: string;
let retail: Api;

beforeAll(async () => {
  const port = await findFreePort();
  providerUrl = `http://127.0.0.1:${port}`;
  provider = new Child(process.execPath, ['test/support/oidc-provider.js', String(port)]);
  await waitUntil(async () => assertSuccess(await new Api(providerUrl).get('/jwks')));
  retail = await rollcall.createClient('retail');
});
afterAll(() => provider.kill());

/** Starts an agent that requires a token of the provider, with the scope `agents:read`. */
async function startProtectedAgent(name: string) {
  const keys = createRemoteJWKSet(new URL(`${providerUrl}/jwks`));
  const mock = await startMock(async (request, response) => {
    const token = request.headers.authorization?.replace('Bearer ', '') ?? '';
    const verified = await jwtVerify(token, keys, { audience: RESOURCE }).catch(() => undefined);
    if (verified?.payload.scope !== 'agents:read') return void response.writeHead(401).end();
    return request.method === 'GET' ? buildCard(name, { url }) : buildTaskNotFoundResponse(request);
  });
  const url: string = `http://${name}.retail.localhost:${mock.port}`;
  return { ...mock, url, name };
}

function putCredential({ name, port }: { name: string; port: number }, overrides = {}) {
  return rollcall.admin.put(`/credentials/${name}`, {
    origin: `http://*.retail.localhost:${port}`,
    owner: 'retail',
    oauth: {
      tokenUrl: `${providerUrl}/token`,
      clientId: 'probes:client_secret_basic',
      clientSecret: SECRET,
      scopes: ['agents:read'],
      resource: RESOURCE,
      ...overrides,
    },
  });
}

async function probeAgent(id: string) {
  const { lastProbe } = assertSuccess(await retail.post(`/agents/${id}/probe`)).instances[0];
  return { status: (await retail.getAgent(id)).status, ...lastProbe };
}

test.each(['basic', 'post'])(
  'card fetches and probes share one token, with client_secret_%s',
  async (method) => {
    const agent = await startProtectedAgent(method);
    const authMethod = `client_secret_${method}`;
    const saved = await putCredential(agent, { authMethod, clientId: `probes:${authMethod}` });
    expect(assertSuccess(saved).warnings).toBeUndefined();
    await retail.register({ cardUrl: agent.url, probe: 'a2a' });
    expect(await probeAgent(method)).toMatchObject({ status: 'healthy', reason: 'a2a_reply' });
    expect(new Set(agent.requests.map(({ headers }) => headers.authorization)).size).toBe(1);
  },
);

test('another owner that registers a matching host receives no token', async () => {
  const agent = await startProtectedAgent('foreign');
  assertSuccess(await putCredential(agent));
  const search = await rollcall.createClient('search');
  expect((await search.post('/agents', { cardUrl: agent.url })).body.code).toBe('card_not_found');
  await search.register({ card: buildCard('foreign', { url: agent.url }), probe: 'a2a' });
  assertSuccess(await search.post('/agents/foreign/probe'));
  expect(agent.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
});

test.each(['a2a', 'card'])(
  'while the token endpoint is down, the %s probe names it and still detects a stopped agent',
  async (probe) => {
    const agent = await startProtectedAgent(`outage-${probe}`);
    assertSuccess(await putCredential(agent));
    await retail.register({ cardUrl: agent.url, probe });
    await probeAgent(agent.name);
    const failingProvider = await startMock((_, response) => void response.writeHead(503).end());
    assertSuccess(await putCredential(agent, { tokenUrl: failingProvider.url }));

    expect(await probeAgent(agent.name)).toMatchObject({
      status: 'healthy',
      reason: 'token_unavailable',
      message: expect.stringContaining(`${failingProvider.url}/: HTTP 503`),
    });
    await agent.close();
    expect(await probeAgent(agent.name)).toMatchObject({
      status: 'unhealthy',
      reason: 'connection_refused',
    });
  },
);

test('a wrong secret is reported, and appears in no response, audit record or log', async () => {
  const agent = await startProtectedAgent('mistyped');
  const saved = await putCredential(agent, { clientSecret: 'wrong-secret-value' });
  expect(saved.body.warnings[0].message).toContain('HTTP 401 (invalid_client)');
  const registration = await retail.post('/agents', { cardUrl: agent.url });
  expect(registration.body).toMatchObject({
    code: 'card_unavailable',
    detail: expect.stringContaining('invalid_client'),
  });
  const readLog = (): string => rollcall.child.stdout + rollcall.child.stderr;
  await waitUntil(() => expect(readLog()).toContain('invalid_client'));

  const list = await rollcall.admin.get('/credentials');
  const audit = await rollcall.admin.get('/audit');
  for (const { text } of [list, audit]) expect(text).toContain('probes:client_secret_basic');
  for (const text of [saved.text, registration.text, list.text, audit.text, readLog()])
    expect(text).not.toContain('wrong-secret-value');
});

test.each([
  [{ origin: 'https://*.github.io' }, 'public suffix'],
  [{ headers: { Authorization: 'Bearer static' } }, 'together with oauth'],
  [{ oauth: { tokenUrl: 'http://login.example.com', clientId: 'a', clientSecret: 'b' } }, 'https'],
])('%j is rejected', async (overrides, expected) => {
  const oauth = { tokenUrl: `${providerUrl}/token`, clientId: 'a', clientSecret: 'b' };
  const input = { origin: 'https://till.example.com', oauth, ...overrides };
  const { status, body } = await rollcall.admin.put('/credentials/invalid', input);
  expect([status, body.detail]).toEqual([400, expect.stringContaining(expected)]);
});
