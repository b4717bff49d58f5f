import { stringify } from 'yaml';
import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil, sleep } from '../../support/wait.js';
import { buildTaskNotFoundResponse, useMocks, useRollcall } from '../../support/fixtures.js';

const rollcall = useRollcall();
const mock = useMocks();
let team: Api;
let other: Api;

beforeAll(async () => {
  team = await rollcall.createClient('team');
  other = await rollcall.createClient('other');
});

const buildUrl = (host: string) => `https://${host}.example.com/`;

describe('an inline card', () => {
  test('is created once, and served back byte for byte', async () => {
    const { url } = await mock(buildTaskNotFoundResponse);
    const text = `\uFEFF{ "url":"${url}",\r\n  "name": "Bare Ünï", "x-id": 12345678901234567890, "x-n": 1.0 }\n`;
    const first = await team.post('/agents', text);
    expect([first.status, first.headers.get('location')]).toEqual([201, '/agents/bare-uni']);
    expect(first.body).toMatchObject({
      agent: { id: 'bare-uni', owner: 'team', visibility: 'internal', url: `${url}/` },
      lease: null,
    });
    expect(first.body.warnings).toContainEqual(
      expect.objectContaining({ code: 'missing_field', path: 'description' }),
    );

    expect((await team.post('/agents', text)).status).toBe(200);
    expect((await team.get('/agents/bare-uni/card')).text).toBe(text);
    expect((await team.getAgent('bare-uni')).instances).toMatchObject([
      { leases: 1, permanent: true },
    ]);
  });

  test('keeps its text inside a registration, too', async () => {
    const text = `{ "name": "wrapped", "url": "${buildUrl('a')}", "2": 1.50, "1": 1e999 }`;
    await team.post('/agents', `{"probe": "none", "card": ${text}}`);
    expect((await team.get('/agents/wrapped/card')).text).toBe(text);
  });

  test.each(['application/yaml', 'application/x-www-form-urlencoded'])(
    'may be YAML sent as %s',
    async (type) => {
      const value = buildCard('from-yaml', { skills: ['a'] });
      await team.post('/agents', stringify({ card: value, probe: 'none' }), {
        'content-type': type,
      });
      expect((await team.get('/agents/from-yaml/card')).body).toEqual(value);
    },
  );

  test('warns of an option that was put inside it', async () => {
    const { url } = await mock(buildTaskNotFoundResponse);
    const { body } = await team.post('/agents', buildCard('stray', { url, ttl: 30 }));
    expect(body.warnings[0]).toMatchObject({ code: 'option_ignored', path: 'ttl' });
  });

  test('warns when SRV cannot represent its endpoint', async () => {
    const getWarnings = async (url: string) =>
      (await team.register({ card: buildCard('srv', { url }) })).warnings;
    expect(await getWarnings(buildUrl('a'))).toEqual([]);
    expect(await getWarnings(`${buildUrl('a')}a2a`)).toMatchObject([{ code: 'srv_insufficient' }]);
  });

  test('may be at every limit at once', async () => {
    const big = buildCard('big', {
      skills: Array.from({ length: 1000 }, (_, n) => `big-${n}`),
      deep: JSON.parse(`${'['.repeat(31)}${']'.repeat(31)}`),
      pad: '',
    });
    big.pad = 'x'.repeat(1024 * 1024 - JSON.stringify(big).length);
    await team.register({ card: big });
    expect(await team.listAgentIds('capability=big-999')).toEqual(['big']);
    expect((await team.get('/agents/big/card')).text).toHaveLength(1024 * 1024);
  });
});

