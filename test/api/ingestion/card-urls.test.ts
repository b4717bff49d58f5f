import { stringify } from 'yaml';
import { buildCard } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import {
  buildTaskNotFoundResponse,
  useMocks,
  useRollcall,
  type MockHandler,
} from '../../support/fixtures.js';
import { findFreePort } from '../../support/ports.js';

/** 127.0.0.3 is a loopback address that `ROLLCALL_EGRESS_ALLOW` excludes. */
const rollcall = useRollcall({
  ROLLCALL_EGRESS_ALLOW: '127.0.0.1,127.0.0.2',
  ROLLCALL_CARD_REFRESH_INTERVAL: '1',
});
const mock = useMocks();
const CARD_PATH = '/.well-known/agent-card.json';
const LEGACY_CARD_PATH = '/.well-known/agent.json';

const serveCardAt =
  (path: string, value: object): MockHandler =>
  (request, response) =>
    request.path === path
      ? value
      : request.method === 'POST'
        ? buildTaskNotFoundResponse(request)
        : response.writeHead(404).end();
const register = (cardUrl: string, options = {}) =>
  rollcall.admin.post('/agents', { cardUrl, probe: 'none', ...options });

describe('finding a card', () => {
  test.each([
    ['', CARD_PATH],
    ['/', LEGACY_CARD_PATH],
    ['/team/a', `/team/a${CARD_PATH}`],
    ['/team/a/', `/team/a${LEGACY_CARD_PATH}`],
    ['/cards/a.json', '/cards/a.json'],
    ['/v1/card', '/v1/card'],
    ['/card?agent=a', '/card?agent=a'],
  ])('from %j at %s', async (basePath, servedPath) => {
    const { url } = await mock(serveCardAt(servedPath, buildCard('found')));
    expect((await register(url + basePath)).body.agent.url).toBe('https://agent.example.com/');
    expect((await rollcall.admin.getAgent('found')).instances[0].cardSource).toBe(url + servedPath);
  });

  test.each<[string, MockHandler]>([
    ['a page', (_, response) => response.end('<html>Home</html>')],
    ['other JSON', () => ({ status: 'ok' })],
    ['an error', (_, response) => response.writeHead(500).end()],
    ['a dropped connection', (_, response) => response.destroy()],
  ])('tries the next location after %s', async (_, other) => {
    const { url } = await mock((request, response) =>
      request.path === LEGACY_CARD_PATH ? buildCard('moved-on') : other(request, response),
    );
    expect((await register(url)).body.agent.id).toBe('moved-on');
  });

  test('follows a redirect, and reads YAML', async () => {
    const { url } = await mock(({ path }, response) =>
      path === CARD_PATH
        ? response.writeHead(302, { location: '/a.yaml' }).end()
        : response.end(stringify(buildCard('redirected'))),
    );
    expect((await register(url)).body.agent.id).toBe('redirected');
  });

  test("takes the origin's card for an endpoint, but only if it is that endpoint's", async () => {
    const { url } = await mock(serveCardAt(CARD_PATH, buildCard('at-origin', { url: '/a2a' })));
    expect((await register(`${url}/a2a`)).body.agent.url).toBe(`${url}/a2a`);
    expect((await register(`${url}/another-agent`)).body.code).toBe('card_not_found');
  });

  test('replaces the localhost in a card from another host', async () => {
    const { url } = await mock(
      serveCardAt(CARD_PATH, buildCard('adk', { url: 'http://localhost:8000/rpc' })),
      { host: '127.0.0.2' },
    );
    const { body } = await register(url);
    expect(body.agent.url).toBe(`${url}/rpc`);
    expect(body.warnings).toContainEqual(
      expect.objectContaining({ code: 'endpoint_rewritten', path: 'supportedInterfaces[0].url' }),
    );
  });

  test('sends a stored credential to each location', async () => {
    const { url } = await mock(({ path, headers }, response) => {
      if (headers['x-api-key'] !== 'stored') return response.writeHead(401).end();
      return path === '/v1/card' ? buildCard('protected') : response.writeHead(404).end();
    });
    const credential = { origin: url, owner: 'admin', headers: { 'x-api-key': 'stored' } };
    await rollcall.admin.put('/credentials/protected', credential);
    expect((await register(url)).body.agent.id).toBe('protected');
  });

  test('registers a server that drops every other path, and finds it healthy', async () => {
    const listed = {
      name: 'dropper',
      description: 'Echoes.',
      capabilities: [{ name: 'echo' }],
      authentication: { type: 'none' },
    };
    const { url } = await mock(({ path }, response) =>
      path === LEGACY_CARD_PATH ? listed : response.destroy(),
    );
    await rollcall.admin.post('/agents', { cardUrl: url });
    await waitUntil(async () =>
      expect(await rollcall.admin.listAgentIds('capability=echo&status=healthy')).toEqual([
        'dropper',
      ]),
    );
    expect(await rollcall.admin.getAgent('dropper')).toMatchObject({
      url: `${url}/`,
      reason: 'card_served',
    });
  });
});

