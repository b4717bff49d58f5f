import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useRollcall } from '../../support/fixtures.js';
import { waitUntil } from '../../support/wait.js';
import { Watcher } from '../../support/watcher.js';

const rollcall = useRollcall();
let dev: Api;
let prod: Api;
/** Writes to `dev`, and may also read `prod` and `default`. */
let observer: Api;

async function createClient(id: string, access: object) {
  const client = { id, owner: 'retail', scopes: ['agents:read', 'agents:write'], ...access };
  const { secret } = assertSuccess(await rollcall.admin.post('/clients', client));
  return rollcall.anonymous.login(id, secret);
}

const register = (api: Api, id: string, host: string, options = {}) =>
  api.register({ id, card: buildCard(id, { url: `https://${host}.example.com/` }), ...options });

beforeAll(async () => {
  for (const name of ['dev', 'prod'])
    assertSuccess(await rollcall.admin.post('/namespaces', { name }));
  dev = await createClient('dev', { namespace: 'dev' });
  prod = await createClient('prod', { namespace: 'prod' });
  observer = await createClient('observer', {
    namespace: 'dev',
    readNamespaces: ['prod', 'default'],
  });
  await register(dev, 'billing', 'dev');
  await register(prod, 'billing', 'prod');
  await register(prod, 'payroll', 'prod', { visibility: 'restricted' });
  await register(rollcall.admin, 'billing', 'default');
});

describe('agents', () => {
  test("an id is unique only within the credential's namespace", async () => {
    const agents = await Promise.all(
      [dev, prod, rollcall.admin].map((api) => api.getAgent('billing')),
    );
    expect(agents.map(({ id, namespace, url }) => [id, namespace, url])).toEqual(
      ['dev', 'prod', 'default'].map((name) => ['billing', name, `https://${name}.example.com/`]),
    );
  });

  test('* lists the namespaces that the caller may read, page by page', async () => {
    const listNamespaces = async (api: Api, cursor = '') => {
      const { agents, next } = assertSuccess(await api.get(`/agents?namespace=*&limit=1${cursor}`));
      const name = `${agents[0].namespace}/${agents[0].id}`;
      return next ? [name, ...(await listNamespaces(api, `&cursor=${next}`))] : [name];
    };
    expect(await listNamespaces(dev)).toEqual(['dev/billing']);
    expect(await listNamespaces(observer)).toEqual([
      'default/billing',
      'dev/billing',
      'prod/billing',
    ]);
    expect(await listNamespaces(rollcall.admin)).toHaveLength(4);
  });

  test('the same owner has no privileges in a namespace that it only reads', async () => {
    expect((await observer.get('/agents/payroll?namespace=prod')).status).toBe(404);
    expect((await prod.get('/agents/payroll')).status).toBe(200);
  });

  test.each([
    ['GET', '/agents?namespace=prod', () => dev],
    ['GET', '/agents?namespace=absent', () => dev],
    ['GET', '/agents/billing?namespace=default', () => dev],
    ['POST', '/agents?namespace=prod', () => observer],
    ['DELETE', '/agents/billing?namespace=prod&force=true', () => observer],
  ])('%s %s is forbidden', async (method, path, getApi) => {
    const { status, body } = await getApi().request(method, path);
    expect([status, body.code]).toEqual([403, 'namespace_forbidden']);
  });

  test.each(['*', 'Prod', 'dev&namespace=prod', ''])(
    'one agent cannot be read with namespace=%s',
    async (value) => {
      const { status, body } = await observer.get(`/agents/billing?namespace=${value}`);
      expect([status, body.field]).toEqual([400, 'namespace']);
    },
  );

  test('an id cannot name another namespace', async () => {
    expect((await rollcall.admin.delete('/agents/prod%2Fbilling?force=true')).status).toBe(404);
  });

  test('each cardUrl works for a reader of several namespaces', async () => {
    const { agents } = assertSuccess(await observer.get('/agents?namespace=*'));
    expect(agents).toHaveLength(3);
    for (const { cardUrl, url } of agents) {
      const { pathname, search } = new URL(cardUrl);
      expect(assertSuccess(await observer.get(pathname + search)).supportedInterfaces[0].url).toBe(
        url,
      );
    }
  });

  test('a lease does not exist for another namespace, and an admin may release it', async () => {
    const { lease } = await register(prod, 'leased', 'prod');
    expect((await dev.put(`/leases/${lease.id}`)).body.code).toBe('lease_not_found');
    expect((await prod.put(`/leases/${lease.id}`)).status).toBe(200);
    expect((await rollcall.admin.delete(`/leases/${lease.id}`)).status).toBe(204);
  });

  test('a rejected registration is listed only in its namespace', async () => {
    expect((await prod.post('/agents', { id: 'invalid', card: {} })).status).toBe(422);
    expect((await prod.get('/refusals')).body.refusals).toMatchObject([
      { agent: 'invalid', namespace: 'prod' },
    ]);
    expect((await observer.get('/refusals?namespace=*')).body.refusals).toEqual([]);
  });

  test('a watcher is told of changes in its own namespace only', async () => {
    const watcher = await new Watcher().connect(dev);
    await register(prod, 'in-prod', 'prod');
    await register(dev, 'in-dev', 'dev');
    await waitUntil(() => expect([...watcher.view.keys()]).toEqual(['billing', 'in-dev']));
    watcher.close();
  });
});

