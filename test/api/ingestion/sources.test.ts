import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import {
  buildTaskNotFoundResponse,
  useMocks,
  useRollcall,
  type MockHandler,
} from '../../support/fixtures.js';
import { listIdsViaManifest } from '../../support/protocols.js';
import { ADMIN_SECRET, type Rollcall } from '../../support/rollcall.js';
import { createTestKey } from '../../support/signing.js';

const local = useRollcall({ ROLLCALL_EGRESS_ALLOW: '127.0.0.1' });
const remote = useRollcall();
const mock = useMocks();

const CARD_TYPE = 'application/a2a-agent-card+json';
const buildEntry = (name: string, overrides: object) => ({
  identifier: `urn:air:example.com:${name}`,
  displayName: name,
  type: CARD_TYPE,
  ...overrides,
});
const buildInlineEntry = (name: string, overrides = {}) =>
  buildEntry(name, { data: buildCard(name, overrides) });
const addSource = async (rollcall: Rollcall, source: object) =>
  assertSuccess(await rollcall.admin.post('/sources', { name: 'other', type: 'ard', ...source }));
const syncSource = async (rollcall: Rollcall) =>
  assertSuccess(await rollcall.admin.post('/sources/other/sync')).state;

afterEach(async () => {
  for (const { admin } of [local, remote]) {
    await admin.delete('/sources/other');
    for (const id of await admin.listAgentIds('status=healthy,unknown,unhealthy,offline'))
      await admin.delete(`/agents/${id}?force=true`);
  }
});

