import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useRollcall } from '../../support/fixtures.js';
import { waitUntil } from '../../support/wait.js';
import { Watcher } from '../../support/watcher.js';

const rollcall = useRollcall({ ROLLCALL_RATE_LIMIT: '0' });

async function createNamespace(name: string, options = {}) {
  assertSuccess(await rollcall.admin.post('/namespaces', { name, ...options }));
}

async function createTeam(owner: string, namespace: string, scope = '') {
  const scopes = ['agents:read', 'agents:write', 'billing:call'];
  const id = `${owner}-${namespace}-${scope.replace(':', '-')}client`;
  const client = assertSuccess(
    await rollcall.admin.post('/clients', { id, owner, namespace, scopes }),
  );
  return rollcall.anonymous.login(id, client.secret, scope);
}

function register(api: Api, id: string, host = id, query = '') {
  const card = buildCard(id, { url: `https://${host}.example.com/` });
  return api.post(`/agents${query}`, { id, card, probe: 'none', ttl: 3600 });
}

async function listEvents(api: Api, query = ''): Promise<string[]> {
  const summaries: string[] = [];
  for (let cursor = ''; ;) {
    const { events, next } = assertSuccess(await api.get(`/audit?limit=2&${query}${cursor}`));
    for (const { action, namespace, subject } of events)
      summaries.unshift(`${action} ${namespace}/${subject}`);
    if (!next) return summaries;
    cursor = `&cursor=${next}`;
  }
}

describe('the audit trail', () => {
  let retail: Api;
  let bank: Api;

  beforeAll(async () => {
    await createNamespace('audit');
    retail = await createTeam('retail', 'audit');
    bank = await createTeam('bank', 'audit');
    assertSuccess(await register(await createTeam('retail', 'default'), 'reused'));
    for (const [api, host] of [
      [retail, 'retail-host'],
      [bank, 'bank-host'],
    ] as const) {
      assertSuccess(await register(api, 'reused', host));
      assertSuccess(await register(api, 'reused', `${host}-2`));
      if (api === retail) assertSuccess(await api.delete('/agents/reused?force=true'));
    }
    assertSuccess(await register(retail, 'moved'));
    assertSuccess(await register(retail, 'moved', 'moved-2'));
    assertSuccess(await rollcall.admin.patch('/agents/moved?namespace=audit', { owner: 'bank' }));
    assertSuccess(await register(bank, 'moved', 'bank-host-3'));
  });

  test('an owner reads the changes from the periods in which it had each id', async () => {
    expect(await listEvents(retail)).toEqual([
      'agent.registered audit/reused',
      'agent.registered audit/reused',
      'agent.deleted audit/reused',
      'agent.registered audit/moved',
      'agent.registered audit/moved',
      'agent.updated audit/moved',
    ]);
    expect(await listEvents(bank, 'subject=moved')).toEqual([
      'agent.updated audit/moved',
      'agent.registered audit/moved',
    ]);
    expect((await retail.get('/audit')).text).not.toContain('bank-host');
    expect((await bank.get('/audit')).text).not.toContain('retail-host');
  });

  test("a handover shows only the id and owner of the other owner's record", async () => {
    const { events } = assertSuccess(await retail.get('/audit?action=agent.updated'));
    expect(events[0].changes[0].after).toEqual({ id: 'moved', owner: 'bank' });
  });

  test.each(['kind=client', 'subject=audit', 'subject=absent'])(
    'an owner reads nothing with %s',
    async (query) => {
      expect((await retail.get(`/audit?${query}`)).body).toEqual({ events: [], next: null });
    },
  );

  test.each([
    ['agents:read', 200],
    ['agents:write', 200],
    ['billing:call', 403],
  ])('a token for %s gets %i', async (scope, status) => {
    expect((await (await createTeam('retail', 'audit', scope)).get('/audit')).status).toBe(status);
  });

  test('an owner cannot name another namespace', async () => {
    expect((await retail.get('/audit?namespace=default')).body.code).toBe('namespace_forbidden');
  });

  test('an admin reads all namespaces, or the one that it names', async () => {
    expect(await listEvents(rollcall.admin, 'subject=reused')).toHaveLength(6);
    expect(await listEvents(rollcall.admin, 'subject=reused&namespace=default')).toEqual([
      'agent.registered default/reused',
    ]);
    expect(await listEvents(rollcall.admin, 'namespace=audit')).toEqual(
      expect.arrayContaining(['namespace.created audit/audit', 'agent.deleted audit/reused']),
    );
  });
});

