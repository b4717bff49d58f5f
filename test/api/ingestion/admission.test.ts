import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { createTestKey, type TestKey } from '../../support/signing.js';

const rollcall = useRollcall();
const mock = useMocks();
let team: Api, bank: Api, reader: Api;
let key: TestKey;

beforeAll(async () => {
  [team, bank, reader] = await Promise.all([
    rollcall.createClient('team'),
    rollcall.createClient('bank'),
    rollcall.createClient('reader', ['agents:read']),
  ]);
  key = await createTestKey();
  await rollcall.admin.post('/signers', { name: 'acme', jwks: key.jwks, domains: ['example.com'] });
});
afterEach(() => rollcall.admin.delete('/rules/the-rule'));

const addRule = async (body: object) =>
  assertSuccess(await rollcall.admin.post('/rules', { name: 'the-rule', ...body }));
const tryRegister = async (api: Api, value: object, options = {}) => {
  const { body } = await api.post('/agents', { card: value, probe: 'none', ttl: 600, ...options });
  return body.code ?? 'admitted';
};

test('require-verified rejects unsigned and partially trusted cards of the selected owners', async () => {
  await addRule({ type: 'require-verified', owners: ['team'] });
  const signed = await key.sign(buildCard('must-sign'));
  expect(await tryRegister(team, buildCard('must-sign'))).toBe('refused_by_rule');
  expect(await tryRegister(team, signed, { endpoint: 'https://example.net/' })).toBe(
    'refused_by_rule',
  );
  expect(await tryRegister(team, signed)).toBe('admitted');
  expect(await tryRegister(bank, buildCard('need-not-sign'))).toBe('admitted');
});

describe('a preview under require-verified', () => {
  beforeEach(() => addRule({ type: 'require-verified', capabilities: ['pay'] }));
  const previewCard = async (skill: string) => {
    const card = buildCard('Till', { skills: [skill] });
    return assertSuccess(await rollcall.admin.post('/agents/preview', { card, probe: 'none' }));
  };
  const listRejections = async () => assertSuccess(await rollcall.admin.get('/refusals')).refusals;

  test('reports that the rule would reject a card, and logs no rejection', async () => {
    const rejections = await listRejections();
    expect(await previewCard('pay')).toMatchObject({
      outcome: 'refused',
      refusal: { code: 'refused_by_rule' },
    });
    expect(await listRejections()).toEqual(rejections);
  });

  test('reports that another card would be created, and does not store it', async () => {
    expect(await previewCard('count')).toMatchObject({
      outcome: 'created',
      id: 'till',
      trust: 'unsigned',
    });
    expect((await rollcall.admin.get('/agents/till')).status).toBe(404);
  });
});

test('a preview reports the trust state of a rejected card', async () => {
  await addRule({ type: 'reserve-capability', capability: 'previewed', owners: ['bank'] });
  const signed = await key.sign(buildCard('previewed', { skills: ['previewed'] }));
  const preview = async (card: object) =>
    assertSuccess(await team.post('/agents/preview', { card, probe: 'none' }));

  expect(await preview(signed)).toMatchObject({
    outcome: 'refused',
    refusal: { code: 'refused_by_rule' },
    trust: 'verified',
  });
  const { refusal, trust, trustReason } = await preview({ ...signed, version: '9.0.0' });
  expect([refusal.code, trust]).toEqual(['invalid_signature', 'untrusted']);
  expect(trustReason).toBe(refusal.detail);
});

