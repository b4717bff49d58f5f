import type { Change } from '../../../src/platform/change-log/change.js';
import { CredentialStore } from '../../../src/platform/outbound/credential-store.js';
import { createCertificateAuthority, LOOPBACK_NAMES } from '../../support/certificates.js';
import { useMocks, type MockHandler, type MockRequest } from '../../support/fixtures.js';
import { buildOutboundRequest, useOutbound } from '../../support/outbound.js';
import { useTlsMocks } from '../../support/tls.js';

const [startMock, startTlsMock, createClient] = [useMocks(), useTlsMocks(), useOutbound()];
const SECRET = 'the-client-secret';

const listAuthorizations = ({ requests }: { requests: MockRequest[] }) =>
  requests.map(({ headers }) => headers.authorization);
const respondWith =
  (status: number, headers = {}, body = ''): MockHandler =>
  (_, response) =>
    void response.writeHead(status, headers).end(body);

function startProvider() {
  let tokenCount = 0;
  return startMock(() => ({ access_token: `token-${++tokenCount}`, token_type: 'Bearer' }));
}

function buildOAuthCredential(origin: string, tokenUrl: string) {
  const oauth = { tokenUrl, clientId: 'probes', scopes: [], authMethod: 'client_secret_basic' };
  return { origin, owner: 'retail', oauth, secrets: { clientSecret: SECRET } };
}

function createFixture(credentials: Record<string, object>, allow = '127.0.0.1') {
  const store = new CredentialStore();
  const setCredential = (id: string, credential: object) =>
    store.collection.apply({
      subject: id,
      edits: [{ after: { id, secrets: {}, ...credential } }],
    } as unknown as Change);
  for (const [id, credential] of Object.entries(credentials)) setCredential(id, credential);
  const client = createClient(allow, store);
  const send = (url: string, onBehalfOf = 'retail') =>
    client.request(buildOutboundRequest(url, { onBehalfOf }));
  return { store, send, setCredential };
}

describe('a token', () => {
  test('is kept when another credential changes, and dropped when its own does', async () => {
    const [provider, agent] = [await startProvider(), await startMock(() => ({}))];
    const credential = buildOAuthCredential(agent.url, provider.url);
    const { send, setCredential } = createFixture({ till: credential });
    await send(agent.url);
    setCredential('other', { origin: 'https://other.example.com' });
    await send(agent.url);
    setCredential('till', { ...credential, secrets: { clientSecret: 'rotated' } });
    await send(agent.url);
    expect(listAuthorizations(agent)).toEqual([1, 1, 2].map((index) => `Bearer token-${index}`));
  });

  test('is replaced after a 401, and the request is repeated once', async () => {
    const [provider, agent] = [await startProvider(), await startMock(respondWith(401))];
    const { send } = createFixture({ till: buildOAuthCredential(agent.url, provider.url) });
    expect((await send(agent.url)).status).toBe(401);
    expect(listAuthorizations(agent)).toEqual(['Bearer token-1', 'Bearer token-2']);
  });

  test("is requested with the TLS material, but not the headers, of the operator's credential", async () => {
    const { ca, issue } = await createCertificateAuthority('corp');
    const provider = await startTlsMock(
      { ca, rejectUnauthorized: true, ...(await issue('CN=login', LOOPBACK_NAMES)) },
      (_, response) => response.end('{"access_token":"private","expires_in":"3599"}'),
    );
    const agent = await startMock(() => ({}));
    const { cert, key } = await issue('CN=rollcall');
    const { send } = createFixture({
      till: buildOAuthCredential(agent.url, provider.url),
      login: { origin: provider.url, ca, cert, secrets: { key, headers: { authorization: 'x' } } },
    });
    await send(agent.url);
    expect(listAuthorizations(agent)).toEqual(['Bearer private']);
    expect(provider.requests).toMatchObject([
      { client: 'rollcall', headers: { authorization: `Basic ${btoa(`probes:${SECRET}`)}` } },
    ]);
  });
});

