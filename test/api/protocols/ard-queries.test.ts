import { assertSuccess } from '../../support/api.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import { JsonServer } from '../../support/json-server.js';
import { parseAgentIds } from '../../support/protocols.js';
import { Rollcall } from '../../support/rollcall.js';

const CARD_TYPE = 'application/a2a-agent-card+json';

let rollcall: Rollcall;
let peer: JsonServer;

const search = (filter?: object, options = {}) =>
  rollcall.admin.post('/ard/search', { query: { text: 'audit', filter }, ...options });
const list = async (query: Record<string, string>) =>
  assertSuccess(await rollcall.admin.get(`/ard/agents?${new URLSearchParams(query).toString()}`));
const getFacet = async (facet: { field: string; [limit: string]: unknown }, query?: object) =>
  assertSuccess(
    await rollcall.admin.post('/ard/explore', { query, resultType: { facets: [facet] } }),
  ).facets[facet.field];

beforeAll(async () => {
  peer = await JsonServer.start(() => ({ results: [] }));
  rollcall = await Rollcall.start({
    ROLLCALL_ARD_PEERS: `${peer.url}/ard?key=secret&namespace=prod`,
    ROLLCALL_ARD_PUBLISHER: 'example.com',
  });
  for (const [id, name, tags] of [
    ['a', 'Zeta, Inc', ['retail', 'vision']],
    ['b', 'Alpha', ['retail']],
    ['c', 'Alpha', ['books']],
    ['drained', 'Omega', ['retail']],
  ] as const) {
    const card = buildCard(name, { skills: [buildSkill('audit', { tags })] });
    await rollcall.admin.register({ id, card });
  }
  const [instance] = (await rollcall.admin.getAgent('drained')).instances;
  const path = `/agents/drained/instances/${instance.id}`;
  assertSuccess(await rollcall.admin.patch(path, { draining: true }));
});
afterAll(async () => {
  await rollcall.stop();
  peer.stop();
});

test.each([
  [undefined, ['a', 'b', 'c']],
  [{ '$.metadata.status': 'draining' }, ['drained']],
  [{ '$.tags[*]': ['vision', 'books'] }, ['a', 'c']],
  [{ '$.tags[*]': 'Vision' }, []],
  [{ '$.metadata.*': 'unsigned', displayName: 'ALPHA' }, ['b', 'c']],
  [{ identifier: 'urn:air:example.com:b' }, ['b']],
  [{ identifier: 'urn:air:example.com:B' }, []],
  [{ '$.trustManifests[*].attestations[*].type': 'SOC2-Type2' }, []],
])('a search with the filter %j finds %j', async (filter, expected) => {
  expect(parseAgentIds(assertSuccess(await search(filter)).results).sort()).toEqual(expected);
});

test('a pageSize of 0 returns no results', async () => {
  expect(assertSuccess(await search({}, { pageSize: 0 })).results).toEqual([]);
});

test.each([
  [undefined, 3],
  [{ text: 'audit' }, 2],
])('the facet of a path key, for the query %j, counts %i agents', async (query, count) => {
  expect(await getFacet({ field: '$.tags[*]', limit: 1 }, query)).toEqual({
    buckets: [{ value: 'retail', count }],
    otherCount: 2,
  });
});

test('otherCount excludes the buckets below minCount', async () => {
  expect((await getFacet({ field: 'tags', minCount: 2 })).otherCount).toBe(0);
});

test.each([
  ["displayName = 'alpha'", ['b', 'c']],
  ["displayName = 'zeta, inc'", ['a']],
  [`type = 'text/plain,${CARD_TYPE}' AND tags = 'vision, books'`, ['a', 'c']],
  ["publisherId = 'other.test,example.com'", ['a', 'b', 'c', 'drained']],
])('the list filter %s matches %j', async (filter, expected) => {
  expect(parseAgentIds((await list({ filter })).items)).toEqual(expected);
});

