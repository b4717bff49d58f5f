import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';

const ARD_PATH = '/.well-known/ard.json';
const CATALOG_PATH = '/.well-known/ai-catalog.json';
const CARD_TYPE = 'application/a2a-agent-card+json';

/** The target of a redirect, a JSON body, a text body or a status code. */
type Resource = URL | object | string | number;

const rollcall = useRollcall({ ROLLCALL_EGRESS_ALLOW: '127.0.0.1' });
const mock = useMocks();

const buildEntry = (name: string, version = '1.0.0', overrides = {}) => ({
  identifier: `urn:air:example.com:${name}`,
  type: CARD_TYPE,
  data: buildCard(name, { version }),
  ...overrides,
});
const buildManifest = (...entries: object[]) => ({ entries });
const sync = async () => assertSuccess(await rollcall.admin.post('/sources/site/sync')).state;
const listVersions = async () =>
  assertSuccess(await rollcall.admin.get('/agents'))
    .agents.map(({ id, version }) => `${id}@${version}`)
    .sort();

/** Serves `resources` by path, and adds the site as a source. The key `*` matches any other path. */
async function addSite(
  resources: Record<string, Resource>,
  { suffix = '', link = '', source = {} } = {},
) {
  const site = await mock(({ path }, response) => {
    const resource = resources[path.replace(/\?.*/, '')] ?? resources['*'] ?? 404;
    if (link) response.setHeader('link', link);
    if (resource instanceof URL) return response.writeHead(302, { location: resource.href }).end();
    if (typeof resource === 'number') return response.writeHead(resource).end();
    return typeof resource === 'string' ? response.writeHead(200).end(resource) : resource;
  });
  const body = { name: 'site', type: 'ard', url: site.url + suffix, probe: 'none', ...source };
  assertSuccess(await rollcall.admin.post('/sources', body));
  return { ...site, state: await sync() };
}

afterEach(() => rollcall.admin.delete('/sources/site'));

test.each([503, 403, '<html>'])(
  'both well-known documents are read, and %s from one neither withdraws nor downgrades an agent',
  async (failure) => {
    const resources: Record<string, Resource> = {
      [ARD_PATH]: buildManifest(buildEntry('a'), buildEntry('both', '2.0.0')),
      [CATALOG_PATH]: buildManifest(buildEntry('b'), buildEntry('both')),
    };
    const { url } = await addSite(resources);
    resources[ARD_PATH] = failure;
    expect((await sync()).skipped).toContainEqual(
      expect.objectContaining({ name: url + ARD_PATH }),
    );
    expect(await listVersions()).toEqual(['a@1.0.0', 'b@1.0.0', 'both@2.0.0']);
  },
);

test.each([404, 403, '<html>'])(
  'an agent is withdrawn from a site that answers every unknown path with %s',
  async (notFound) => {
    const resources = { [CATALOG_PATH]: buildManifest(buildEntry('a')), '*': notFound };
    expect((await addSite(resources)).state).toMatchObject({ agents: 1, skipped: [] });
    resources[CATALOG_PATH] = buildManifest();
    expect(await sync()).toMatchObject({ agents: 0, skipped: [] });
  },
);

test('the latest version is imported, whether the entry or its card states it', async () => {
  const { state } = await addSite({
    [ARD_PATH]: buildManifest(buildEntry('a', '1.9.0', { version: '1.9.0' })),
    [CATALOG_PATH]: buildManifest(buildEntry('a', '', { data: undefined, url: '/a.json' })),
    '/a.json': buildCard('a', { version: '1.10.0' }),
  });
  expect(await listVersions()).toEqual(['a@1.10.0']);
  expect(state.skipped).toMatchObject([{ reason: expect.stringMatching(/"1.9.0" is superseded/) }]);
});

test('aliases name the same agent and type', async () => {
  const aliases = { identifier: 'urn:ai:example.com:team/a', type: 'application/a2a-agent+json' };
  const resources = { [ARD_PATH]: buildManifest(buildEntry('a', '1.0.0', aliases)) };
  await addSite(resources);
  expect(await listVersions()).toEqual(['team-a@1.0.0']);
  resources[ARD_PATH] = buildManifest(buildEntry('team/a', '2.0.0'));
  await sync();
  expect(await listVersions()).toEqual(['team-a@2.0.0']);
});

