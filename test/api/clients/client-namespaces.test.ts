import { findByDns, getAgentKey, Rollcall } from '../../../clients/typescript/src/index.js';
import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useRollcall } from '../../support/fixtures.js';
import { useGateways } from '../../support/gateway.js';
import { waitUntil } from '../../support/wait.js';

const rollcall = useRollcall();
const openGateway = useGateways(rollcall);

const createClient = (namespace: string, url = rollcall.url) =>
  new Rollcall({ url, token: rollcall.admin.token, namespace, env: {} });

/** The card's version and the endpoint's host name the namespace. */
function register(namespace: string, name: string) {
  const url = `https://${namespace}.example.com/`;
  const card = buildCard(name, { url, version: namespace, skills: [name] });
  return createClient('*').register(card, { namespace, probe: 'none', ttl: 3600 });
}

beforeAll(async () => {
  assertSuccess(await rollcall.admin.post('/namespaces', { name: 'prod' }));
  for (const namespace of ['default', 'prod']) await register(namespace, 'twin');
});

test('a view of * keeps an agent when its namesake is removed', async () => {
  await register('default', 'viewed');
  await register('prod', 'viewed');
  const view = createClient('*').view('viewed');
  try {
    expect((await view.agents()).map(getAgentKey).sort()).toEqual(['prod/viewed', 'viewed']);
    await createClient('prod').request('DELETE', '/agents/viewed', { query: { force: 'true' } });
    await waitUntil(async () => expect((await view.agents()).map(getAgentKey)).toEqual(['viewed']));
  } finally {
    view.close();
  }
});

test.each(['*', 'prod', 'default'])(
  "a client of %s fetches each card from its agent's namespace",
  async (namespace) => {
    const client = createClient(namespace);
    const agents = await client.find({ capability: 'twin', namespace: '*' });
    const cards = await Promise.all(agents.map((agent) => client.card(agent)));
    expect(cards.map(({ version }) => version)).toEqual(agents.map((agent) => agent.namespace));
    expect(cards).toHaveLength(2);
  },
);

test('request adds the namespace only to routes about agents', async () => {
  const gateway = await openGateway();
  const client = createClient('prod', gateway.url);
  for (const path of ['/capabilities', '/rules', '/auth/me'] as const)
    await client.request('GET', path);
  expect(gateway.requests.map(({ url }) => url)).toEqual([
    '/capabilities?namespace=prod',
    '/rules',
    '/auth/me',
  ]);
});

describe('findByDns', () => {
  const findTwin = (namespace: string) =>
    findByDns('twin', { namespace, servers: [`127.0.0.1:${rollcall.dnsPort}`] });

  it.each(['default', 'prod'])('resolves only the agents of %s', async (namespace) => {
    expect(await findTwin(namespace)).toMatchObject([
      { id: 'twin', namespace, instances: [{ url: `https://${namespace}.example.com/` }] },
    ]);
  });

  it('rejects *', async () => {
    await expect(findTwin('*')).rejects.toMatchObject({
      code: 'invalid_request',
      field: 'namespace',
    });
  });
});