describe('anonymous reads', () => {
  beforeAll(async () => {
    for (const anonymousReads of ['public', 'internal']) {
      const name = `open-${anonymousReads}`;
      assertSuccess(await rollcall.admin.post('/namespaces', { name, anonymousReads }));
      const api = await createClient(name, { namespace: name });
      for (const visibility of ['public', 'internal'])
        await register(api, visibility, 'open', { visibility });
    }
  });

  test("follow each namespace's own option", async () => {
    const { agents } = assertSuccess(await rollcall.anonymous.get('/agents?namespace=*'));
    expect(agents.map(({ namespace, id }) => `${namespace}/${id}`)).toEqual([
      'open-internal/internal',
      'open-internal/public',
      'open-public/public',
    ]);
  });

  test('get the same error for a closed namespace and for an absent one', async () => {
    const [closed, absent] = await Promise.all(
      ['prod', 'absent'].map((name) => rollcall.anonymous.get(`/agents?namespace=${name}`)),
    );
    expect(closed.status).toBe(401);
    expect(absent.body.detail).toBe(closed.body.detail);
  });

  test('end when the option is cleared', async () => {
    assertSuccess(await rollcall.admin.patch('/namespaces/open-public', { anonymousReads: null }));
    expect((await rollcall.anonymous.get('/agents?namespace=open-public')).status).toBe(401);
  });
});

describe('the admin routes', () => {
  test('list default first, with the number of agents', async () => {
    const { namespaces } = assertSuccess(await rollcall.admin.get('/namespaces'));
    expect(namespaces[0]).toEqual({ name: 'default', anonymousReads: 'none', agents: 1 });
  });

  test.each([
    ['POST', '/namespaces', { name: 'default' }, 'already_exists'],
    ['POST', '/namespaces', { name: 'a.b' }, 'invalid_request'],
    ['POST', '/namespaces', { name: 'a', dnsNetworks: ['10.0.0/8'] }, 'invalid_request'],
    ['PATCH', '/namespaces/absent', {}, 'not_found'],
    ['DELETE', '/namespaces/default', undefined, 'invalid_request'],
    ['DELETE', '/namespaces/prod', undefined, 'namespace_not_empty'],
    ['POST', '/clients', { id: 'a', scopes: [], namespace: 'absent' }, 'invalid_request'],
    ['PATCH', '/clients/dev', { readNamespaces: ['absent'] }, 'invalid_request'],
    ['GET', '/agents?namespace=absent', undefined, 'not_found'],
  ])('reject %s %s %j', async (method, path, body, code) => {
    expect((await rollcall.admin.request(method, path, body)).body.code).toBe(code);
  });

  test("a deleted namespace's client cannot register", async () => {
    assertSuccess(await rollcall.admin.post('/namespaces', { name: 'preview' }));
    const client = await createClient('preview', { namespace: 'preview' });
    expect((await rollcall.admin.delete('/namespaces/preview')).status).toBe(204);
    await expect(register(client, 'late', 'preview')).rejects.toThrow('There is no namespace');
  });

  test("a deleted namespace's audit trail remains readable", async () => {
    assertSuccess(await rollcall.admin.post('/namespaces', { name: 'temporary' }));
    assertSuccess(await rollcall.admin.delete('/namespaces/temporary'));
    const { events } = assertSuccess(await rollcall.admin.get('/audit?namespace=temporary'));
    expect(events.map(({ action }) => action)).toEqual(['namespace.deleted', 'namespace.created']);
  });
});