describe("deleting an owner's agents", () => {
  let leaver: Api;
  const path = '/agents?owner=leaver&namespace=bulk';

  beforeAll(async () => {
    await createNamespace('bulk');
    leaver = await createTeam('leaver', 'bulk');
    const ids = Array.from({ length: 130 }, (_, index) => `agent-${index}`);
    await Promise.all(ids.map(async (id) => assertSuccess(await register(leaver, id))));
    assertSuccess(await register(await createTeam('leaver', 'default'), 'other-namespace'));
    assertSuccess(await register(await createTeam('stayer', 'bulk'), 'other-owner'));
  });

  test.each([
    ['without owner', '/agents?namespace=bulk&force=true', () => rollcall.admin, 400],
    ['with an empty owner', '/agents?owner=&namespace=bulk&force=true', () => rollcall.admin, 400],
    ['without force', path, () => rollcall.admin, 409],
    ['by the owner', `${path}&force=true`, () => leaver, 403],
    ['with dryRun', `${path}&force=true&dryRun=true`, () => rollcall.admin, 200],
  ])('a request %s deletes nothing', async (_, url, getApi, status) => {
    expect((await getApi().delete(url)).status).toBe(status);
    expect(await leaver.listAgentIds('limit=200')).toHaveLength(131);
  });

  test("it deletes and lists the owner's agents in the selected namespaces", async () => {
    expect((await rollcall.admin.delete(`${path}&force=true`)).body.agents).toHaveLength(130);
    expect(await leaver.listAgentIds()).toEqual(['other-owner']);
    const { body } = await rollcall.admin.delete('/agents?owner=leaver&namespace=*&force=true');
    expect(body).toEqual({
      dryRun: false,
      agents: [{ id: 'other-namespace', namespace: 'default' }],
    });
  });
});

describe('quotas', () => {
  test('concurrent registrations cannot exceed the agents quota of one owner', async () => {
    await createNamespace('agents', { quotas: { agents: 2 } });
    const retail = await createTeam('retail', 'agents');
    const responses = await Promise.all(['a', 'b', 'c', 'd'].map((id) => register(retail, id)));
    const rejected = responses.filter(({ status }) => status === 409);
    expect(rejected).toHaveLength(2);
    expect(rejected[0]?.body.detail).toContain(
      'owner "retail" has 2 agents in namespace "agents" and needs 1 more, but the quota "agents" is 2.',
    );
    assertSuccess(await register(await createTeam('bank', 'agents'), 'e'));
    const handover = await rollcall.admin.patch('/agents/e?namespace=agents', { owner: 'retail' });
    expect(handover.body.code).toBe('limit_reached');
  });

  test('an owner above a lowered quota keeps its instances, and cannot add one', async () => {
    await createNamespace('instances');
    const retail = await createTeam('retail', 'instances');
    assertSuccess(await register(retail, 'a', 'one'));
    const { lease, instanceId } = assertSuccess(await register(retail, 'a', 'two'));
    assertSuccess(
      await rollcall.admin.patch('/namespaces/instances', { quotas: { agents: 0, instances: 1 } }),
    );
    assertSuccess(await retail.put(`/leases/${lease.id}`));
    assertSuccess(await register(retail, 'a', 'two'));
    assertSuccess(await retail.patch(`/agents/a/instances/${instanceId}`, { draining: true }));
    const { body } = await register(rollcall.admin, 'a', 'three', '?namespace=instances');
    expect(body.detail).toContain('the quota "instances" is 1');
    expect((await retail.getAgent('a')).instances).toHaveLength(2);
  });

  test("the watchers quota counts only the owner's watchers in that namespace", async () => {
    await createNamespace('watchers', { quotas: { watchers: 1 } });
    const viewer = await createTeam('viewer', 'watchers');
    const watchers = [
      await new Watcher().connect(await createTeam('viewer', 'default')),
      await new Watcher().connect(viewer),
    ];
    const { status, body } = await viewer.get('/events');
    for (const watcher of watchers) watcher.close();
    expect([status, body.detail]).toEqual([429, expect.stringContaining('"watchers" is 1')]);
  });
});

test('retention deletes an offline agent once, and keeps a suspended or live one', async () => {
  await createNamespace('retention', { offlineRetentionSeconds: 1 });
  const retail = await createTeam('retail', 'retention');
  assertSuccess(await register(retail, 'live'));
  for (const id of ['suspended', 'offline']) {
    const { lease } = assertSuccess(await register(retail, id));
    if (id === 'suspended')
      await rollcall.admin.patch(`/agents/${id}?namespace=retention`, { suspended: true });
    assertSuccess(await retail.delete(`/leases/${lease.id}`));
  }
  await waitUntil(async () => expect((await retail.get('/agents/offline')).status).toBe(404));
  expect(await listEvents(retail, 'action=agent.deleted')).toEqual([
    'agent.deleted retention/offline',
  ]);
});

describe('the share of ROLLCALL_MAX_AGENTS', () => {
  const small = useRollcall({ ROLLCALL_MAX_AGENTS: '2' });

  test('is separate for the same owner in each namespace', async () => {
    const statuses: number[] = [];
    for (const namespace of ['dev', 'prod']) {
      assertSuccess(await small.admin.post('/namespaces', { name: namespace }));
      const client = { id: namespace, owner: 'retail', namespace, scopes: ['agents:write'] };
      const { secret } = assertSuccess(await small.admin.post('/clients', client));
      const retail = await small.anonymous.login(namespace, secret);
      for (const id of ['a', 'b']) statuses.push((await register(retail, id)).status);
    }
    expect(statuses).toEqual([201, 409, 201, 409]);
  });
});
