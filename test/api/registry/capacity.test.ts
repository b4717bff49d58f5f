import { assertSuccess, type Api, type ApiResponse } from '../../support/api.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import { getUniqueWord } from '../../support/costly-registrations.js';
import { waitUntil } from '../../support/wait.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { scrapeMetrics } from '../../support/metrics.js';

const MIB = 1024 * 1024;
const mock = useMocks();

const createBody = (id: string, tagCount = 0) => {
  const tags = Array.from({ length: tagCount }, (_, index) => getUniqueWord(index));
  return {
    card: buildCard(id, { skills: [buildSkill('work', { tags })] }),
    probe: 'none',
    ttl: 3600,
  };
};

const countStatuses = (responses: ApiResponse[], status: number): number =>
  responses.filter((response) => response.status === status).length;

/** Registers smaller and smaller agents until the smallest is rejected, and returns that response. */
async function fillToLimit(api: Api, prefix: string): Promise<ApiResponse | undefined> {
  let response: ApiResponse | undefined;
  for (const tagCount of [1000, 100, 0]) {
    for (let index = 0; index < 100; index++) {
      response = await api.post('/agents', createBody(`${prefix}-${tagCount}-${index}`, tagCount));
      if (response.status !== 201) break;
    }
  }
  return response;
}

describe('ROLLCALL_MAX_AGENTS', () => {
  const rollcall = useRollcall({ ROLLCALL_MAX_AGENTS: '5' });
  const registerConcurrently = (api: Api, prefix: string): Promise<ApiResponse[]> =>
    Promise.all(
      Array.from({ length: 12 }, (_, n) => api.post('/agents', createBody(`${prefix}-${n}`))),
    );

  test('gives an owner half, rounded up, and the admin the rest, under concurrent requests', async () => {
    const ownerResponses = await registerConcurrently(await rollcall.createClient('team'), 'team');
    expect([countStatuses(ownerResponses, 201), countStatuses(ownerResponses, 409)]).toEqual([
      3, 9,
    ]);
    expect(ownerResponses.find(({ status }) => status === 409)?.body).toMatchObject({
      code: 'limit_reached',
      detail: expect.stringMatching(/owner "team" has 3 agents.*half of ROLLCALL_MAX_AGENTS/),
    });
    expect(countStatuses(await registerConcurrently(rollcall.admin, 'admin'), 201)).toBe(2);
  });

  test('admits one of several concurrent credentials for one owner and origin', async () => {
    const body = { origin: 'https://agents.example.com', owner: 'team', headers: { key: 'a' } };
    const responses = await Promise.all(
      Array.from({ length: 12 }, (_, n) => rollcall.admin.put(`/credentials/name-${n}`, body)),
    );
    expect([countStatuses(responses, 200), countStatuses(responses, 409)]).toEqual([1, 11]);
  });
});