describe('a manifest', () => {
  test('is imported on a schedule, and its agents are verified and probed locally', async () => {
    const key = await createTestKey();
    await local.admin.post('/signers', { name: 'acme', jwks: key.jwks, domains: ['127.0.0.1'] });
    const agent = await mock(buildTaskNotFoundResponse);
    const forbidden = await mock(buildTaskNotFoundResponse, { host: '127.0.0.2' });
    const files = {
      '/linked.json': await key.sign(buildCard('Linked', { url: agent.url })),
      '/nested.json': {
        entries: [
          buildInlineEntry('nested', { url: agent.url }),
          { type: 'application/ai-catalog+json', url: '/nested.json' },
        ],
      },
      '/.well-known/ai-catalog.json': {
        entries: [
          buildEntry('linked', { url: '/linked.json' }),
          { mediaType: 'application/ai-catalog+json', url: 'nested/../../nested.json' },
          buildEntry('tool', { type: 'application/mcp-server-card+json', url: '/tool.json' }),
          buildEntry('gone', { url: '/gone.json' }),
          buildInlineEntry('inside', { url: forbidden.url }),
        ],
      },
    };
    const site = await mock(({ path }, response) => files[path] ?? response.writeHead(404).end());
    await addSource(local, { url: site.url, interval: 1 });

    await waitUntil(async () =>
      expect(await local.admin.listAgentIds('status=healthy')).toEqual(['linked', 'nested']),
    );
    expect(await local.admin.getAgent('linked')).toMatchObject({
      trust: 'verified',
      owner: 'source/other',
      visibility: 'internal',
      origin: { source: 'other', id: 'urn:air:example.com:linked' },
    });
    expect((await syncSource(local)).skipped.map(({ reason }) => reason)).toEqual([
      expect.stringContaining('HTTP 404'),
      expect.stringContaining('ROLLCALL_EGRESS_ALLOW'),
      expect.stringContaining('mcp-server-card'),
    ]);
    expect(forbidden.requests).toEqual([]);

    files['/nested.json'].entries = [];
    await waitUntil(async () => expect(await local.admin.listAgentIds()).toEqual(['linked']));
    await local.admin.delete('/sources/other');
    expect(await local.admin.listAgentIds()).toEqual([]);
  });

  test('never shadows a local agent, whichever came first', async () => {
    const team = await local.createClient('team');
    await team.register({ card: buildCard('first') });
    await addSource(local, {
      url: `${(await mock(() => ({ entries: [buildInlineEntry('first'), buildInlineEntry('second')] }))).url}/m.json`,
      probe: 'none',
    });
    expect((await syncSource(local)).skipped).toMatchObject([
      { reason: 'The id "first" belongs to a local agent.' },
    ]);

    expect((await team.post('/agents', { card: buildCard('second'), probe: 'none' })).status).toBe(
      201,
    );
    await syncSource(local);
    await local.admin.delete('/sources/other');
    expect(
      (await team.get('/agents')).body.agents.map(({ id, owner, origin }) => [id, owner, origin]),
    ).toEqual([
      ['first', 'team', undefined],
      ['second', 'team', undefined],
    ]);
  });

  test("keeps each publisher's agent, and an admin's restriction, however its entries change", async () => {
    const [a, b] = ['a', 'b'].map((host) => ({
      ...buildInlineEntry('helper', { url: `https://${host}.example.com/` }),
      identifier: `urn:air:${host}.example.com:helper`,
    }));
    let entries: unknown[] = [a];
    await addSource(local, {
      url: `${(await mock(() => ({ entries }))).url}/m.json`,
      probe: 'assume',
      visibility: 'public',
    });
    await syncSource(local);
    await local.admin.patch('/agents/helper', { visibility: 'restricted' });
    for (entries of [[], [b, { ...a, type: 'Application/A2A-Agent-Card+JSON ; v=1' }]])
      await syncSource(local);
    expect((await local.admin.get('/agents')).body.agents).toMatchObject([
      { id: 'helper', url: 'https://a.example.com/', visibility: 'restricted' },
      {
        id: expect.stringMatching(/^helper-/),
        url: 'https://b.example.com/',
        visibility: 'public',
      },
    ]);

    entries = [a, null];
    expect(await syncSource(local)).toMatchObject({
      agents: 2,
      skipped: [{ reason: 'The entry has no "type".' }],
    });
  });

  const FAILURE_CASES: [RegExp, MockHandler][] = [
    [/HTTP 503/, (_, response) => response.writeHead(503).end()],
    [/HTML/, (_, response) => response.end('<html>')],
    [/entries/, () => ({ agents: [] })],
    [
      /more than 10000 agents/,
      () => ({
        entries: Array.from({ length: 10_001 }, (_, n) => buildEntry(`n${n}`, { url: '/a' })),
      }),
    ],
  ];

  test.each(FAILURE_CASES)(
    'that fails with %s is rejected on creation, and changes no agent on a sync',
    async (cause, broken) => {
      let handler = broken;
      const url = `${(await mock((request, response) => handler(request, response))).url}/m.json`;
      expect(
        (await local.admin.post('/sources', { name: 'other', type: 'ard', url })).body,
      ).toMatchObject({ code: 'source_unreadable', detail: expect.stringMatching(cause) });

      handler = () => ({ entries: [buildInlineEntry('kept')] });
      await addSource(local, { url, probe: 'assume' });
      await syncSource(local);
      handler = broken;
      expect(await syncSource(local)).toMatchObject({
        agents: 1,
        error: expect.stringMatching(cause),
      });
      expect(await local.admin.listAgentIds('status=healthy')).toEqual(['kept']);
    },
  );

  test('logs no change if it has none, is not published again, and cannot clear a suspension', async () => {
    let entries = [buildInlineEntry('steady')];
    await addSource(local, {
      url: `${(await mock(() => ({ entries }))).url}/m.json`,
      probe: 'assume',
      visibility: 'public',
    });
    const first = await syncSource(local);
    const { seq } = assertSuccess(await local.admin.get('/status'));
    expect(await syncSource(local)).toEqual({ ...first, since: expect.any(String) });
    expect(assertSuccess(await local.admin.get('/status'))).toHaveProperty('seq', seq);
    expect((await local.admin.get('/audit?subject=steady')).body.events).toHaveLength(1);

    expect(await local.admin.getAgent('steady')).toMatchObject({ visibility: 'public' });
    expect(await listIdsViaManifest(local.admin)).toEqual([]);

    await local.admin.patch('/agents/steady', { suspended: true });
    for (entries of [[], entries]) await syncSource(local);
    expect(
      (
        await (
          await local.createClient('taker')
        ).post('/agents', { card: buildCard('steady'), probe: 'none' })
      ).status,
    ).toBe(403);
    expect((await local.admin.getAgent('steady')).reason).toBe('suspended');
  });
});

