import { STATUSES } from '../../../src/domain/agents/agent.js';
import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { DnsClient } from '../../support/dns-client.js';
import { useRollcall } from '../../support/fixtures.js';
import {
  getNamespaceQuery,
  listIdsViaA2a,
  listIdsViaArdExplore,
  listIdsViaArdList,
  listIdsViaArdSearch,
  listIdsViaManifest,
  listIdsViaMcp,
  listIdsViaSearch,
  NamespacedApi,
  sendA2aMessage,
} from '../../support/protocols.js';
import { Watcher } from '../../support/watcher.js';

// Tests every read API with every kind of caller. Add each new API to `READ_APIS`.

const rollcall = useRollcall({
  ROLLCALL_ANONYMOUS_READS: 'public',
  ROLLCALL_DNS_INTERNAL: '127.0.0.1',
  ROLLCALL_DNS_TRANSFER_ALLOW: '127.0.0.0/8',
});
const callers: Record<string, Api> = {};

const AGENTS = {
  open: { visibility: 'public' },
  inner: { visibility: 'internal' },
  closed: { visibility: 'restricted' },
  scoped: { visibility: 'restricted', scopes: ['audit'] },
  gated: { visibility: 'public' },
  suspended: { visibility: 'public' },
  pending: { visibility: 'public' },
};
const IDS = Object.keys(AGENTS);
/** Lists omit these by default, even for callers that may see them. */
const OFFLINE_IDS = ['suspended', 'pending'];

const VISIBLE_IDS_BY_CALLER = {
  anonymous: ['open'],
  unprivileged: ['open', 'inner'],
  auditor: ['open', 'inner', 'scoped', 'gated'],
  owner: IDS,
  admin: IDS,
  // `prod` has agents with the same ids and owner, so one from the wrong namespace is a duplicate.
  'anonymous in prod': ['open'],
  'owner in prod': IDS,
  'admin in prod': IDS,
  "default's owner reading prod": ['open', 'inner'],
};

/** Every such client has the owner `owner`. */
async function createOwnerClient(id: string, access: object) {
  const client = { id, owner: 'owner', scopes: ['agents:read', 'agents:write'], ...access };
  const { secret } = assertSuccess(await rollcall.admin.post('/clients', client));
  return rollcall.anonymous.login(id, secret);
}

beforeAll(async () => {
  const { admin, anonymous } = rollcall;
  const prod = { name: 'prod', anonymousReads: 'public', dnsNetworks: ['127.0.0.2'] };
  assertSuccess(await admin.post('/namespaces', prod));
  const reader = await createOwnerClient('reader', { readNamespaces: ['prod'] });
  Object.assign(callers, {
    'anonymous in prod': new NamespacedApi(anonymous, 'prod'),
    'owner in prod': await createOwnerClient('prod', { namespace: 'prod' }),
    'admin in prod': new NamespacedApi(admin, 'prod'),
    "default's owner reading prod": new NamespacedApi(reader, 'prod'),
    admin,
    anonymous,
    owner: await rollcall.createClient('owner'),
    unprivileged: await rollcall.createClient('unprivileged'),
    auditor: await rollcall.createClient('auditor', ['agents:read', 'audit']),
  });
  await admin.post('/rules', {
    name: 'gate',
    type: 'require-scope',
    capability: 'only-gated',
    scope: 'audit',
  });
  await admin.post('/rules', {
    name: 'hold',
    type: 'require-approval',
    capabilities: ['only-pending'],
  });
  for (const [id, options] of Object.entries(AGENTS)) {
    for (const owner of [callers.owner, callers['owner in prod']])
      await owner?.register({
        card: buildCard(id, {
          url: `https://${id}.example.com/`,
          skills: ['bookkeeping', `only-${id}`],
        }),
        ...options,
      });
  }
  await admin.patch('/agents/suspended', { suspended: true });
  await admin.patch('/agents/suspended?namespace=prod', { suspended: true });
});

async function filterIds(isVisible: (id: string) => Promise<boolean>) {
  const results = await Promise.all(IDS.map(isVisible));
  return IDS.filter((_, index) => results[index]);
}
const createRouteLister = (suffix: string) => (api: Api) =>
  filterIds(async (id) => {
    const { status } = await api.get(`/agents/${id}${suffix}`);
    expect([200, 404]).toContain(status);
    return status === 200;
  });
const findMentionedIds = (text: string) => IDS.filter((id) => text.includes(`only-${id}`));

async function listIdsViaPagination(api: Api) {
  const ids: string[] = [];
  for (let cursor = ''; ;) {
    const { agents, total, next } = assertSuccess(await api.get(`/agents?limit=1${cursor}`));
    ids.push(agents[0].id);
    if (!next)
      return total === ids.length ? ids : ['total differs from the number of listed agents'];
    cursor = `&cursor=${next}`;
  }
}

async function listIdsViaWatch(api: Api) {
  const watcher = await new Watcher().connect(api, getNamespaceQuery(api));
  watcher.close();
  return [...watcher.view.keys()];
}