test.each([
  ['', ['a', 'b', 'c', 'drained']],
  ['name', ['b', 'c', 'drained', 'a']],
  ['name, created_at DESC', ['c', 'b', 'drained', 'a']],
])('orderBy "%s" gives %j across pages', async (orderBy, expected) => {
  const first = await list({ orderBy, pageSize: '1' });
  const rest = await list({ orderBy, pageToken: first.pageToken });
  expect(parseAgentIds([...first.items, ...rest.items])).toEqual(expected);
});

test.each([
  ['*/*', 'application/ai-catalog+json'],
  ['application/json', 'application/json'],
])('for Accept: %s, the manifest has the type %s', async (accept, expected) => {
  const { headers } = await rollcall.admin.get('/.well-known/ai-catalog.json', { accept });
  expect(headers.get('content-type')).toBe(`${expected}; charset=utf-8`);
});

describe('a peer', () => {
  const buildResult = (identifier: string, overrides = {}) => ({
    identifier,
    type: CARD_TYPE,
    url: 'https://peer.example/card.json',
    score: 50,
    ...overrides,
  });
  const searchPeer = (results: unknown[], filter = {}) => {
    peer.answer = () => ({ results });
    return search({ tags: 'absent', ...filter });
  };

  test('receives the query string of its URL', async () => {
    await searchPeer([]);
    expect(peer.received.at(-1)?.path).toBe('/ard/search?key=secret&namespace=prod');
  });

  test('is referred to without the parameters that may be secrets', async () => {
    const { referrals } = assertSuccess(await search({}, { federation: 'referrals' }));
    expect(referrals).toMatchObject([{ url: `${peer.url}/ard/search?namespace=prod` }]);
  });

  test('may use any absolute URI as an identifier, and the aliases', async () => {
    const { body } = await searchPeer([
      buildResult('urn:air:peer.example:finance/trader:agent'),
      buildResult('https://peer.example/agents/1'),
      buildResult('urn:ai:peer.example:old', { type: 'application/a2a-agent+json' }),
    ]);
    expect(body.results).toMatchObject([
      { identifier: 'urn:air:peer.example:finance/trader:agent' },
      { identifier: 'https://peer.example/agents/1' },
      { identifier: 'urn:air:peer.example:old', type: CARD_TYPE },
    ]);
  });

  test('keeps its extension terms, but no invalid or unverified member', async () => {
    const kept = { '@context': { acme: 'https://acme.example/ns#' }, 'acme:tier': 'gold' };
    const dropped = { updatedAt: 'today', trustManifests: [{ contributor: 'did:web:a.example' }] };
    const { body } = await searchPeer([buildResult('urn:x:a', { ...kept, ...dropped })]);
    expect(body.results).toEqual([buildResult('urn:x:a', { ...kept, source: expect.any(String) })]);
  });

  test('has its invalid results counted in the notice', async () => {
    const { body, headers } = await searchPeer([
      buildResult('not a URI'),
      buildResult('urn:x:a', { data: {} }),
    ]);
    expect(body.results).toEqual([]);
    expect(headers.get('rollcall-notice')).toMatch(/^Skipped 2 .*: identifier, url\)/);
  });

  test.each([
    [{}, ['1.10.0']],
    [{ version: ['1.9.0', '1.10.0'] }, ['1.9.0', '1.10.0']],
  ])('with the filter %j contributes the versions %j', async (filter, expected) => {
    const results = ['1.9.0', '1.10.0', '1.9.0'].map((version) =>
      buildResult('urn:x:a', { version }),
    );
    const { body } = await searchPeer(results, filter);
    expect(body.results.map(({ version }) => version)).toEqual(expected);
  });

  test.each([
    [{}, 0],
    [{ 'metadata.status': 'unhealthy' }, 1],
  ])('with the filter %j contributes %i unhealthy agents', async (filter, expected) => {
    const result = buildResult('urn:x:a', { metadata: { status: 'unhealthy' } });
    expect((await searchPeer([result], filter)).body.results).toHaveLength(expected);
  });
});
