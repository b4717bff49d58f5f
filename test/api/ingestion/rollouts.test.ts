import { join } from 'node:path';
import { findByDns } from '../../../clients/typescript/src/dns.js';
import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { createDatabase } from '../../support/databases.js';
import { runCliCommand } from '../../support/exports.js';
import { useRollcall } from '../../support/fixtures.js';
import { spawnCli } from '../../support/processes.js';
import { connectMcpClient } from '../../support/protocols.js';
import { Rollcall } from '../../support/rollcall.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';
import { Rollcall as Client } from '../../../clients/typescript/src/rollcall.js';

const rollcall = useRollcall({ ROLLCALL_RATE_LIMIT: '0' });
const { directory } = useTemporaryDirectory();

function registerInstance(id: string, host: string, version: string, options = {}, api?: Api) {
  const card = buildCard(id, { url: `https://${host}.example.com/`, version, skills: [id] });
  return (api ?? rollcall.admin).register({ id, card, ...options });
}

/** Registers three instances of 1.0.0, and one of 2.0.0 whose registration it returns. */
async function deployCanary(id: string, canaryOptions = {}) {
  for (const host of ['a', 'b', 'c'])
    await registerInstance(id, host, '1.0.0', { labels: { host } });
  return registerInstance(id, 'canary', '2.0.0', canaryOptions);
}

const patchAgent = async (id: string, body: unknown) =>
  assertSuccess(await rollcall.admin.patch(`/agents/${id}`, body));
const setSplit = (id: string, percent = 10) =>
  patchAgent(id, { trafficSplit: { '2.0.0': percent } });
const formatWeights = ({ instances }) =>
  instances
    .map(({ version, weight }) => `${version}:${weight}`)
    .sort()
    .join(' ');
const readWeights = async (id: string) => formatWeights(await rollcall.admin.getAgent(id));
const runCli = (...args: string[]) => spawnCli(args, rollcall.env).result();

const SPLIT_WEIGHTS = '1.0.0:3 1.0.0:3 1.0.0:3 2.0.0:1';
const OWN_WEIGHTS = '1.0.0:1 1.0.0:1 1.0.0:1 2.0.0:1';