/** The name, a function that lists agent ids, and whether the API includes offline agents. */
const READ_APIS: [string, (api: Api) => Promise<string[]>, boolean][] = [
  ['a list', (api) => api.listAgentIds('capability=bookkeeping'), false],
  [
    'a list of every status',
    (api) => api.listAgentIds(`status=${STATUSES.join()}&include=card`),
    true,
  ],
  ['pages and totals', listIdsViaPagination, false],
  ['the detail', createRouteLister(''), true],
  ['the card', createRouteLister('/card'), true],
  ['revisions', createRouteLister('/revisions'), true],
  ['health', createRouteLister('/health'), true],
  ['capabilities', async (api) => findMentionedIds((await api.get('/capabilities')).text), true],
  [
    'the Prometheus feed',
    async (api) =>
      (await api.get('/feeds/prometheus')).body.map(({ labels }) => labels.rollcall_agent),
    false,
  ],
  [
    'the Traefik feed',
    async (api) =>
      Object.keys((await api.get('/feeds/traefik')).body.http.routers).map((name) =>
        name.replace(/.*_/, ''),
      ),
    false,
  ],
  ['a watch', listIdsViaWatch, false],
  ['search', (api) => listIdsViaSearch(api, 'bookkeeping'), false],
  ['ARD search', (api) => listIdsViaArdSearch(api, 'bookkeeping'), false],
  ['ARD list', listIdsViaArdList, false],
  ['ARD explore', listIdsViaArdExplore, false],
  ['MCP', (api) => listIdsViaMcp(api, 'bookkeeping'), false],
  ['A2A', (api) => listIdsViaA2a(api, 'bookkeeping'), false],
];

describe.each(Object.entries(VISIBLE_IDS_BY_CALLER))('%s', (name, visible) => {
  test.each(READ_APIS)(
    'sees exactly the permitted agents in %s',
    async (_, listIds, showsOffline) => {
      const expected = visible.filter((id) => showsOffline || !OFFLINE_IDS.includes(id));
      expect((await listIds(callers[name] as Api)).toSorted()).toEqual(expected.toSorted());
    },
  );

  test('receives no suggestion from a hidden agent', async () => {
    const responses = await Promise.all(
      IDS.map((id) => (callers[name] as Api).get(`/agents?capability=only-${id}x`)),
    );
    const suggested = findMentionedIds(responses.map((response) => response.text).join());
    expect(suggested).toContain('open');
    expect(visible).toEqual(expect.arrayContaining(suggested));
  });

  test('finds only public agents in the manifests', async () => {
    for (const file of ['ard.json', 'ai-catalog.json'])
      expect(await listIdsViaManifest(callers[name] as Api, file)).toEqual(['open']);
  });
});

test.each([
  ['127.0.0.1', '', VISIBLE_IDS_BY_CALLER.unprivileged],
  ['127.0.0.2', '', VISIBLE_IDS_BY_CALLER.anonymous],
  ['127.0.0.1', '.prod._ns', VISIBLE_IDS_BY_CALLER.anonymous],
  ['127.0.0.2', '.prod._ns', VISIBLE_IDS_BY_CALLER.unprivileged],
])(
  'DNS client %s sees exactly the permitted agents below "%s", in queries and in a zone transfer',
  async (source, suffix, visible) => {
    const dns = new DnsClient(rollcall.dnsPort, source);
    const hasName = async (name: string) =>
      (await dns.queryUdp(name + suffix, 'TXT')).code !== 'NXDOMAIN';
    const targets = (await dns.querySrv(`bookkeeping${suffix}`)).join();
    const transfer = JSON.stringify(
      (await dns.queryTcpStream('', 'AXFR'))
        .flatMap(({ answers }) => answers)
        .filter(({ name }) => name.includes('.prod._ns') === (suffix !== '')),
    );

    expect(IDS.filter((id) => targets.includes(`${id}.example.com`))).toEqual(visible);
    expect(await filterIds(hasName)).toEqual(visible);
    expect(await filterIds((id) => hasName(`_tcp.only-${id}`))).toEqual(visible);
    expect(findMentionedIds(transfer)).toEqual(visible);
  },
);

/** The responses that have counts, scores, suggestions, corrections, facets or errors. */
async function readAggregates(api: Api) {
  const facets = ['capabilities', 'metadata.namespace'].map((field) => ({ field }));
  const responses = await Promise.all([
    ...[
      '/agents?q=bookkeeping+ledger',
      '/agents?q=bookkeping',
      '/agents?capability=ledgers',
      '/agents/newcomer',
      '/capabilities',
      '/ard/agents',
      '/.well-known/ard.json',
    ].map((path) => api.get(path)),
    api.post('/ard/search', { query: { text: 'bookkeeping ledger' } }),
    api.post('/ard/explore', { resultType: { facets } }),
  ]);
  const { result } = assertSuccess(await sendA2aMessage(api, [{ text: 'bookkeeping ledger' }]));
  expect(responses.filter(({ status }) => status !== 200)).toMatchObject([{ status: 404 }]);
  // `seq` is the position in the change log, which all namespaces share.
  const bodies = [...responses.map(({ body }) => body), result.message.parts[1].data];
  return bodies.map(({ seq: _seq, ...body }) => body);
}

test("another namespace's agents change no count, score, suggestion, facet or error", async () => {
  const readAll = async () => {
    const aggregates: unknown[] = [];
    for (const api of Object.values(callers)) aggregates.push(await readAggregates(api));
    return aggregates;
  };
  const before = await readAll();
  assertSuccess(await rollcall.admin.post('/namespaces', { name: 'dev' }));
  const dev = await createOwnerClient('dev', { namespace: 'dev' });
  for (const id of ['open', 'newcomer']) {
    const card = buildCard(id, { skills: ['bookkeeping', 'bookkeping', 'ledger'] });
    await dev.register({ card, visibility: 'public' });
  }
  expect(await readAll()).toEqual(before);
});
