import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { createTestKey, type TestKey } from '../../support/signing.js';

const rollcall = useRollcall();
const mock = useMocks();
let team: Api, other: Api;
let key: TestKey;

beforeAll(async () => {
  team = await rollcall.createClient('team');
  other = await rollcall.createClient('other');
  key = await createTestKey();
  const signer = { name: 'acme', jwks: key.jwks, domains: ['example.com'] };
  assertSuccess(await rollcall.admin.post('/signers', signer));
});

describe('two cards with one name', () => {
  const buildFirstCard = (name: string) =>
    buildCard(name, {
      description: 'Books rooms.',
      skills: ['rooms'],
      url: 'https://a.example.com/',
    });
  const buildSecondCard = (name: string, overrides = {}) =>
    buildCard(name, {
      description: 'Pays wages.',
      skills: ['wages'],
      url: 'https://b.example.com/',
      ...overrides,
    });

  test('conflict if they are unrelated and the first is live', async () => {
    await team.register({ card: buildFirstCard('Helper'), visibility: 'public' });
    const { status, body } = await team.post('/agents', {
      card: buildSecondCard('Helper'),
      probe: 'none',
    });

    expect([status, body.code, body.field]).toEqual([409, 'agent_id_conflict', 'id']);
    expect((await team.getAgent('helper')).instances).toHaveLength(1);
  });

  test.each([
    ['share a skill', 'a', { skills: ['rooms', 'wages'] }, {}],
    ['share a description', 'b', { description: 'Books rooms.' }, {}],
    ['share an endpoint', 'c', { url: 'https://a.example.com/' }, {}],
    ['have an explicit id', 'd', {}, { id: 'd' }],
  ])('are one agent if they %s', async (_, name, overrides, options) => {
    await team.register({ card: buildFirstCard(name) });
    const { outcome } = await team.register({ card: buildSecondCard(name, overrides), ...options });
    expect(outcome).toBe('updated');
  });

  test('conflict if both lack a description', async () => {
    await team.register({ card: { ...buildFirstCard('terse'), description: undefined } });
    const unrelated = buildSecondCard('terse', { description: undefined });
    await expect(team.register({ card: unrelated })).rejects.toThrow('agent_id_conflict');
  });

  test.each([
    ['scoped', { scopes: ['x'] }, { scopes: ['y'] }],
    ['hiding', { visibility: 'public' }, { visibility: 'restricted' }],
    ['hidden', { scopes: ['x'] }, {}],
  ])('conflict while the first is offline, if restrictions differ: %s', async (name, a, b) => {
    const { lease } = await team.register({ card: buildFirstCard(name), ...a });
    await team.delete(`/leases/${lease.id}`);
    await expect(team.register({ card: buildSecondCard(name), ...b })).rejects.toThrow(
      'agent_id_conflict',
    );
  });

  test('do not inherit public visibility while the first is offline', async () => {
    const { lease } = await team.register({ card: buildFirstCard('former'), visibility: 'public' });
    await team.delete(`/leases/${lease.id}`);

    const { agent, warnings } = await team.register({ card: buildSecondCard('former') });
    expect(agent.visibility).toBe('internal');
    expect(warnings).toContainEqual(expect.objectContaining({ code: 'visibility_narrowed' }));
  });
});

describe('a signed card at an endpoint that it does not declare', () => {
  const endpoint = 'https://sibling.example.com/';
  const setOwners = async (owners: string[]) =>
    assertSuccess(await rollcall.admin.patch('/signers/acme', { owners }));
  afterEach(() => setOwners([]));

  test.each([
    ['a sibling host', endpoint],
    ['another path of its host', 'https://agent.example.com/other'],
  ])('is partial at %s', async (_, url) => {
    const signed = await key.sign(buildCard('copied'));
    const { agent, warnings } = await other.register({ card: signed, endpoint: url });

    expect(agent.trust).toBe('partial');
    expect(warnings[0]).toMatchObject({ message: expect.stringContaining('"owners"') });
  });

  test('does not satisfy a rule that reserves a capability for the signer', async () => {
    const rule = { name: 'r', type: 'reserve-capability', capability: 'pay', signers: ['acme'] };
    assertSuccess(await rollcall.admin.post('/rules', rule));
    const signed = await key.sign(buildCard('payer', { skills: ['pay'] }));

    await expect(other.register({ card: signed, endpoint })).rejects.toThrow('refused_by_rule');
    expect((await team.register({ card: signed })).agent.trust).toBe('verified');
  });

  test('is partial if the endpoint comes from the URL that served the card', async () => {
    const signerKey = await createTestKey();
    const signer = { name: 'local', jwks: signerKey.jwks, domains: ['127.0.0.1'] };
    assertSuccess(await rollcall.admin.post('/signers', signer));
    const signed = await signerKey.sign(buildCard('relative', { url: '/a2a' }));
    const host = await mock(() => signed);

    const { agent } = await other.register({ cardUrl: `${host.url}/card.json` });
    expect(agent.trust).toBe('partial');
  });

  test('is verified for an admin, also once the agent is offline', async () => {
    const signed = await key.sign(buildCard('by-admin'));
    const { agent, lease } = await rollcall.admin.register({ card: signed, endpoint });
    expect(agent.trust).toBe('verified');

    await rollcall.admin.delete(`/leases/${lease.id}`);
    expect((await team.getAgent('by-admin')).trust).toBe('verified');
  });

  test.each([
    ['a later version of the card that an admin registered', 'versioned', 'verified'],
    ['another card than an admin registered', 'impostor', 'partial'],
  ])('is re-evaluated after a refresh to %s', async (_, name, trust) => {
    const id = `refreshed-${trust}`;
    let served = await key.sign(buildCard('versioned'));
    const host = await mock(() => served);
    await rollcall.admin.register({ id, cardUrl: `${host.url}/card.json`, endpoint });

    served = await key.sign(buildCard(name, { version: '2.0.0' }));
    assertSuccess(await rollcall.admin.post(`/agents/${id}/refresh`));
    expect(await team.getAgent(id)).toMatchObject({ version: '2.0.0', trust });
  });

  test("is verified for as long as its owner is one of the signer's owners", async () => {
    expect((await setOwners(['team'])).owners).toEqual(['team']);
    const signed = await key.sign(buildCard('listed'));
    expect((await team.register({ card: signed, endpoint })).agent.trust).toBe('verified');

    await setOwners(['other']);
    await waitUntil(async () => expect((await team.getAgent('listed')).trust).toBe('partial'));
  });
});

test('a signed card is verified for anyone at the endpoint that it declares', async () => {
  const signed = await key.sign(buildCard('declared'));
  const { agent } = await other.register({ card: signed, endpoint: 'https://AGENT.example.com' });
  expect(agent.trust).toBe('verified');
});

test('only an admin changes the owner', async () => {
  await team.register({ card: buildCard('gift'), priority: 0 });
  const { status, body } = await team.patch('/agents/gift', { owner: 'billing' });

  expect([status, body.field]).toEqual([403, 'owner']);
  expect((await team.patch('/agents/gift', { owner: 'team' })).status).toBe(200);
  expect(
    assertSuccess(await rollcall.admin.patch('/agents/gift', { owner: 'billing' })).owner,
  ).toBe('billing');
});

test('an owner cannot clear requiresSignature by deleting the agent', async () => {
  await team.register({ card: await key.sign(buildCard('strict')) });

  expect((await team.delete('/agents/strict?force=true')).status).toBe(403);
  await expect(team.register({ card: buildCard('strict') })).rejects.toThrow('signature_required');
  expect((await rollcall.admin.delete('/agents/strict?force=true')).status).toBe(204);
});
