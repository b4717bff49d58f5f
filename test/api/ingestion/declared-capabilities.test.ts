import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import { DnsClient } from '../../support/dns-client.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { createTestKey, type TestKey } from '../../support/signing.js';
import { waitUntil } from '../../support/wait.js';
import { Watcher } from '../../support/watcher.js';

const rollcall = useRollcall();
const mock = useMocks();
let team: Api, reader: Api;

beforeAll(async () => {
  team = await rollcall.createClient('team');
  reader = await rollcall.createClient('reader', ['agents:read']);
});
afterEach(() => rollcall.admin.delete('/rules/the-rule'));

const addRule = async (rule: object) =>
  assertSuccess(await rollcall.admin.post('/rules', { name: 'the-rule', ...rule }));
const findByCapability = (name: string) =>
  reader.listAgentIds(`capability=${encodeURIComponent(name)}`);
const querySrv = (capability: string) => new DnsClient(rollcall.dnsPort).querySrv(capability);
const postRegistration = (body: object, path = '/agents') =>
  team.post(path, { probe: 'none', ...body });
const listApprovals = async (agentId: string) =>
  assertSuccess(await rollcall.admin.get('/approvals')).approvals.filter(
    ({ agent }) => agent === agentId,
  );

/** Registers an agent by URL. `publishCard` replaces the served card, and refreshes the agent. */
async function registerByUrl(name: string, capabilities: string[]) {
  let card = buildCard(name);
  const { url } = await mock(() => card);
  await team.register({ cardUrl: url, capabilities });
  const publishCard = async (members: Record<string, unknown>) => {
    card = buildCard(name, members);
    return assertSuccess(await team.post(`/agents/${name}/refresh`)).instances[0];
  };
  return { publishCard };
}