describe('at ROLLCALL_MAX_MEMORY_MB', () => {
  const rollcall = useRollcall({ ROLLCALL_MAX_MEMORY_MB: '2' });
  let team: Api;
  let rejections: (ApiResponse | undefined)[];

  beforeAll(async () => {
    team = await rollcall.createClient('team');
    await team.register(createBody('existing'));
    rejections = [await fillToLimit(team, 'team'), await fillToLimit(rollcall.admin, 'admin')];
  });

  test('an owner is rejected at half the limit and the admin at the full limit, naming the setting', async () => {
    expect(
      rejections.map((response) => [response?.status, response?.body.code, response?.body.detail]),
    ).toEqual([
      [
        409,
        'limit_reached',
        expect.stringMatching(/"team".*half of ROLLCALL_MAX_MEMORY_MB \(2 MiB\)/),
      ],
      [409, 'limit_reached', expect.stringMatching(/already use .* of ROLLCALL_MAX_MEMORY_MB/)],
    ]);
  });

  test('/metrics shows the usage, the limit and the largest share', async () => {
    const series = await scrapeMetrics(rollcall.admin);
    expect(series.rollcall_agent_memory_limit_bytes).toBe(2 * MIB);
    expect(series.rollcall_agent_memory_bytes).toBeGreaterThan(1.95 * MIB);
    expect(series.rollcall_agent_memory_bytes).toBeLessThanOrEqual(2 * MIB);
    expect(series['rollcall_owner_share_usage_ratio{limit="memory"}']).toBeCloseTo(1, 1);
  });

  test('an existing agent cannot grow by a large card', async () => {
    expect((await team.post('/agents', createBody('existing', 1000))).status).toBe(409);
  });

  test('an existing agent can add an instance, from the reserve', async () => {
    const body = { ...createBody('existing'), endpoint: 'https://second.example.com/' };
    expect((await team.post('/agents', body)).status).toBe(200);
  });

  test('deleting an agent frees its memory', async () => {
    assertSuccess(await team.delete('/agents/team-1000-0?force=true'));
    expect((await team.post('/agents', createBody('replacement', 100))).status).toBe(201);
  });

  test('a deregistered agent can register again after others have reached the limit', async () => {
    assertSuccess(await team.delete('/agents/team-1000-1?force=true'));
    const body = { ...createBody('returning'), labels: { region: 'eu', zone: 'b' } };
    let { lease } = await team.register(body);
    for (let round = 0; round < 3; round++) {
      await fillToLimit(rollcall.admin, `filler-${round}`);
      assertSuccess(await team.delete(`/leases/${lease.id}`));
      const usedBytes = (await scrapeMetrics(rollcall.admin)).rollcall_agent_memory_bytes;
      ({ lease } = await team.register(body));
      expect((await scrapeMetrics(rollcall.admin)).rollcall_agent_memory_bytes).toBeLessThanOrEqual(
        usedBytes,
      );
    }
  });

  describe('after the limit is lowered below the usage', () => {
    beforeAll(() => rollcall.restart({ ROLLCALL_MAX_MEMORY_MB: '1' }));

    test('stored agents are loaded', async () => {
      expect((await scrapeMetrics(rollcall.admin)).rollcall_agent_memory_bytes).toBeGreaterThan(
        1.5 * MIB,
      );
    });

    test('an existing agent can register, renew, drain, release and be suspended', async () => {
      const { lease, instanceId } = await team.register(createBody('existing'));
      const responses = [
        await team.put(`/leases/${lease.id}`),
        await team.patch(`/agents/existing/instances/${instanceId}`, { draining: true }),
        await team.delete(`/leases/${lease.id}`),
        await rollcall.admin.patch('/agents/existing', {
          suspended: true,
          reason: 'Under review.',
        }),
      ];
      expect(responses.map(({ status }) => status)).toEqual([200, 200, 204, 200]);
    });
  });
});

describe('the memory limit', () => {
  const rollcall = useRollcall({ ROLLCALL_MAX_MEMORY_MB: '2' });
  const buildLargeCard = (id: string): object => createBody(id, 9000).card;

  test('rejects a refreshed card that does not fit, and keeps the old one', async () => {
    let servedCard: object = createBody('refreshed').card;
    const { url } = await mock(() => servedCard);
    await rollcall.admin.register({ cardUrl: `${url}/card.json` });
    servedCard = {
      ...buildLargeCard('refreshed'),
      defaultInputModes: Array.from({ length: 20_000 }, (_, n) => `a/${n}`),
    };
    const { instances } = assertSuccess(await rollcall.admin.post('/agents/refreshed/refresh'));
    expect(instances).toMatchObject([
      { result: 'failed', error: expect.stringContaining('ROLLCALL_MAX_MEMORY_MB') },
    ]);
    expect((await rollcall.admin.getAgent('refreshed')).capabilities).toEqual(['work']);
  });

  test("limits a source to its owner's share", async () => {
    const entry = {
      identifier: 'urn:air:example.com:agent:large',
      displayName: 'large',
      type: 'application/a2a-agent-card+json',
      data: createBody('large', 7000).card,
    };
    const { url } = await mock(() => ({ specVersion: '1.0', entries: [entry] }));
    assertSuccess(
      await rollcall.admin.post('/sources', {
        name: 'site',
        type: 'ard',
        url: `${url}/ard.json`,
        probe: 'none',
      }),
    );
    await waitUntil(async () =>
      expect((await rollcall.admin.get('/sources')).text).toMatch(
        /source\/site.*half of ROLLCALL_MAX_MEMORY_MB/,
      ),
    );
  });
});