describe('a URL with no card', () => {
  test.each<[RegExp, MockHandler]>([
    [
      /agent-card\.json: HTTP 404; .*agent\.json: HTTP 404/,
      (_, response) => response.writeHead(404).end(),
    ],
    [/HTML/, (_, response) => response.end('<html>Sign in</html>')],
    [/larger than 1048576 bytes/, () => buildCard('huge', { pad: 'x'.repeat(2_000_000) })],
    [/redirects/, ({ path }, response) => response.writeHead(302, { location: path }).end()],
  ])('is rejected with %s', async (cause, handler) => {
    const { body } = await register((await mock(handler)).url);
    expect(body).toMatchObject({
      status: 422,
      code: 'card_not_found',
      field: 'cardUrl',
      detail: expect.stringMatching(cause),
    });
  });

  test.each([429, 502, 503, 504])('is retryable after HTTP %i', async (status) => {
    const { url } = await mock(({ path }, response) =>
      response.writeHead(path === CARD_PATH ? status : 404).end(),
    );
    const { body, headers } = await register(url, { id: `cold-${status}` });
    expect(body).toMatchObject({ status: 503, code: 'card_unavailable', field: 'cardUrl' });
    expect(headers.get('retry-after')).toBe('2');
    expect((await rollcall.admin.get('/refusals')).body.refusals).toContainEqual(
      expect.objectContaining({ agent: `cold-${status}`, code: 'card_unavailable' }),
    );
  });

  test('is rejected if nothing listens', async () => {
    expect((await register(`http://127.0.0.1:${await findFreePort()}`)).body.detail).toMatch(
      /ECONNREFUSED/,
    );
  });
});

test('a forbidden server receives no request, as a card URL, a redirect, an endpoint or a probe', async () => {
  const forbidden = await mock(() => buildCard('forbidden'), { host: '127.0.0.3' });
  const redirecting = await mock((_, response) =>
    response.writeHead(307, { location: forbidden.url }).end(),
  );
  const cardHost = await mock(() => buildCard('forbidden'));
  const responses = [
    await register(forbidden.url),
    await register(redirecting.url),
    await register(cardHost.url, { probe: 'a2a', endpoint: forbidden.url }),
    await register(cardHost.url, { probe: { http: forbidden.url } }),
  ];
  for (const { body } of responses) {
    expect(body).toMatchObject({
      code: 'egress_forbidden',
      detail: expect.stringContaining('add 127.0.0.3/32 to ROLLCALL_EGRESS_ALLOW'),
    });
  }
  expect((await register(cardHost.url, { endpoint: forbidden.url })).status).toBe(201);
  expect(forbidden.requests).toEqual([]);
});

describe('refreshing', () => {
  async function startMutableAgent(name: string) {
    const served = { card: buildCard(name, { skills: [`${name}-1`] }), status: 200 };
    const server = await mock(({ headers }, response) => {
      const etag = `"${served.card.version as string}"`;
      if (served.status !== 200) return response.writeHead(served.status).end();
      return headers['if-none-match'] === etag
        ? response.writeHead(304).end()
        : response.setHeader('etag', etag) && served.card;
    });
    return { served, ...server };
  }

  test('follows a changed card, with conditional requests in between', async () => {
    const { served, url, requests } = await startMutableAgent('fresh');
    await register(url);
    await waitUntil(() => expect(requests.at(-1)?.headers['if-none-match']).toBe('"1.0.0"'));
    served.card = buildCard('fresh', { skills: ['fresh-2'], version: '2.0.0' });
    await waitUntil(async () =>
      expect(await rollcall.admin.listAgentIds('capability=fresh-2')).toEqual(['fresh']),
    );
    expect(await rollcall.admin.listAgentIds('capability=fresh-1')).toEqual([]);
    expect((await rollcall.admin.get('/agents/fresh/revisions')).body.revisions).toHaveLength(2);
  });

  test('keeps the path prefix and the query', async () => {
    let version = '1.0.0';
    const { url } = await mock(({ path }, response) =>
      path === `/billing${CARD_PATH}?qualifier=prod`
        ? buildCard('prefixed', { url: 'http://0.0.0.0:9000/', version })
        : response.writeHead(404).end(),
    );
    await register(`${url}/billing?qualifier=prod`);
    version = '2.0.0';
    await rollcall.admin.post('/agents/prefixed/refresh');
    expect(await rollcall.admin.getAgent('prefixed')).toMatchObject({
      version,
      instances: [{ url: `${url}/billing/?qualifier=prod` }],
    });
  });

  test('keeps the last good card through a failure, and reports the error', async () => {
    const { served, url } = await startMutableAgent('flaky');
    await register(url);
    const getRefreshError = async () =>
      (await rollcall.admin.getAgent('flaky')).instances[0].refreshError;
    served.status = 500;
    await waitUntil(async () => expect((await getRefreshError())?.message).toMatch(/HTTP 500/));
    expect(await rollcall.admin.listAgentIds('capability=flaky-1')).toEqual(['flaky']);
    served.status = 200;
    await waitUntil(async () => expect(await getRefreshError()).toBeUndefined());
  });

  test('on demand ignores the ETag, and moves with the endpoint unless that was given', async () => {
    const { served, url } = await startMutableAgent('mover');
    const { lease } = (await register(url, { ttl: 600, weight: 5 })).body;
    await register(url, { id: 'pinned', endpoint: 'https://pinned.example.com/' });
    served.card = buildCard('mover', { url: 'https://new.example.com/' });

    for (const id of ['mover', 'pinned'])
      expect((await rollcall.admin.post(`/agents/${id}/refresh`)).status).toBe(200);
    expect((await rollcall.admin.getAgent('mover')).instances).toMatchObject([
      { url: 'https://new.example.com/', weight: 5, status: 'healthy' },
    ]);
    expect(await rollcall.admin.getAgent('pinned')).toMatchObject({
      url: 'https://pinned.example.com/',
      capabilities: [],
    });
    expect((await rollcall.admin.put(`/leases/${lease.id}`)).status).toBe(200);
  });
});