describe('bad input', () => {
  const valid = { card: buildCard('bad'), probe: 'none' };

  test.each([
    ['broken JSON', '{"name": "bad",', 400, 'invalid_document', undefined],
    ['HTML', '<html></html>', 400, 'invalid_document', undefined],
    ['no body', undefined, 400, 'invalid_document', undefined],
    [
      'a NUL',
      { ...valid, card: buildCard('bad', { description: 'a\0' }) },
      400,
      'invalid_document',
      'description',
    ],
    [
      'a lone surrogate',
      { ...valid, labels: { a: '\udc00' } },
      400,
      'invalid_document',
      'labels.a',
    ],
    ['an array', [], 422, 'invalid_card', undefined],
    ['no name', { ...valid, card: { url: buildUrl('a') } }, 422, 'invalid_card', 'name'],
    ['no endpoint', { ...valid, card: { name: 'bad' } }, 422, 'no_endpoint', 'url'],
    [
      'a huge body',
      { ...valid, card: buildCard('bad', { pad: 'x'.repeat(1_200_000) }) },
      413,
      'too_large',
      undefined,
    ],
    ['a misspelt option', { ...valid, tll: 30 }, 400, 'unknown_field', 'tll'],
    ['a short ttl', { ...valid, ttl: 1 }, 400, 'invalid_request', 'ttl'],
    ['an id that is no label', { ...valid, id: 'Bad Id' }, 400, 'invalid_request', 'id'],
    ['the reserved id', { ...valid, card: buildCard('Hosts') }, 400, 'invalid_request', 'id'],
    ['an unknown probe', { ...valid, probe: 'ping' }, 400, 'invalid_request', 'probe'],
    [
      'a password in a URL',
      { cardUrl: 'http://me:secret@127.0.0.1/' },
      400,
      'invalid_request',
      'cardUrl',
    ],
    [
      'both a card and a URL',
      { ...valid, cardUrl: 'http://127.0.0.1/' },
      400,
      'invalid_request',
      'cardUrl',
    ],
    ['neither', { ttl: 30 }, 400, 'invalid_request', 'card'],
  ])('%s is rejected with its cause, and stores nothing', async (_, body, status, code, field) => {
    const response = await team.post('/agents', body);
    expect(response.headers.get('content-type')).toMatch(/^application\/problem\+json/);
    expect([response.status, response.body.code, response.body.field]).toEqual([
      status,
      code,
      field,
    ]);
    expect(response.text).not.toContain('secret');
    expect((await team.get('/agents/bad')).status).toBe(404);
  });

  test.each([
    '/agents/%',
    '/agents/%00',
    '/agents/%00/health?instance=%00',
    `/agents/${'x'.repeat(500)}`,
    '/agents?capability=%00',
    '/nowhere',
  ])('GET %s gives a problem document', async (path) => {
    const { status, body } = await team.get(path);
    expect([400, 404]).toContain(status);
    expect(body).toMatchObject({ status, code: expect.any(String) });
  });

  test('is logged, and visible only to its owner', async () => {
    await team.register({ card: buildCard('refused') });
    await team.post('/agents', { card: { name: 'refused' } });
    const expected = { agent: 'refused', caller: 'team', code: 'no_endpoint' };
    expect((await team.getAgent('refused')).lastRefusal).toMatchObject(expected);
    expect((await team.get('/refusals')).body.refusals[0]).toMatchObject(expected);
    expect((await other.getAgent('refused')).lastRefusal).toBeUndefined();
    expect((await other.get('/refusals')).body.refusals).toEqual([]);
  });
});