test('reserve-capability rejects other owners under any spelling, and reports existing violations', async () => {
  await team.register({ card: buildCard('early', { skills: ['payments'] }) });
  const { violations } = await addRule({
    type: 'reserve-capability',
    capability: 'Payments',
    owners: ['bank'],
    signers: ['acme'],
  });
  expect(violations).toMatchObject([{ agent: 'early' }]);

  for (const skill of [
    'PAYMENTS',
    buildSkill('other', { name: 'Páyments' }),
    buildSkill('other', { tags: ['payments'] }),
  ]) {
    expect(await tryRegister(team, buildCard('squatter', { skills: [skill] }))).toBe(
      'refused_by_rule',
    );
  }
  expect(await tryRegister(bank, buildCard('teller', { skills: ['payments'] }))).toBe('admitted');
  expect(
    await tryRegister(team, await key.sign(buildCard('vouched', { skills: ['payments'] }))),
  ).toBe('admitted');
});

test('confine-owner restricts the hosts of an owner, even if an admin registers', async () => {
  await addRule({
    type: 'confine-owner',
    owner: 'team',
    hosts: ['*.staging.example.com', '192.0.2.0/24'],
  });
  const registerAt = (host: string, api = team) =>
    tryRegister(api, buildCard('confined'), { endpoint: `https://${host}/` });
  expect([await registerAt('a.staging.example.com'), await registerAt('192.0.2.7')]).toEqual([
    'admitted',
    'admitted',
  ]);
  for (const host of ['prod.example.com', 'xstaging.example.com', '198.51.100.1'])
    expect(await registerAt(host)).toBe('refused_by_rule');
  expect(await registerAt('prod.example.com', rollcall.admin)).toBe('refused_by_rule');
});

test('rules are checked on every refresh, and the last good card stays', async () => {
  let served = buildCard('refreshed', { skills: ['harmless'] });
  await team.register({ cardUrl: (await mock(() => served)).url });
  const refresh = async () => (await team.post('/agents/refreshed/refresh')).body.instances[0];

  await addRule({ type: 'reserve-capability', capability: 'wires', owners: ['bank'] });
  served = buildCard('refreshed', { skills: ['wires'] });
  expect(await refresh()).toMatchObject({
    result: 'failed',
    error: expect.stringContaining('"wires" is reserved'),
  });
  expect((await team.getAgent('refreshed')).capabilities).toEqual(['harmless']);

  served = buildCard('refreshed', { skills: ['harmless'] });
  expect((await refresh()).result).toBe('unchanged');
  await rollcall.admin.put('/rules/the-rule', { name: 'the-rule', type: 'require-verified' });
  expect((await refresh()).result).toBe('failed');
});

test('require-scope hides the agents with a capability, immediately and until the rule is deleted', async () => {
  const registerPayroll = (id: string) =>
    team.register({ card: buildCard(id, { skills: ['payroll', 'chat'] }), visibility: 'public' });
  const scopeHolder = await rollcall.createClient('holder', ['agents:read', 'hr']);
  await registerPayroll('before');
  await addRule({ type: 'require-scope', capability: 'payroll', scope: 'hr' });
  await registerPayroll('after');

  expect(await reader.listAgentIds('capability=chat')).toEqual([]);
  for (const api of [scopeHolder, team])
    expect(await api.listAgentIds('capability=payroll')).toEqual(['after', 'before']);
  await rollcall.admin.delete('/rules/the-rule');
  expect(await reader.listAgentIds('capability=payroll')).toEqual(['after', 'before']);
});