test('two Rollcalls that read each other share their own agents, and never loop', async () => {
  await remote.admin.register({
    card: buildCard('theirs', { skills: ['old'] }),
    endpoint: 'https://a.example.com/',
    weight: 7,
  });
  await remote.admin.register({
    card: buildCard('theirs', { skills: ['new'] }),
    endpoint: 'https://b.example.com/',
  });
  await remote.admin.register({ card: buildCard('their-secret'), visibility: 'restricted' });
  await local.admin.register({ card: buildCard('ours') });
  const source = {
    type: 'rollcall',
    clientId: 'admin',
    clientSecret: ADMIN_SECRET,
    probe: 'assume',
    visibility: 'public',
  };
  await addSource(local, { ...source, url: remote.url });
  await addSource(remote, { ...source, url: local.url });
  for (const side of [local, remote, local]) await syncSource(side);

  expect(await local.admin.listAgentIds()).toEqual(['ours', 'theirs']);
  expect((await local.admin.get('/agents?capability=old')).body.agents).toMatchObject([
    { visibility: 'internal', instances: [{ url: 'https://a.example.com/', weight: 7 }] },
  ]);
  expect((await local.admin.get('/agents/theirs/revisions')).body.revisions).toHaveLength(2);
  for (const path of ['/sources', '/audit?kind=source']) {
    const { status, text } = await local.admin.get(path);
    expect([status, text]).toEqual([200, expect.stringContaining(remote.url)]);
    expect(text).not.toContain(ADMIN_SECRET);
  }

  await local.admin.delete('/agents/ours?force=true');
  for (const side of [local, remote]) await syncSource(side);
  expect(await local.admin.listAgentIds()).toEqual(['theirs']);
  expect(await remote.admin.listAgentIds()).toEqual(['their-secret', 'theirs']);
});

test("an imported agent has its source's split and deprecation, unless it has local ones", async () => {
  for (const version of ['1', '2']) {
    const card = buildCard('rolling', { url: `https://v${version}.example.com/`, version });
    await remote.admin.register({ card, visibility: 'public' });
  }
  const rollout = { trafficSplit: { 2: 10 }, deprecation: { message: 'Use another.' } };
  await remote.admin.patch('/agents/rolling', rollout);
  await addSource(local, {
    type: 'rollcall',
    url: remote.url,
    probe: 'assume',
    clientId: 'admin',
    clientSecret: ADMIN_SECRET,
  });
  await syncSource(local);
  const expectedEntry = {
    ...rollout,
    instances: [9, 1].map((weight) => ({ weight, baseWeight: 1 })),
  };
  expect(await local.admin.getAgent('rolling')).toMatchObject(expectedEntry);

  await local.admin.patch('/agents/rolling', { trafficSplit: { 2: 50 } });
  await syncSource(local);
  expect((await local.admin.getAgent('rolling')).trafficSplit).toEqual({ 2: 50 });
  const cleared = await local.admin.patch('/agents/rolling', { trafficSplit: null });
  expect(cleared.body).toMatchObject(expectedEntry);

  await remote.admin.patch('/agents/rolling', { trafficSplit: null, deprecation: null });
  await syncSource(local);
  expect((await local.admin.get('/agents/rolling')).text).not.toMatch(/trafficSplit|deprecation/);
});
