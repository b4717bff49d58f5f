import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { runCli } from '../../support/command-host.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { createTestKey } from '../../support/signing.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';

const rollcall = useRollcall();
const startMock = useMocks();
const { write } = useTemporaryDirectory();
const prodEnv = { ROLLCALL_NAMESPACE: 'prod' };

const run = (command: string, env = {}) => runCli(command.split(' '), { ...rollcall.env, ...env });
async function readOutput(command: string, env = {}) {
  const { code, stdout, stderr } = await run(command, env);
  if (code !== 0) throw new Error(`"${command}" exited with ${code}: ${stderr}`);
  return stdout;
}
const readJson = async (command: string, env = {}) =>
  JSON.parse(await readOutput(`${command} --json`, env));

/** Returns the client's environment variables. */
async function createClient(id: string, flags = '--namespace prod') {
  const { secret } = await readJson(`clients create ${id} ${flags}`);
  return { ROLLCALL_CLIENT_ID: id, ROLLCALL_CLIENT_SECRET: secret };
}

async function registerAs(owner: string, namespace: string, name: string) {
  const id = `${owner}-${namespace}-${name}`;
  const env = await createClient(id, `--owner ${owner} --namespace ${namespace}`);
  const api = await rollcall.anonymous.login(id, env.ROLLCALL_CLIENT_SECRET);
  await api.register({ card: buildCard(name, { skills: [name] }) });
  return env;
}

beforeAll(() => rollcall.admin.post('/namespaces', { name: 'prod' }).then(assertSuccess));

describe('namespaces', () => {
  it('creates one with its options', async () => {
    await readOutput(
      'namespaces add dev --anonymous-reads public --dns-network 10.0.0.0/8 --quota agents=2 watchers=0 --offline-retention 60',
    );
    expect(await readOutput('namespaces')).toMatch(
      /^dev +0 +public +10\.0\.0\.0\/8 +agents=2, watchers=0 +60 s$/m,
    );
  });

  it('removes only the options that are negated', async () => {
    await readOutput('namespaces create qa --quota agents=2 --offline-retention 60');
    expect(await readJson('namespaces update qa --no-quota')).toEqual({
      name: 'qa',
      agents: 0,
      anonymousReads: 'none',
      offlineRetentionSeconds: 60,
    });
  });

  it('deletes one', async () => {
    await readOutput('namespaces create temporary');
    await readOutput('namespaces delete temporary');
    expect(await readOutput('namespaces list')).not.toContain('temporary');
  });

  it.each([
    ['agents', 2, 'name=count'],
    ['agent=1', 1, 'agent'],
  ])('rejects --quota %s', async (quota, code, message) => {
    expect(await run(`namespaces create bad --quota ${quota}`)).toMatchObject({
      code,
      stderr: expect.stringContaining(message),
    });
  });
});

describe('clients', () => {
  it('sets the namespaces that whoami shows', async () => {
    const env = await createClient('reader', '--namespace prod --read-namespace default');
    expect(await readOutput('whoami', env)).toMatch(
      /^Id +reader$.*^Namespace +prod\nRead namespaces +default$/ms,
    );
  });

  it('clears the read namespaces, and keeps the namespace', async () => {
    await createClient('narrowed', '--namespace prod --read-namespace default');
    expect(await readJson('clients update narrowed --no-read-namespace')).toMatchObject({
      namespace: 'prod',
      readNamespaces: [],
    });
  });

  it('ignores ROLLCALL_NAMESPACE', async () => {
    expect((await readJson('clients create plain', prodEnv)).namespace).toBe('default');
  });
});

describe('rules', () => {
  it.each([
    ['require-verified', '--owner a b --capability c', { owners: ['a', 'b'], capabilities: ['c'] }],
    ['reserve-capability', '--capability c --owner a', { capability: 'c', owners: ['a'] }],
    ['confine-owner', '--owner a --host a.example', { owner: 'a', hosts: ['a.example'] }],
    ['require-scope', '--capability c --scope s', { capability: 'c', scope: 's' }],
  ])('creates a %s rule', async (type, flags, members) => {
    const { rule } = await readJson(`rules create ${type} --type ${type} ${flags}`);
    expect(rule).toEqual({ name: type, type, ...members });
  });

  it('rejects a second value for a member that takes one', async () => {
    expect(
      await run('rules create two --type require-scope --capability a b --scope s'),
    ).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('takes one --capability'),
    });
  });

  it('keeps the settings that an update does not name', async () => {
    await readOutput('rules create kept --type require-approval --owner a --capability x');
    await readOutput('rules update kept --owner b');
    expect(await readOutput('rules show kept')).toMatch(/owners=b capabilities=x\n$/);
    expect(await readOutput('rules update kept --no-capability')).toMatch(/owners=b\n$/);
  });

  it('names each hidden agent with its namespace', async () => {
    await registerAs('hr', 'prod', 'payroll');
    expect(
      await readOutput(
        'rules add hide --type require-scope --capability payroll --scope hr --dry-run',
      ),
    ).toContain('It hides: prod/payroll');
  });

  it('reports violations in a dry run, and stores nothing', async () => {
    await registerAs('unsigned', 'prod', 'violator');
    expect(
      await readOutput('rules add dry --type require-verified --owner unsigned --dry-run'),
    ).toMatch(/excludes 1 instance.*^prod +violator /ms);
    expect((await run('rules show dry')).code).toBe(3);
  });
});

