import { buildCard, buildSkill } from '../../support/cards.js';
import { useRollcall } from '../../support/fixtures.js';

const rollcall = useRollcall();

describe('filters', () => {
  beforeAll(async () => {
    const { admin } = rollcall;
    const retail = await rollcall.createClient('retail');
    await retail.register({
      card: buildCard('vision', {
        version: '1.4',
        provider: { organization: 'Example Shops', url: 'https://example.com' },
        capabilities: { streaming: true, extensions: [{ uri: 'https://example.com/ext' }] },
        defaultInputModes: ['image/*'],
        skills: [
          buildSkill('shelf_audit', {
            name: 'Count Shelves',
            tags: ['shop', 'C++'],
            outputModes: ['application/json'],
          }),
        ],
      }),
      labels: { region: 'eu', tier: 'gold' },
    });
    await admin.register({
      card: buildCard('legacy', {
        version: '2.0.0',
        supportedInterfaces: [
          {
            url: 'legacy.example.com:50051',
            protocolBinding: 'GRPC',
            protocolVersion: '0.3',
            tenant: 'acme',
          },
        ],
        skills: [buildSkill('billing', { tags: ['shop', 'C#'] })],
        signatures: [{ protected: 'e30', signature: 'AA' }],
      }),
      ttl: undefined,
      labels: { region: 'us' },
    });
    const { lease } = await admin.register({ card: buildCard('gone', { skills: ['shop'] }) });
    await admin.delete(`/leases/${lease.id}`);
  });

  test.each([
    ['', 'vision legacy'],
    ['capability=Shelf+Audit', 'vision'],
    ['capability=count.shelves', 'vision'],
    ['capability=shop', 'vision legacy'],
    ['capability=shop&capability=billing', 'legacy'],
    ['capability=C%2B%2B', 'vision'],
    ['capability=c', ''],
    ['capability=streaming', ''],
    ['skill=shop', ''],
    ['skill=billing', 'legacy'],
    ['tag=billing', ''],
    ['tag=c%23', 'legacy'],
    ['status=healthy', 'vision'],
    ['status=offline&capability=shop', 'gone'],
    ['status=unknown,offline', 'legacy gone'],
    ['trust=untrusted', 'legacy'],
    ['trust=verified', ''],
    ['feature=streaming', 'vision'],
    ['feature=push-notifications', ''],
    ['feature=https://example.com/ext', 'vision'],
    ['inputMode=image/png', 'vision'],
    ['inputMode=text', 'legacy'],
    ['outputMode=application/json', 'vision'],
    ['binding=grpc', 'legacy'],
    ['protocolVersion=1.0.1', 'vision'],
    ['version=%5E1.2', 'vision'],
    ['version=>=2', 'legacy'],
    ['provider=example+shops', 'vision'],
    ['owner=retail', 'vision'],
    ['label=region=us', 'legacy'],
    ['label=region:eu&label=tier', 'vision'],
    ['label=constructor', ''],
  ])('?%s finds "%s"', async (query, expected) => {
    expect((await rollcall.admin.listAgentIds(query)).join(' ')).toBe(expected);
  });

  test.each([
    ['capabilty=x', 'capabilty'],
    ['capability=', 'capability'],
    ['capability=C++', 'capability'],
    ['status=up', 'status'],
    ['feature=flying', 'feature'],
    ['version=newest', 'version'],
    ['limit=501', 'limit'],
    ['limit=1.5', 'limit'],
    ['cursor=abc', 'cursor'],
    ['include=all', 'include'],
  ])('?%s is rejected, naming the parameter', async (query, field) => {
    expect((await rollcall.admin.get(`/agents?${query}`)).body).toMatchObject({
      status: 400,
      field,
    });
  });

  test('an entry has its connection details and, with include=card, its card', async () => {
    const { body } = await rollcall.admin.get('/agents?skill=billing&include=card');
    expect(body).toEqual({
      total: 1,
      next: null,
      agents: [
        expect.objectContaining({
          id: 'legacy',
          owner: 'admin',
          url: 'legacy.example.com:50051',
          capabilities: ['billing', 'shop', expect.stringMatching(/^c-[0-9a-f]{12}$/)],
          card: (await rollcall.admin.get('/agents/legacy/card')).body,
          instances: [
            expect.objectContaining({
              tenant: 'acme',
              binding: 'GRPC',
              protocolVersion: '0.3',
              priority: 10,
              weight: 1,
            }),
          ],
        }),
      ],
    });
  });

  test('/capabilities returns the agent counts and DNS name of a capability', async () => {
    const all = (await rollcall.admin.get('/capabilities')).body;
    expect(all.capabilities).toContainEqual({
      name: 'shop',
      dnsName: '_a2a._tcp.shop.agents.internal',
      agents: 2,
      healthy: 1,
      offline: 1,
    });
  });

  test('the pages of /capabilities add up to the full list', async () => {
    const all = (await rollcall.admin.get('/capabilities')).body;
    const first = (await rollcall.admin.get('/capabilities?limit=4')).body;
    const second = (await rollcall.admin.get(`/capabilities?limit=4&cursor=${first.next}`)).body;
    expect([...first.capabilities, ...second.capabilities, second.next]).toEqual([
      ...all.capabilities,
      null,
    ]);
  });
});