describe('a declared capability', () => {
  beforeAll(() =>
    team.register({
      card: buildCard('generated', { skills: ['model'] }),
      capabilities: ['Tax Returns', 'tax_returns', 'model', '翻訳'],
    }),
  );

  test("is normalised, and listed after the card's own", async () => {
    expect((await reader.getAgent('generated')).capabilities).toEqual([
      'model',
      'tax-returns',
      expect.stringMatching(/^x-[\da-f]{12}$/),
    ]);
  });

  test.each(['capability=TAX.returns', 'capability=翻訳', 'q=tax+return', 'q=翻訳'])(
    'is found by %s',
    async (query) => expect(await reader.listAgentIds(query)).toEqual(['generated']),
  );

  test.each(['skill', 'tag'])('is not a %s of the card', async (filter) => {
    expect(await reader.listAgentIds(`${filter}=tax-returns`)).toEqual([]);
  });

  test('is counted by GET /capabilities', async () => {
    expect((await reader.get('/capabilities')).body.capabilities).toContainEqual(
      expect.objectContaining({ name: 'tax-returns', agents: 1 }),
    );
  });

  test('has a DNS name', async () => expect(await querySrv('tax-returns')).toHaveLength(1));

  test('is found by ARD', async () => {
    const query = { text: 'tax', filter: { capabilities: ['tax-returns'] } };
    expect(assertSuccess(await reader.post('/ard/search', { query })).results).toMatchObject([
      { capabilities: expect.arrayContaining(['tax-returns']) },
    ]);
  });

  test('survives a restart', async () => {
    await rollcall.restart();
    expect(await findByCapability('tax-returns')).toEqual(['generated']);
  });

  test('is reported to watchers when it is added and removed', async () => {
    const watcher = await new Watcher().connect(reader, 'capability=watched');
    await team.register({ card: buildCard('observed'), capabilities: ['watched'] });
    await team.register({ card: buildCard('observed'), capabilities: [] });
    await waitUntil(() =>
      expect(watcher.summary).toEqual(['snapshot 0', 'put observed', 'remove observed']),
    );
    watcher.close();
  });

  test('belongs to the instance that declares it', async () => {
    const card = buildCard('mixed');
    await team.register({ card, endpoint: 'https://a.example/', capabilities: ['alpaca'] });
    await team.register({ card, endpoint: 'https://b.example/', capabilities: ['badger'] });
    for (const query of ['capability=badger', 'q=badger']) {
      expect((await reader.get(`/agents?${query}`)).body.agents).toMatchObject([
        { capabilities: ['badger'], instances: [{ url: 'https://b.example/' }] },
      ]);
    }
    expect(await querySrv('badger')).toEqual([expect.stringContaining('b.example')]);
  });

  test('is retained by a registration that omits the option', async () => {
    await postRegistration({ card: buildCard('steady'), capabilities: ['retained'] });
    expect((await postRegistration({ card: buildCard('steady') })).body).toMatchObject({
      outcome: 'unchanged',
      agent: { capabilities: ['retained'] },
    });
  });

  test('leaves text search when it is replaced', async () => {
    await postRegistration({ card: buildCard('changing'), capabilities: ['walrus'] });
    expect(await reader.listAgentIds('q=walrus')).toEqual(['changing']);
    await postRegistration({ card: buildCard('changing'), capabilities: ['otter'] });
    expect(await reader.listAgentIds('q=walrus')).toEqual([]);
  });

  test('survives a card refresh', async () => {
    const { publishCard } = await registerByUrl('refreshed', ['durable']);
    await publishCard({ skills: ['added'] });
    expect((await reader.getAgent('refreshed')).capabilities).toEqual(['added', 'durable']);
  });

  test('remains on an offline agent', async () => {
    const { lease } = await team.register({ card: buildCard('stopped'), capabilities: ['absent'] });
    await team.delete(`/leases/${lease.id}`);
    expect(await reader.listAgentIds('capability=absent&status=offline')).toEqual(['stopped']);
  });

  test('is shown by a preview', async () => {
    const body = { card: buildCard('previewed'), capabilities: ['Dry Run'] };
    expect((await postRegistration(body, '/agents/preview')).body.capabilities).toEqual([
      'dry-run',
    ]);
  });

  test.each([
    ['a string', 'billing'],
    ['a blank name', [' ']],
    ['a name of 257 characters', ['a'.repeat(257)]],
    ['1,001 names', Array.from({ length: 1001 }, (_, index) => `name-${index}`)],
  ])('is rejected as %s', async (_, capabilities) => {
    expect((await postRegistration({ card: buildCard('bad'), capabilities })).body).toMatchObject({
      code: 'invalid_request',
      field: expect.stringContaining('capabilities'),
    });
  });

  test("counts towards the limit on a card's capabilities", async () => {
    const tags = Array.from({ length: 9998 }, (_, index) => `t${index}`);
    const card = buildCard('full', { skills: [buildSkill('only', { tags })] });
    expect((await postRegistration({ card, capabilities: ['a', 'b'] })).body).toMatchObject({
      code: 'too_large',
      field: 'capabilities',
    });
  });
});

describe('admission rules', () => {
  const reserveCapability = (capability: string) =>
    addRule({ type: 'reserve-capability', capability, owners: ['bank'] });

  test('reject a reserved name at registration', async () => {
    await reserveCapability('payments');
    const body = { card: buildCard('squatter'), capabilities: ['PAYMENTS'] };
    expect((await postRegistration(body)).body.code).toBe('refused_by_rule');
  });

  test('exclude an instance whose name is reserved later', async () => {
    await team.register({ card: buildCard('early'), capabilities: ['loans'] });
    await reserveCapability('loans');
    expect(await findByCapability('loans')).toEqual([]);
  });

  test('reject a refresh while the name is reserved', async () => {
    const { publishCard } = await registerByUrl('blocked', ['bonds']);
    await reserveCapability('bonds');
    expect(await publishCard({ version: '2.0.0' })).toMatchObject({ result: 'failed' });
  });

  test('require a scope for it', async () => {
    await addRule({ type: 'require-scope', capability: 'payroll', scope: 'hr' });
    await team.register({ card: buildCard('salaries'), capabilities: ['payroll'] });
    expect((await reader.get('/agents/salaries')).status).toBe(404);
  });
});