describe('without a token', () => {
  test.each<[string, MockHandler]>([
    [
      'HTTP 401 (invalid_client)',
      respondWith(401, {}, `{"error":"invalid_client","error_description":"${SECRET}"}`),
    ],
    ['HTTP 400', respondWith(400, {}, `{"error":"${SECRET}"}`)],
    ['HTTP 307', respondWith(307, { location: '/elsewhere' })],
    ['the response has no bearer token', respondWith(200, {}, SECRET)],
    ['the response has no bearer token', () => ({ access_token: 'a\r\nb' })],
    ['the response has no bearer token', () => ({ access_token: 'a', token_type: 'DPoP' })],
  ])('the error names the cause "%s" and no secret', async (cause, handler) => {
    const [provider, agent] = [await startMock(handler), await startMock(respondWith(401))];
    const tokenUrl = `${provider.url}/token?key=${SECRET}`;
    const { send } = createFixture({ till: buildOAuthCredential(agent.url, tokenUrl) });
    await expect(send(agent.url)).rejects.toMatchObject({
      failure: 'token_unavailable',
      message: `the credential "till" has no access token: ${provider.url}/token: ${cause}`,
    });
    expect(provider.requests).toHaveLength(1);
  });

  test.each([
    [200, 200],
    [429, 429],
    [502, 502],
    [302, 'token_unavailable'],
    [403, 'token_unavailable'],
    [404, 'token_unavailable'],
  ])("an agent's status %d gives %s", async (status, expected) => {
    const provider = await startMock(respondWith(503));
    const agent = await startMock(respondWith(status, { location: '/sign-in' }));
    const { send } = createFixture({ till: buildOAuthCredential(agent.url, provider.url) });
    const outcome = await send(agent.url).then(
      (response) => response.status,
      (error: { failure: string }) => error.failure,
    );
    expect(outcome).toBe(expected);
  });

  test('the egress rule is named if it forbids the token endpoint', async () => {
    const [provider, agent] = [await startProvider(), await startMock(respondWith(401))];
    const origin = `http://localhost:${agent.port}`;
    const { send } = createFixture(
      { till: buildOAuthCredential(origin, provider.url) },
      'localhost',
    );
    await expect(send(origin)).rejects.toThrow('ROLLCALL_EGRESS_ALLOW');
    expect(provider.requests).toEqual([]);
  });
});

describe('a host pattern', () => {
  test.each([
    ['https://till.example.com', 'prod', 'exact'],
    ['https://other.example.com', 'prod', 'prodPattern'],
    ['https://other.example.com', 'dev', 'pattern'],
    ['https://example.com', 'dev', undefined],
    ['https://a.till.example.com', 'dev', undefined],
    ['https://other.example.com:8443', 'dev', undefined],
    ['http://other.example.com', 'dev', undefined],
  ])('for %s in %s selects %s', (origin, namespace, expected) => {
    const { store } = createFixture({
      exact: { owner: 'retail', origin: 'https://till.example.com' },
      pattern: { owner: 'retail', origin: 'https://*.example.com' },
      prodPattern: { owner: 'retail', origin: 'https://*.example.com', namespace: 'prod' },
    });
    expect(store.find('retail', origin, namespace)?.id).toBe(expected);
  });

  test('sends no token for another owner, or after a redirect to another matching host', async () => {
    const provider = await startProvider();
    const getOrigin = (label: string): string => `http://${label}.retail.localhost:${agent.port}`;
    const agent = await startMock(({ path }, response) =>
      path === '/moved' ? void response.writeHead(302, { location: getOrigin('b') }).end() : {},
    );
    const { send } = createFixture({ till: buildOAuthCredential(getOrigin('*'), provider.url) });
    await send(`${getOrigin('a')}/moved`);
    await send(getOrigin('b'), 'search');
    await send(getOrigin('b'));
    expect(listAuthorizations(agent)).toEqual([
      'Bearer token-1',
      undefined,
      undefined,
      'Bearer token-1',
    ]);
  });
});