test('the order is health, then id before name before tag, then priority', async () => {
  const { admin } = rollcall;
  const skills = {
    id: ['order'],
    name: [buildSkill('other', { name: 'Order' })],
    tag: [buildSkill('other', { tags: ['order'] })],
  };
  await admin.register({ card: buildCard('a-unknown', { skills: skills.id }), ttl: undefined });
  await admin.register({
    card: buildCard('b-assumed', { skills: skills.id }),
    probe: 'assume',
    priority: 0,
  });
  await admin.register({ card: buildCard('c-tag', { skills: skills.tag }), priority: 0 });
  await admin.register({ card: buildCard('d-name', { skills: skills.name }), priority: 0 });
  await admin.register({ card: buildCard('e-id', { skills: skills.id }), priority: 20 });
  await admin.register({ card: buildCard('f-id', { skills: skills.id }), priority: 5 });
  expect(await admin.listAgentIds('capability=order')).toEqual([
    'f-id',
    'e-id',
    'd-name',
    'c-tag',
    'b-assumed',
    'a-unknown',
  ]);
});

test('an entry lists only the matching instances, and takes its URL from the best', async () => {
  for (const [region, priority] of [
    ['eu', 20],
    ['us', 10],
  ]) {
    await rollcall.admin.register({
      card: buildCard('spread', { skills: ['spread'] }),
      endpoint: `https://${region}.example.com/`,
      labels: { region },
      priority,
    });
  }
  const getEntry = async (query: string) =>
    (await rollcall.admin.get(`/agents?capability=spread&${query}`)).body.agents[0];
  expect(await getEntry('')).toMatchObject({
    url: 'https://us.example.com/',
    instances: [{ priority: 10 }, { priority: 20 }],
  });
  expect(await getEntry('label=region=eu')).toMatchObject({
    url: 'https://eu.example.com/',
    instances: [{ priority: 20 }],
  });
});

test('pagination neither skips nor repeats agents during concurrent registrations and deletions', async () => {
  const { admin } = rollcall;
  const registerAgent = (id: string) =>
    admin.register({ card: buildCard(id, { skills: ['paged'] }) });
  const expectedIds = Array.from({ length: 40 }, (_, n) => `steady-${n + 10}`);
  await Promise.all(expectedIds.toReversed().map(registerAgent));

  const actualIds: string[] = [];
  let cursor = '';
  do {
    const { agents, next } = (await admin.get(`/agents?capability=paged&limit=7${cursor}`)).body;
    actualIds.push(...agents.map(({ id }) => id));
    cursor = next ? `&cursor=${next}` : '';
    await admin.delete(`/agents/${actualIds.at(-1)}?force=true`);
    await registerAgent(`earlier-${actualIds.length}`);
  } while (cursor);
  expect(actualIds).toEqual(expectedIds);
});

test('an ETag is valid until the response changes', async () => {
  const { admin } = rollcall;
  const path = '/agents?capability=tagged';
  const isNotModified = async (etag: string | null) =>
    (await admin.get(path, { 'if-none-match': `W/${etag}` })).status === 304;

  const emptyEtag = (await admin.get(path)).headers.get('etag');
  const { lease } = await admin.register({ card: buildCard('tagged', { skills: ['tagged'] }) });
  expect(await isNotModified(emptyEtag)).toBe(false);

  const etag = (await admin.get(path)).headers.get('etag');
  await admin.put(`/leases/${lease.id}`);
  await admin.register({ card: buildCard('unrelated') });
  expect(await isNotModified(etag)).toBe(true);
  await admin.delete('/agents/tagged?force=true');
  expect([await isNotModified(etag), await isNotModified(emptyEtag)]).toEqual([false, true]);
});