describe('leases', () => {
  test('stay valid while renewed, and then expire', async () => {
    const { lease } = await team.register({ card: buildCard('renewed'), ttl: 3 });
    for (let renewals = 0; renewals < 8; renewals++) {
      await sleep(500);
      const { body } = await team.put(`/leases/${lease.id}`);
      expect(body).toMatchObject({ id: lease.id, ttl: 3 });
      expect(body.expiresAt > lease.expiresAt).toBe(true);
    }
    await waitUntil(async () => expect(await team.listAgentIds()).not.toContain('renewed'));
    expect((await team.put(`/leases/${lease.id}`)).body).toMatchObject({
      status: 404,
      code: 'lease_not_found',
    });
    expect(await team.getAgent('renewed')).toMatchObject({
      status: 'offline',
      reason: 'lease_expired',
      lastSeenAt: expect.any(String),
      instances: [],
    });
  });

  test("share an instance, which shows the newest one's card", async () => {
    const old = await team.register({ card: buildCard('shared', { skills: ['shared-old'] }) });
    const fresh = await team.register({ card: buildCard('shared', { skills: ['shared-new'] }) });
    expect(fresh.agent).toMatchObject({
      capabilities: ['shared-new'],
      instances: [{ id: old.instanceId }],
    });

    expect((await team.delete(`/leases/${fresh.lease.id}`)).status).toBe(204);
    expect(await team.listAgentIds('capability=shared-old')).toEqual(['shared']);
    await team.delete(`/leases/${old.lease.id}`);
    expect(await team.getAgent('shared')).toMatchObject({
      status: 'offline',
      reason: 'lease_released',
    });
    expect((await team.delete(`/leases/${old.lease.id}`)).status).toBe(404);
  });

  test('created concurrently belong to one agent, with every lease', async () => {
    const buildBody = (index: number) => ({
      card: buildCard('crowd'),
      endpoint: buildUrl(`h${index % 4}`),
      probe: 'none',
      ttl: 600,
    });
    const responses = await Promise.all(
      Array.from({ length: 40 }, (_, index) => team.post('/agents', buildBody(index))),
    );
    expect(responses.map(({ status }) => status).sort((a, b) => a - b)).toEqual([
      ...Array(39).fill(200),
      201,
    ]);
    expect((await team.getAgent('crowd')).instances.map(({ leases }) => leases)).toEqual([
      10, 10, 10, 10,
    ]);
  });
});

describe('revisions', () => {
  test('match each instance to its own card during a rollout', async () => {
    const v1 = await team.register({
      card: buildCard('rollout', { skills: ['roll-a'] }),
      endpoint: buildUrl('old'),
    });
    await team.register({
      card: buildCard('rollout', { skills: ['roll-b'], version: '2.0.0' }),
      endpoint: buildUrl('new'),
    });
    const findAgents = async (capability: string) =>
      (await team.get(`/agents?capability=${capability}`)).body.agents;
    expect(await findAgents('roll-a')).toMatchObject([
      { version: '1.0.0', url: buildUrl('old'), instances: [{ url: buildUrl('old') }] },
    ]);
    expect(await findAgents('roll-b')).toMatchObject([
      { version: '2.0.0', url: buildUrl('new'), instances: [{ url: buildUrl('new') }] },
    ]);
    expect(await findAgents('roll-a&capability=roll-b')).toEqual([]);

    await team.delete(`/leases/${v1.lease.id}`);
    const { revisions } = (await team.get('/agents/rollout/revisions')).body;
    expect(revisions).toMatchObject([
      { version: '2.0.0', inUse: true, registeredBy: 'team' },
      { version: '1.0.0', inUse: false, differences: [] },
    ]);
    expect(revisions[0].differences).toContainEqual({
      path: 'version',
      kind: 'changed',
      from: '1.0.0',
      to: '2.0.0',
    });
    expect((await team.get(v1.agent.cardUrl.slice(team.url.length))).body.version).toBe('1.0.0');
  });

  test("of one agent cannot be read through another's id", async () => {
    const hidden = await team.register({
      card: buildCard('hidden-card'),
      visibility: 'restricted',
    });
    await other.register({ card: buildCard('open-card') });
    assertSuccess(await team.get('/agents/hidden-card/card'));
    expect(
      (await other.get(`/agents/open-card/card${new URL(hidden.agent.cardUrl).search}`)).status,
    ).toBe(404);
  });
});

