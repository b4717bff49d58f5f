import { assertSuccess } from '../../support/api.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { createTestKey } from '../../support/signing.js';
import { waitUntil } from '../../support/wait.js';

const rollcall = useRollcall();
const startMock = useMocks();

const post = async (path: string, body: object) =>
  assertSuccess(await rollcall.admin.post(path, body));
const register = (namespace: string, id: string, options = {}) =>
  rollcall.admin.post(`/agents?namespace=${namespace}`, {
    id,
    card: buildCard(id),
    probe: 'none',
    ...options,
  });
const getAgent = (namespace: string, id: string) =>
  rollcall.admin.getAgent(`${id}?namespace=${namespace}`);

beforeAll(async () => {
  for (const name of ['dev', 'prod']) await post('/namespaces', { name });
});

test.each([
  ['POST', '/rules', { name: 'a', type: 'require-verified' }],
  ['POST', '/signers', { name: 'a', domains: ['example.com'], jwks: { keys: [] } }],
  ['POST', '/webhooks', { name: 'a', url: 'http://127.0.0.1/' }],
  ['POST', '/sources', { name: 'a', type: 'ard', url: 'http://127.0.0.1/' }],
  ['PUT', '/credentials/a', { origin: 'https://example.com', headers: { key: 'a' } }],
])('%s %s rejects an unknown namespace', async (method, path, body) => {
  const response = await rollcall.admin.request(method, path, { ...body, namespace: 'absent' });
  expect(response.body).toMatchObject({ code: 'invalid_request', field: 'namespace' });
});

describe('rules', () => {
  const withSkill = (id: string) => ({ card: buildCard(id, { skills: [buildSkill(id)] }) });

  test('a rule excludes and rejects agents only in its namespace', async () => {
    for (const namespace of ['dev', 'prod'])
      assertSuccess(await register(namespace, 'pay', withSkill('pay')));
    const rule = { type: 'reserve-capability', capability: 'pay', owners: ['bank'] };
    const { violations } = await post('/rules', { name: 'pay', namespace: 'dev', ...rule });
    expect(violations).toMatchObject([{ agent: 'pay', namespace: 'dev' }]);
    expect((await getAgent('dev', 'pay')).status).toBe('offline');
    expect((await getAgent('prod', 'pay')).status).not.toBe('offline');
    expect((await register('dev', 'pay-2', withSkill('pay'))).body.code).toBe('refused_by_rule');
    expect((await register('prod', 'pay-2', withSkill('pay'))).status).toBe(201);
    const { events } = assertSuccess(await rollcall.admin.get('/audit?kind=rule&namespace=dev'));
    expect(events).toMatchObject([{ subject: 'pay', namespace: 'dev' }]);
  });

  test('a rule without a namespace reports the agents of each', async () => {
    for (const namespace of ['dev', 'prod'])
      assertSuccess(await register(namespace, 'hr', withSkill('hr')));
    const rule = { name: 'hr', type: 'require-scope', capability: 'hr', scope: 'hr' };
    expect(await post('/rules?dryRun=true', rule)).toMatchObject({
      hiddenAgents: ['hr', 'hr'],
      hidden: ['dev', 'prod'].map((namespace) => ({ agent: 'hr', namespace })),
    });
  });
});

test('a signer verifies only in its namespace, until that is cleared', async () => {
  const key = await createTestKey();
  await post('/signers', { name: 'a', namespace: 'dev', domains: ['example.com'], jwks: key.jwks });
  const card = await key.sign(buildCard('signed', { url: 'https://signed.example.com/' }));
  const getTrust = async (namespace: string) => (await getAgent(namespace, 'signed')).trust;
  for (const namespace of ['dev', 'prod'])
    assertSuccess(await register(namespace, 'signed', { card }));
  expect([await getTrust('dev'), await getTrust('prod')]).toEqual(['verified', 'untrusted']);

  const { body } = await rollcall.admin.patch('/signers/a', { namespace: null });
  expect(body).not.toHaveProperty('namespace');
  await waitUntil(async () => expect(await getTrust('prod')).toBe('verified'));
});

test('a webhook receives only its namespace, and filters by bare id', async () => {
  const { url, requests } = await startMock(() => ({}));
  await post('/webhooks', { name: 'dev', namespace: 'dev', url, agents: ['hooked'] });
  for (const namespace of ['prod', 'default', 'dev'])
    assertSuccess(await register(namespace, 'hooked'));
  await waitUntil(() => expect(requests).not.toHaveLength(0));
  await rollcall.admin.delete('/webhooks/dev');
  expect(JSON.parse(requests[0]?.body ?? '').data).toMatchObject({
    subject: 'hooked',
    namespace: 'dev',
  });
});

test("a namespace's credential takes precedence there, and is sent nowhere else", async () => {
  const { url, requests } = await startMock(() => buildCard('keyed'));
  const putCredential = (name: string, namespace?: string) =>
    rollcall.admin.put(`/credentials/${name}`, {
      origin: url,
      owner: 'admin',
      namespace,
      headers: { key: name },
    });
  const getSentKey = async (namespace: string) => {
    const path = `/${namespace}.json`;
    assertSuccess(await register(namespace, 'keyed', { card: undefined, cardUrl: url + path }));
    return requests.findLast((request) => request.path === path)?.headers.key;
  };
  assertSuccess(await putCredential('dev', 'dev'));
  expect(await getSentKey('prod')).toBeUndefined();
  assertSuccess(await putCredential('shared'));
  expect([await getSentKey('dev'), await getSentKey('prod')]).toEqual(['dev', 'shared']);
  expect((await putCredential('duplicate', 'dev')).body.code).toBe('already_exists');
});

describe('sources', () => {
  const listIds = (namespace: string) => rollcall.admin.listAgentIds(`namespace=${namespace}`);

  /** Creates a source that reads `<name>-remote` of this server, and imports into `name`. */
  async function createSource(name: string, quotas = {}) {
    const remoteNamespace = `${name}-remote`;
    await post('/namespaces', { name, quotas });
    await post('/namespaces', { name: remoteNamespace, anonymousReads: 'internal' });
    assertSuccess(await register(remoteNamespace, 'copied', { capabilities: ['declared'] }));
    const source = { type: 'rollcall', url: rollcall.admin.url, probe: 'none', remoteNamespace };
    await post('/sources', { name, namespace: name, ...source });
    return post(`/sources/${name}/sync`, {});
  }

  test('agents are imported into its namespace, with their declared capabilities', async () => {
    await createSource('mirror');
    expect((await getAgent('mirror', 'copied')).capabilities).toContain('declared');
    expect(await listIds('default')).not.toContain('copied');
  });

  test('a change of namespace moves its agents', async () => {
    await createSource('moving');
    assertSuccess(await rollcall.admin.patch('/sources/moving', { namespace: null }));
    expect(await listIds('moving')).toEqual([]);
    expect(await listIds('default')).toContain('copied');
  });

  test('a quota skips an import', async () => {
    const { state } = await createSource('full', { agents: 0 });
    expect(state.skipped).toEqual([
      { name: 'copied', reason: expect.stringContaining('the quota "agents" is 0') },
    ]);
  });

  test('a sync fails once its namespace is deleted', async () => {
    await createSource('deleted', { agents: 0 });
    assertSuccess(await rollcall.admin.delete('/namespaces/deleted'));
    const { state } = await post('/sources/deleted/sync', {});
    expect(state.error).toContain('There is no namespace "deleted"');
  });
});