describe('webhooks', () => {
  it('prints its secret only at creation', async () => {
    const { url } = await startMock(() => ({}));
    expect(await readOutput(`webhooks create alerts --url ${url} --event agent.deleted`)).toMatch(
      /^WEBHOOK_SECRET=whsec_\S+\n$/,
    );
    const list = await readOutput('webhooks');
    await readOutput('webhooks delete alerts');
    expect(list).toMatch(/^alerts .* agent\.deleted /m);
    expect(list).not.toContain('whsec_');
  });

  it('reads a secret from a file, and clears a filter', async () => {
    const { url } = await startMock(() => ({}));
    const secret = `whsec_${'A'.repeat(32)}`;
    const flags = `--url ${url} --agent a --secret-file ${write('secret', `${secret}\n`)}`;
    expect(await readJson(`webhooks create keyed ${flags}`)).toMatchObject({
      secret,
      agents: ['a'],
    });
    expect((await readJson('webhooks update keyed --no-agent')).agents).toEqual([]);
    await readOutput('webhooks delete keyed');
  });
});

describe('audit', () => {
  it("shows a team only its own agents' events", async () => {
    const env = await registerAs('billing', 'prod', 'invoicer');
    await registerAs('support', 'prod', 'triage');
    await readOutput('deprecate invoicer', env);
    const output = await readOutput('audit', env);
    expect(output).toMatch(/billing-prod-invoicer +\S+ +prod +invoicer +.*deprecation/);
    expect(output).not.toContain('triage');
  });

  it('continues from the cursor that it prints', async () => {
    const events = await readJson('audit --kind client --limit 2');
    const { stderr } = await run('audit --kind client --limit 1');
    const cursor = stderr.trim().split(' ').at(-1);
    expect(await readJson(`audit --kind client --limit 1 --cursor ${cursor}`)).toEqual([events[1]]);
  });

  it('reads pages until it has --limit events', async () => {
    const registry = await startMock(({ path }) => ({
      events: Array(Number(/limit=(\d+)/.exec(path)?.[1])).fill({}),
      next: 'older',
    }));
    const env = { ROLLCALL_URL: registry.url, ROLLCALL_TOKEN: 'token' };
    expect(await readJson('audit --limit 501', env)).toHaveLength(501);
    expect(registry.requests.map(({ path }) => path)).toEqual([
      '/audit?limit=500',
      '/audit?cursor=older&limit=1',
    ]);
  });
});

describe('remove --owner', () => {
  beforeAll(async () => {
    for (const namespace of ['default', 'prod']) await registerAs('leaver', namespace, 'left');
  });

  it('lists the agents in a dry run', async () => {
    expect(await readOutput('remove --owner leaver --force --dry-run -n *')).toBe(
      'Would delete left.\nWould delete prod/left.\n',
    );
  });

  it.each([
    ['remove', {}],
    ['remove left --owner leaver', {}],
    ['remove left --force --dry-run', {}],
    ['remove --owner leaver --force', { ROLLCALL_NAMESPACE: '*' }],
  ])('rejects "%s" with %j as a usage error', async (command, env) => {
    expect((await run(command, env)).code).toBe(2);
  });

  it('deletes only in the selected namespace', async () => {
    expect(await readOutput('remove --owner leaver --force', prodEnv)).toBe('Deleted prod/left.\n');
    expect(await rollcall.admin.listAgentIds('owner=leaver')).toEqual(['left']);
  });
});

test('approve lists the capabilities that are pending, as text', async () => {
  await readOutput('rules create review --type require-approval --capability reviewed');
  const card = buildCard('reviewed', { skills: ['reviewed'], version: '1\u001b[2J' });
  await rollcall.admin.register({ card });
  await readOutput('approve reviewed');
  await rollcall.admin.register({ card, capabilities: ['payments'] });
  const output = await readOutput('approve');
  expect(output).toMatch(/^reviewed +new capabilities .* payments /m);
  expect(output).not.toContain('\u001b');
});

describe.each([
  ['rules', () => '--type require-verified --owner nobody'],
  ['webhooks', () => `--url ${rollcall.url}/hook --agent none`],
  [
    'signers',
    async () => `--domain a.example --jwks ${write('keys', (await createTestKey()).jwks)}`,
  ],
])('the namespace of %s', (collection, getFlags) => {
  const getNamespace = async (name: string) =>
    (await readJson(collection)).find((item: { name: string }) => item.name === name).namespace;

  it('is not taken from ROLLCALL_NAMESPACE', async () => {
    await readOutput(`${collection} create global ${await getFlags()}`, prodEnv);
    await readOutput(`${collection} update global`, prodEnv);
    expect(await getNamespace('global')).toBeUndefined();
  });

  it('is set by --namespace, and removed by --no-namespace', async () => {
    await readOutput(`${collection} create scoped ${await getFlags()} --namespace prod`);
    expect(await readOutput(collection)).toMatch(/^global +\* .*^scoped +prod /ms);
    await readOutput(`${collection} update scoped --no-namespace`);
    expect(await getNamespace('scoped')).toBeUndefined();
  });
});