describe('require-approval', () => {
  beforeEach(() => addRule({ type: 'require-approval' }));
  const listPendingApprovals = async (id: string) =>
    (await rollcall.admin.get('/approvals')).body.approvals.filter(({ agent }) => agent === id);
  const buildVersion = (id: string, major: number, overrides = {}) =>
    buildCard(id, { version: `${major}.0.0`, skills: [`${id}-${major}`], ...overrides });

  test('applies to a new agent and to each changed card, while the last approved card is served', async () => {
    const first = await team.register({ card: buildVersion('held', 1) });
    expect(first).toMatchObject({
      agent: { status: 'offline', reason: 'pending_approval' },
      warnings: [{ code: 'pending_approval' }],
    });
    expect((await reader.get('/agents/held')).status).toBe(404);
    expect((await team.post('/agents/held/approve')).status).toBe(403);
    expect((await rollcall.admin.post('/agents/held/approve')).body.status).toBe('healthy');

    await team.delete(`/leases/${first.lease.id}`);
    await team.register({ card: buildVersion('held', 2) });
    const [pending] = await listPendingApprovals('held');
    expect(pending).toMatchObject({
      version: '2.0.0',
      isNewAgent: false,
      endpoints: ['https://agent.example.com/'],
    });
    expect(await reader.getAgent('held')).toMatchObject({ status: 'healthy', version: '1.0.0' });
    expect(await reader.listAgentIds('capability=held-2')).toEqual([]);
    const { capabilities } = assertSuccess(await reader.get('/capabilities'));
    const names = capabilities.map(({ name }) => name);
    expect(names).toContain('held-1');
    expect(names).not.toContain('held-2');
    expect((await reader.get(`/agents/held/card?digest=${pending.digest}`)).status).toBe(404);
    expect((await reader.get('/agents/held/revisions')).body.revisions).toHaveLength(1);

    await rollcall.admin.post('/agents/held/approve', { digest: pending.digest });
    expect(await reader.listAgentIds('capability=held-2')).toEqual(['held']);
    expect((await team.register({ card: buildVersion('held', 1) })).agent.version).toBe('1.0.0');
  });

  test('does not serve the approved card for an endpoint that only a pending card declares', async () => {
    await team.register({ card: buildVersion('moving', 1) });
    await rollcall.admin.post('/agents/moving/approve');
    const moved = {
      card: buildVersion('moving', 2, { url: 'https://elsewhere.example.com/' }),
      probe: 'none',
    };
    await team.register(moved);
    await team.register({ ...moved, endpoint: 'https://elsewhere.example.com/' });
    expect((await reader.getAgent('moving')).instances).toMatchObject([
      { url: 'https://agent.example.com/' },
    ]);

    await rollcall.admin.post('/agents/moving/reject');
    expect(await listPendingApprovals('moving')).toEqual([]);
    expect((await team.post('/agents', moved)).body.code).toBe('card_rejected');
  });

  test('applies to a refreshed card, which takes effect on approval', async () => {
    let served = buildVersion('fetched', 1);
    await team.register({ cardUrl: (await mock(() => served)).url, ttl: undefined });
    await rollcall.admin.post('/agents/fetched/approve');
    served = buildVersion('fetched', 2, { url: 'https://elsewhere.example.com/' });
    await team.post('/agents/fetched/refresh');
    expect(await reader.getAgent('fetched')).toMatchObject({
      version: '1.0.0',
      url: 'https://agent.example.com/',
    });

    await rollcall.admin.post('/agents/fetched/approve');
    await waitUntil(async () =>
      expect(await reader.getAgent('fetched')).toMatchObject({
        version: '2.0.0',
        url: 'https://elsewhere.example.com/',
      }),
    );
  });

  test('applies a card that is approved while an earlier fetch is in flight', async () => {
    const [first, second] = [buildVersion('overtaken', 1), buildVersion('overtaken', 2)];
    let release!: (card: object) => void;
    const slowFirst = new Promise<object>((resolve) => (release = resolve));
    const responses = [first, slowFirst];
    const host = await mock(() => responses.shift() ?? second);
    await team.register({ cardUrl: host.url, ttl: undefined });
    await rollcall.admin.post('/agents/overtaken/approve');
    await waitUntil(() => expect(responses).toEqual([]));

    await team.post('/agents/overtaken/refresh');
    assertSuccess(await rollcall.admin.post('/agents/overtaken/approve'));
    release(first);
    await waitUntil(async () => expect((await reader.getAgent('overtaken')).version).toBe('2.0.0'));
  });

  test('keeps a rejection, however many cards follow it', async () => {
    const { lease } = await team.register({ card: buildVersion('pushy', 0) });
    await rollcall.admin.post('/agents/pushy/reject');
    await team.delete(`/leases/${lease.id}`);
    for (let n = 1; n <= 7; n++)
      await team.register({ card: buildVersion('pushy', n), ttl: undefined });
    expect(await tryRegister(team, buildVersion('pushy', 0))).toBe('card_rejected');
    expect((await team.delete('/agents/pushy')).status).toBe(403);
  });

  test('evaluates rules on the approved card wherever it is served instead of a pending one', async () => {
    await rollcall.admin.post('/rules', {
      name: 'vault',
      type: 'reserve-capability',
      capability: 'vault-1',
      signers: ['acme'],
    });
    await rollcall.admin.post('/rules', {
      name: 'vault-scope',
      type: 'require-scope',
      capability: 'vault-2',
      scope: 'vault',
    });
    await team.register({ card: await key.sign(buildVersion('vault', 1)) });
    await rollcall.admin.post('/agents/vault/approve');

    const next = await key.sign(buildVersion('vault', 2));
    expect(await tryRegister(team, next, { endpoint: 'https://example.net/' })).toBe(
      'refused_by_rule',
    );
    expect(await tryRegister(team, next)).toBe('admitted');
    expect(await reader.listAgentIds('capability=vault-1')).toEqual(['vault']);
    await rollcall.admin.post('/agents/vault/approve');
    expect((await reader.get('/agents/vault')).status).toBe(404);
  });

  test('is not bypassed by overflowing the approval queue', async () => {
    for (let n = 1; n <= 8; n++)
      await team.register({ card: buildVersion('flood', n), ttl: undefined });
    expect(await listPendingApprovals('flood')).toHaveLength(5);
    expect((await rollcall.admin.post('/agents/flood/approve')).body).toMatchObject({
      status: 400,
      field: 'digest',
    });
    expect((await team.register({ card: buildVersion('flood', 1) })).agent.reason).toBe(
      'pending_approval',
    );
  });
});