describe('a traffic split', () => {
  test('shows as weights in the response, the list and the detail, until it is cleared', async () => {
    await deployCanary('shown');
    const response = await setSplit('shown');
    const [listed] = (await rollcall.admin.get('/agents?capability=shown')).body.agents;
    expect(response).toEqual(listed);
    expect(listed).toMatchObject({
      trafficSplit: { '2.0.0': 10 },
      instances: Array(4).fill({ baseWeight: 1 }),
    });
    expect([formatWeights(listed), await readWeights('shown')]).toEqual([
      SPLIT_WEIGHTS,
      SPLIT_WEIGHTS,
    ]);

    const cleared = await patchAgent('shown', { trafficSplit: null });
    expect(formatWeights(cleared)).toBe(OWN_WEIGHTS);
    expect(JSON.stringify(cleared)).not.toMatch(/trafficSplit|baseWeight/);
  });

  test('can be set before its version registers, with a warning', async () => {
    await registerInstance('early', 'a', '1.0.0');
    expect((await setSplit('early')).warnings).toEqual([
      {
        code: 'unknown_version',
        path: 'trafficSplit.2.0.0',
        message: 'No instance has version "2.0.0". Registered versions: "1.0.0".',
      },
    ]);
    expect(formatWeights((await registerInstance('early', 'b', '2.0.0')).agent)).toBe(
      '1.0.0:9 2.0.0:1',
    );
  });

  test.each([
    ['backup', { priority: 20 }, 'gets no traffic'],
    ['preferred', { priority: 5 }, 'gets all traffic'],
    ['weightless', { weight: 0 }, 'gets no traffic'],
  ])('warns that it has no effect on a %s canary', async (id, options, message) => {
    await deployCanary(id, options);
    expect((await setSplit(id)).warnings).toMatchObject([
      { code: 'split_ineffective', message: expect.stringContaining(message) },
    ]);
  });

  test('moves the share of an unhealthy version to the others and back, and watchers see it', async () => {
    const { lease } = await deployCanary('failing');
    await setSplit('failing');
    const events = new Client({ url: rollcall.url, token: rollcall.admin.token }).watch('failing');
    const readNextWeights = async () => {
      for (;;) {
        const { value } = await events.next();
        if (value?.type === 'snapshot') return value.agents.map(formatWeights).join();
        if (value?.type === 'put') return formatWeights(value.agent);
      }
    };
    try {
      expect(await readNextWeights()).toBe(SPLIT_WEIGHTS);
      await rollcall.admin.put(`/leases/${lease.id}`, { health: 'unhealthy' });
      expect(await readNextWeights()).toBe('1.0.0:1 1.0.0:1 1.0.0:1');
      expect(await readWeights('failing')).toBe('1.0.0:1 1.0.0:1 1.0.0:1 2.0.0:0');
      await rollcall.admin.put(`/leases/${lease.id}`, { health: 'healthy' });
      expect(await readNextWeights()).toBe(SPLIT_WEIGHTS);
    } finally {
      await events.return();
    }
  });

  test('holds among the instances that pass a filter', async () => {
    await deployCanary('filtered', { labels: { host: 'a' } });
    await setSplit('filtered');
    const { agents } = (await rollcall.admin.get('/agents?capability=filtered&label=host=a')).body;
    expect(agents.map(formatWeights)).toEqual(['1.0.0:9 2.0.0:1']);
  });

  test("makes the version with the largest percentage the entry's own", async () => {
    await deployCanary('promoted');
    expect(await setSplit('promoted', 100)).toMatchObject({
      version: '2.0.0',
      url: 'https://canary.example.com/',
    });
    expect(await setSplit('promoted', 0)).toMatchObject({ version: '1.0.0' });
  });

  test('gives findByDns weights that are comparable between agents', async () => {
    await deployCanary('browsed');
    await setSplit('browsed');
    const agents = await findByDns('browsed', { servers: [`127.0.0.1:${rollcall.dnsPort}`] });
    expect(agents[0]?.instances.map(({ weight }) => weight).sort((a, b) => a - b)).toEqual([
      0.4, 1.2, 1.2, 1.2,
    ]);
  });

  test('accepts the version __proto__, and the audit trail has it', async () => {
    await registerInstance('odd', 'a', 'constructor');
    await registerInstance('odd', 'b', '__proto__');
    expect(formatWeights(await patchAgent('odd', '{"trafficSplit":{"__proto__":10}}'))).toBe(
      '__proto__:1 constructor:9',
    );
    expect((await rollcall.admin.get('/audit?limit=500')).text).toContain(
      '"trafficSplit":{"__proto__":10}',
    );
  });
});

describe('PATCH /agents/{id}', () => {
  beforeAll(() => registerInstance('strict', 'a', '1.0.0'));

  test.each([
    [{ trafficSplit: { a: 60, b: 50 } }, 'trafficSplit: the percentages sum to 110'],
    [{ trafficSplit: { a: -1 } }, 'trafficSplit.a: must be a number from 0 to 100'],
    [{ trafficSplit: { a: '10' } }, 'trafficSplit.a: must be a number'],
    [{ trafficSplit: { a: 0.001 } }, 'at most 2 decimals'],
    [{ trafficSplit: { '': 1 } }, 'a version must have 1 to 256 characters'],
    [{ trafficSplit: [10] }, 'must be an object'],
    [{ trafficSplit: Object.fromEntries(Array(21).fill(1).entries()) }, 'at most 20 versions'],
    [{ deprecation: { sunset: '2030-02-30' } }, 'deprecation.sunset: must be a date'],
    [{ deprecation: { successor: 'strict' } }, 'must be an agent other than'],
    [{ deprecation: { reason: 'a' } }, '"deprecation.reason" is not a known name'],
  ])('rejects %j', async (body, detail) => {
    const response = await rollcall.admin.patch('/agents/strict', body);
    expect(response.body.detail).toContain(detail);
    expect([400, 422]).toContain(response.status);
  });

  test('only the owner or an admin may split, deprecate or drain a version', async () => {
    const team = await rollcall.createClient('team');
    await registerInstance('owned', 'a', '1.0.0', {}, team);
    const getStatuses = async (id: string) => [
      (await team.patch(`/agents/${id}`, { trafficSplit: { a: 1 } })).status,
      (await team.patch(`/agents/${id}`, { deprecation: {} })).status,
      (await team.patch(`/agents/${id}/instances?version=1.0.0`, { draining: true })).status,
    ];
    expect(await getStatuses('owned')).toEqual([200, 200, 200]);
    expect(await getStatuses('strict')).toEqual([403, 403, 403]);
  });

  test('a hidden successor gets the same warning as a missing one', async () => {
    const team = await rollcall.createClient('curious');
    await registerInstance('retiring', 'a', '1.0.0', {}, team);
    await registerInstance('hidden', 'a', '1.0.0', { scopes: ['secret'] });
    const getCodes = async (successor: string) =>
      (await team.patch('/agents/retiring', { deprecation: { successor } })).body.warnings?.map(
        ({ code }) => code,
      );
    expect(await getCodes('hidden')).toEqual(['unknown_successor']);
    expect(await getCodes('missing')).toEqual(['unknown_successor']);
    expect(await getCodes('strict')).toBeUndefined();
  });
});