test('each skipped entry is reported once, errors first', async () => {
  const manifest = buildManifest(
    buildEntry('a'),
    buildEntry('b', '1.0.0', { type: 'application/mcp-server-card+json' }),
    buildEntry('c', '1.0.0', { type: undefined }),
  );
  const { state } = await addSite({ [ARD_PATH]: manifest, [CATALOG_PATH]: manifest });
  expect(state.skipped).toEqual([
    { name: 'urn:air:example.com:c', reason: expect.stringContaining('no "type"') },
    { name: 'urn:air:example.com:b', reason: expect.stringContaining('mcp-server-card') },
  ]);
});

const linkedManifest = { '/m.json': buildManifest(buildEntry('a')) };
const toScript = (node: object) =>
  `<script type="application/ld+json">${JSON.stringify(node)}</script>`;

test.each([
  ['a Link header', { '/': '' }, { link: '</x.css>; rel=preload, </m.json>; rel="ai-catalog"' }],
  [
    'a link element',
    { '/': '<!-- <link rel=ard href=/x> --><LINK href=m.json rel="ARD next">' },
    {},
  ],
  [
    'a link element of a page',
    { '/p': '<link rel="ai-catalog" href="/m.json">' },
    { suffix: '/p' },
  ],
  ['robots.txt', { '/robots.txt': 'User-agent: *\nAgentmap: /m.json # entries' }, {}],
  [
    'JSON-LD',
    { '/': toScript({ '@graph': [{ type: 'WebSite', identifier: 'x' }, buildEntry('a')] }) },
    {},
  ],
])('entries are found through %s', async (_, resources, options) => {
  const { state } = await addSite({ ...linkedManifest, ...resources }, options);
  expect([state.skipped, await listVersions()]).toEqual([[], ['a@1.0.0']]);
});

test.each([
  ['an entry', toScript(buildEntry('foreign')), 200],
  ['an error', '', 503],
])('a home page that redirects to another site with %s is ignored', async (_, body, status) => {
  const otherSite = await mock((_request, response) => response.writeHead(status).end(body));
  const { state } = await addSite({
    [ARD_PATH]: buildManifest(buildEntry('a')),
    '/': new URL(otherSite.url),
  });
  expect([state.skipped, await listVersions()]).toEqual([[], ['a@1.0.0']]);
});

test('a home page that redirects within its site is read', async () => {
  const resources: Record<string, Resource> = {
    [ARD_PATH]: buildManifest(),
    '/en/': toScript(buildEntry('a')),
  };
  const { url } = await addSite(resources);
  resources['/'] = new URL('/en/', url);
  await sync();
  expect(await listVersions()).toEqual(['a@1.0.0']);
});

test('a malformed Link header for another relation is no failure', async () => {
  const { state } = await addSite({ [ARD_PATH]: buildManifest(), '/': '' }, { link: 'x.css' });
  expect([state.error, state.skipped]).toEqual([undefined, []]);
});

test("a site's query string is sent with each request", async () => {
  const { requests } = await addSite({ [ARD_PATH]: buildManifest() }, { suffix: '/?key=1' });
  expect(new Set(requests.map(({ path }) => path))).toEqual(
    new Set([ARD_PATH, CATALOG_PATH, '/', '/robots.txt'].map((path) => `${path}?key=1`)),
  );
});

describe('another Rollcall', () => {
  const instances = [
    { url: 'https://agent.example.com/', status: 'healthy', priority: 0, weight: 1 },
  ];
  const agent = {
    id: 'a',
    visibility: 'public',
    cardUrl: 'https://a.example/?digest=d',
    instances,
  };
  const resources = {
    '/oauth2/token': { access_token: 'token' },
    '/agents': {
      agents: [agent, { ...agent, id: 'b', visibility: 'restricted' }],
      total: 2,
      next: null,
    },
    '/agents/a/card': buildCard('a'),
  };
  const source = { type: 'rollcall', clientId: 'reader', clientSecret: 'secret' };

  test("is sent the query string of the source's URL", async () => {
    const { requests } = await addSite(resources, { suffix: '/?key=1', source });
    expect(new Set(requests.map(({ path }) => path))).toEqual(
      new Set(['/oauth2/token?key=1', '/agents?key=1&limit=500', '/agents/a/card?key=1&digest=d']),
    );
  });

  test('has its restricted agents reported as skipped', async () => {
    const { state } = await addSite(resources, { source });
    expect(state.skipped).toEqual([{ name: 'b', reason: expect.stringContaining('restricted') }]);
  });
});