test('a suspension hides an agent, and its owner cannot remove it', async () => {
  const { lease } = await team.register({ card: buildCard('rogue', { skills: ['rogue'] }) });
  expect((await team.patch('/agents/rogue', { suspended: true })).status).toBe(403);
  await rollcall.admin.patch('/agents/rogue', { suspended: true, reason: 'Leaks data.' });
  expect(await reader.listAgentIds('capability=rogue&status=healthy,offline')).toEqual([]);
  expect(await team.listAgentIds('capability=rogue')).toEqual([]);

  expect(
    (await team.register({ card: buildCard('rogue', { skills: ['rogue'] }) })).warnings,
  ).toMatchObject([{ code: 'suspended' }]);
  expect((await team.patch('/agents/rogue', { suspended: false })).status).toBe(403);
  expect((await team.delete('/agents/rogue?force=true')).status).toBe(403);
  expect(await team.getAgent('rogue')).toMatchObject({
    status: 'offline',
    reason: 'suspended',
    suspension: { reason: 'Leaks data.' },
  });

  expect((await team.put(`/leases/${lease.id}`)).status).toBe(200);
  await rollcall.admin.patch('/agents/rogue', { suspended: false });
  expect(await reader.listAgentIds('capability=rogue&status=healthy')).toEqual(['rogue']);
});

test.each([
  [{ type: 'forbid-all' }, 'type'],
  [{ type: 'reserve-capability', capability: 'a' }, 'owners'],
  [{ type: 'reserve-capability', capability: 'a', signers: ['acme', 'acne'] }, 'signers[1]'],
  [{ type: 'confine-owner', owner: 'a', hosts: ['https://a.example.com'] }, 'hosts[0]'],
  [{ type: 'require-approval', owner: 'a' }, 'owner'],
])('the rule %j is rejected with the invalid field', async (body, field) => {
  expect((await rollcall.admin.post('/rules', { name: 'bad', ...body })).body).toMatchObject({
    status: 400,
    field,
  });
});