describe('the CLI', () => {
  test('split sets, shows and clears a split', async () => {
    await deployCanary('cli-split');
    const set = await runCli('split', 'cli-split', '2.0.0=10', '3.0=5%');
    expect(set.stderr).toContain('No instance has version "3.0"');
    expect(set.stdout.trim().split('\n')).toEqual([
      'VERSION  SPLIT  ACTUAL  HEALTHY',
      '1.0.0    rest   90%     3/3',
      '2.0.0    10%    10%     1/1',
      '3.0      5%     0%      0/0',
    ]);
    expect((await runCli('split', 'cli-split')).stdout).toBe(set.stdout);
    expect((await runCli('split', 'cli-split', '--clear')).stdout).toMatch(
      /no traffic split.*2\.0\.0 +- +25%/s,
    );
  });

  test('drain --version drains that version only, and --undo reverts it', async () => {
    await deployCanary('cli-drain');
    const drain = async (...args: string[]) =>
      JSON.parse(
        (await runCli('drain', 'cli-drain', '--version', '1.0.0', '--json', ...args)).stdout,
      )
        .instances.filter(({ status }) => status === 'draining')
        .map(({ version }) => version);
    expect(await drain()).toEqual(['1.0.0', '1.0.0', '1.0.0']);
    expect(await drain('--undo')).toEqual([]);
    expect((await runCli('drain', 'cli-drain', '--version', '2')).stderr).toContain(
      'No instance has version "2"',
    );
  });

  test('deprecate marks an agent in find, as printable text, until --undo', async () => {
    await deployCanary('cli-old');
    const { stdout } = await runCli(
      'deprecate',
      'cli-old',
      '--sunset',
      '2030-06-30',
      '--message',
      'Go\u001b[2J\naway',
    );
    expect(stdout).toBe('cli-old is deprecated, sunset 2030-06-30: Go [2J away\n');
    expect((await runCli('find', 'cli-old')).stdout).toMatch(
      /healthy,deprecated .*(1\.0\.0,2\.0\.0|2\.0\.0,1\.0\.0)/,
    );
    expect((await runCli('deprecate', 'cli-old', '--undo')).stdout).toBe(
      'cli-old is not deprecated\n',
    );
  });
});

test('find_agents shows a deprecation to models', async () => {
  await registerInstance('modelled', 'a', '1.0.0');
  await patchAgent('modelled', { deprecation: { message: 'Use another.' } });
  const client = await connectMcpClient(rollcall.admin);
  try {
    const result = await client.callTool({
      name: 'find_agents',
      arguments: { capability: 'modelled' },
    });
    expect(result.structuredContent).toMatchObject({
      agents: [{ deprecation: { message: 'Use another.' } }],
    });
  } finally {
    await client.close();
  }
});

test('a split and a deprecation survive going offline, a new registration, and export and import', async () => {
  const rollout = {
    trafficSplit: { '2.0.0': 10 },
    deprecation: { sunset: '2030-06-30T12:00:00Z' },
  };
  const { lease } = await registerInstance('durable', 'a', '1.0.0');
  await patchAgent('durable', rollout);
  await rollcall.admin.delete(`/leases/${lease.id}`);
  await deployCanary('durable');

  const [file, target] = [join(directory, 'export.jsonl.gz'), await createDatabase()];
  await runCliCommand(['export', file], rollcall.env);
  await runCliCommand(['import', file], target.env);
  const restored = await Rollcall.start(target.env);
  try {
    const agent = await restored.admin.getAgent('durable');
    expect(agent).toMatchObject(rollout);
    expect(formatWeights(agent)).toBe(SPLIT_WEIGHTS);
  } finally {
    await restored.stop();
    await target.remove();
  }
});