describe('approval', () => {
  beforeEach(() => addRule({ type: 'require-approval', capabilities: ['deploy', 'erase'] }));
  const approve = async (id: string, digest?: string) =>
    assertSuccess(await rollcall.admin.post(`/agents/${id}/approve`, { digest }));

  test('covers a new card and its declared names in one decision', async () => {
    await team.register({ card: buildCard('new'), capabilities: ['deploy'] });
    expect(await findByCapability('deploy')).not.toContain('new');
    expect(await listApprovals('new')).toMatchObject([{ capabilities: ['deploy'] }]);
    expect((await approve('new')).capabilities).toEqual(['deploy']);
  });

  test('is required for a name that is added to an approved card', async () => {
    const card = buildCard('known', { skills: ['chat'] });
    await team.register({ card });
    expect(await team.register({ card, capabilities: ['deploy'] })).toMatchObject({
      agent: { status: 'healthy', capabilities: ['chat'] },
      warnings: [{ code: 'pending_approval', path: 'capabilities' }],
    });
    expect(await reader.listAgentIds('q=deploy')).not.toContain('known');
    expect((await approve('known')).capabilities).toEqual(['chat', 'deploy']);
  });

  test('does not cover a name that was added after the review', async () => {
    await team.register({ card: buildCard('swapped'), capabilities: ['deploy'] });
    const [{ digest }] = await listApprovals('swapped');
    await team.register({ card: buildCard('swapped'), capabilities: ['deploy', 'erase'] });
    expect((await approve('swapped', digest)).capabilities).toEqual(['deploy']);
    expect(await listApprovals('swapped')).toMatchObject([{ capabilities: ['erase'] }]);
  });

  test('is not required again after the agent restarts', async () => {
    const body = { card: buildCard('restarted'), capabilities: ['deploy'] };
    const { lease } = await team.register(body);
    await approve('restarted');
    await team.delete(`/leases/${lease.id}`);
    expect((await team.register(body)).agent.capabilities).toEqual(['deploy']);
  });

  test('is required for a refreshed card, while the approved one keeps the name', async () => {
    const { publishCard } = await registerByUrl('evolving', ['deploy']);
    await approve('evolving');
    await publishCard({ version: '2.0.0' });
    expect(await reader.getAgent('evolving')).toMatchObject({
      version: '1.0.0',
      capabilities: ['deploy'],
    });
    expect(await listApprovals('evolving')).toMatchObject([{ version: '2.0.0' }]);
  });

  test('once denied, rejects a registration with the same names', async () => {
    const card = buildCard('denied');
    await team.register({ card });
    await team.register({ card, capabilities: ['erase'] });
    assertSuccess(await rollcall.admin.post('/agents/denied/reject', {}));
    expect((await postRegistration({ card, capabilities: ['erase', 'x'] })).body).toMatchObject({
      code: 'card_rejected',
      field: 'capabilities',
    });
  });

  test('is predicted by a preview', async () => {
    await team.register({ card: buildCard('planned') });
    const body = { card: buildCard('planned'), capabilities: ['deploy'] };
    expect((await postRegistration(body, '/agents/preview')).body.outcome).toBe('held');
  });
});

describe('trust', () => {
  let key: TestKey;
  beforeAll(async () => {
    key = await createTestKey();
    const signer = { name: 'acme', domains: ['example.com'], jwks: key.jwks };
    assertSuccess(await rollcall.admin.post('/signers', signer));
  });

  test('is partial if a name comes only from the option', async () => {
    const card = await key.sign(buildCard('extended'));
    expect(await team.register({ card, capabilities: ['unsigned-name'] })).toMatchObject({
      agent: { trust: 'partial' },
      warnings: [{ code: 'trust_partial', message: expect.stringContaining('"capabilities"') }],
    });
    expect(await reader.listAgentIds('trust=verified&capability=unsigned-name')).toEqual([]);
  });

  test('is verified if the card has every name', async () => {
    const card = await key.sign(buildCard('redundant', { skills: ['signed-name'] }));
    await team.register({ card, capabilities: ['Signed Name'] });
    expect(await reader.listAgentIds('trust=verified&capability=signed-name')).toEqual([
      'redundant',
    ]);
  });

  test("does not entitle a signer's card to a reserved name that it lacks", async () => {
    await addRule({ type: 'reserve-capability', capability: 'wire', signers: ['acme'] });
    const body = { card: await key.sign(buildCard('borrowed')), capabilities: ['wire'] };
    expect((await postRegistration(body)).body.code).toBe('refused_by_rule');
  });
});