describe('ownership', () => {
  test('prevents other owners from changing an agent, even while it is offline', async () => {
    const { lease, instanceId } = await team.register({ card: buildCard('owned') });
    const attempts = [
      other.post('/agents', { card: buildCard('owned'), probe: 'none' }),
      other.patch('/agents/owned', { owner: 'other' }),
      other.delete('/agents/owned?force=true'),
      other.patch(`/agents/owned/instances/${instanceId}`, { draining: true }),
      other.delete(`/agents/owned/instances/${instanceId}`),
      other.put(`/leases/${lease.id}`),
      other.delete(`/leases/${lease.id}`),
      other.post('/agents/owned/probe'),
      other.post('/agents/owned/refresh'),
    ];
    expect((await Promise.all(attempts)).map(({ body }) => body.code)).toEqual(
      attempts.map(() => 'not_owner'),
    );
    await team.delete(`/leases/${lease.id}`);
    expect((await other.post('/agents', { card: buildCard('owned'), probe: 'none' })).status).toBe(
      403,
    );
  });

  test('is assigned to exactly one of two concurrent registrants', async () => {
    const responses = await Promise.all(
      [team, other].map((api) => api.post('/agents', { card: buildCard('raced'), probe: 'none' })),
    );
    expect(new Set(responses.map(({ status }) => status))).toEqual(new Set([201, 403]));
  });

  test("is shared by a team's clients, kept by an admin's change, and transferred with the leases", async () => {
    const { lease } = await team.register({ card: buildCard('handed') });
    const colleague = await rollcall.createClient('colleague', ['agents:write'], 'team');
    expect((await colleague.put(`/leases/${lease.id}`)).status).toBe(200);
    expect((await rollcall.admin.register({ card: buildCard('handed') })).agent.owner).toBe('team');

    await rollcall.admin.patch('/agents/handed', { owner: 'other' });
    expect((await other.put(`/leases/${lease.id}`)).status).toBe(200);
    expect((await team.put(`/leases/${lease.id}`)).status).toBe(403);
  });
});

describe('an operator', () => {
  test('sets overrides that survive a restart of the agent', async () => {
    const options = { card: buildCard('operated'), visibility: 'public', weight: 1 };
    const first = await team.register({ ...options, priority: 3, labels: { region: 'eu' } });
    const path = `/agents/operated/instances/${first.instanceId}`;
    await team.patch('/agents/operated', { visibility: 'restricted' });
    await team.patch(path, { draining: true, weight: 7 });
    const second = await team.register(options);
    expect(second.agent.instances).toMatchObject([{ priority: 3, labels: { region: 'eu' } }]);

    await Promise.all([first, second].map(({ lease }) => team.delete(`/leases/${lease.id}`)));
    const third = await team.register(options);
    expect(third.agent).toMatchObject({
      visibility: 'restricted',
      instances: [{ status: 'draining', weight: 7 }],
    });
    expect(third.warnings.map(({ path: option }) => option)).toEqual([
      'endpoint',
      'visibility',
      'weight',
    ]);
    expect(
      (await team.patch(path, { draining: false, weight: null })).body.instances,
    ).toMatchObject([{ status: 'healthy', weight: 1 }]);
  });

  test('keeps the scopes that it gave a restricted agent', async () => {
    const options = { card: buildCard('scoped'), visibility: 'restricted', scopes: ['x'] };
    await team.register(options);
    await team.patch('/agents/scoped', { scopes: ['y'] });
    expect((await team.register(options)).warnings).toMatchObject([{ path: 'scopes' }]);
    expect((await team.getAgent('scoped')).scopes).toEqual(['y']);
  });

  test('removes an instance with its leases', async () => {
    const { lease, instanceId } = await team.register({ card: buildCard('trimmed') });
    expect((await team.delete(`/agents/trimmed/instances/${instanceId}`)).status).toBe(204);
    expect((await team.put(`/leases/${lease.id}`)).status).toBe(404);
    expect(await team.getAgent('trimmed')).toMatchObject({
      status: 'offline',
      reason: 'instance_removed',
    });
  });

  test('must force the deletion of an agent with live leases, which frees its id', async () => {
    const { lease } = await team.register({ card: buildCard('deleted') });
    expect((await team.delete('/agents/deleted')).body).toMatchObject({
      status: 409,
      code: 'has_live_leases',
    });
    expect((await team.delete('/agents/deleted?force=true')).status).toBe(204);
    expect((await team.put(`/leases/${lease.id}`)).status).toBe(404);

    await other.register({ card: buildCard('deleted', { version: '9' }), ttl: undefined });
    expect((await other.get('/agents/deleted/revisions')).body.revisions).toHaveLength(1);
    expect((await other.delete('/agents/deleted')).status).toBe(204);
  });
});
