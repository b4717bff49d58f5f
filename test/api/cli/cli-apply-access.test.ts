import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { buildCard } from '../../support/cards.js';
import { useChildProcesses } from '../../support/children.js';
import { runCli } from '../../support/command-host.js';
import { waitUntil } from '../../support/wait.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { useGateways } from '../../support/gateway.js';
import { spawnCli } from '../../support/processes.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';
import { createTestKey } from '../../support/signing.js';

interface Result {
  id?: string;
  outcome: string;
  error?: string;
  secret?: string;
}

const rollcall = useRollcall();
const gateway = useGateways(rollcall);
const mock = useMocks();
const trackProcess = useChildProcesses();
const { directory, write } = useTemporaryDirectory();
const RULE = { name: 'payroll', type: 'require-scope', capability: 'payroll', scope: 'hr' };
let fileCount = 0;

function writeYaml(content: string | object): string {
  return write(`${fileCount++}.yaml`, typeof content === 'string' ? content : stringify(content));
}

async function runApply(paths: string[], flags: string[] = [], env = {}) {
  const args = ['apply', '--json', '--probe', 'none', ...flags, '-f', ...paths];
  const { code, stdout } = await runCli(args, { ...rollcall.env, ...env });
  return { code, results: JSON.parse(stdout) as Result[] };
}

/** Also asserts that a dry run predicts the exit code and every outcome. */
async function planAndApply(paths: string[], flags: string[] = [], env = {}) {
  const planned = await runApply(paths, [...flags, '--dry-run'], env);
  const applied = await runApply(paths, flags, env);
  const summariseRun = ({ code, results }: typeof applied) => [
    code,
    ...results.map(({ id, outcome }) => `${id} ${outcome}`).sort(),
  ];
  expect(summariseRun(planned)).toEqual(summariseRun(applied));
  return applied;
}

const getStatus = async (id: string) => (await rollcall.admin.get(`/agents/${id}`)).status;

describe('visibility', () => {
  it('is never widened by --visibility or --scope', async () => {
    const path = writeYaml([
      buildCard('Bare', { visibility: 'restricted' }),
      buildCard('Private', { visibility: 'private' }),
      buildCard('Card scopes', { scopes: ['hr'] }),
      { card: buildCard('Wrapped', { visibility: 'restricted' }), weight: 2 },
      { card: buildCard('Item scopes'), scopes: ['hr'] },
      buildCard('Internal', { visibility: 'internal' }),
      buildCard('Open'),
    ]);
    const flags = ['--visibility', 'public', '--scope', 'all'];
    const { results } = await planAndApply([path], flags);
    const agents = await Promise.all(results.map(({ id = '' }) => rollcall.admin.getAgent(id)));
    expect(agents.map(({ visibility, scopes }) => `${visibility} ${scopes}`)).toEqual([
      'restricted all',
      'restricted all',
      'restricted hr',
      'restricted all',
      'restricted hr',
      'internal all',
      'public all',
    ]);
    const repeated = await planAndApply([path], flags);
    expect(repeated.results.map(({ outcome }) => outcome)).toEqual(Array(7).fill('unchanged'));
  });

  it('is restricted by a card that is already registered without that option', async () => {
    const legacy = buildCard('Legacy', { visibility: 'restricted' });
    await rollcall.admin.register({ card: legacy, visibility: 'internal', ttl: undefined });
    await planAndApply([writeYaml([legacy])]);
    expect((await rollcall.admin.getAgent('legacy')).visibility).toBe('restricted');
  });

  it('is widened by --visibility if the item does not restrict it', async () => {
    const path = writeYaml([buildCard('Narrow')]);
    await runApply([path], ['--visibility', 'restricted']);
    const { results } = await planAndApply([path], ['--visibility', 'public']);
    expect(results).toMatchObject([{ outcome: 'updated' }]);
    expect((await rollcall.admin.getAgent('narrow')).visibility).toBe('public');
  });

  it('is not published by another item when the item that restricts the agent fails', async () => {
    const path = writeYaml([
      { card: buildCard('Split'), endpoint: 'https://a.example.com/' },
      {
        card: buildCard('Split'),
        visibility: 'restricted',
        probe: 'a2a',
        endpoint: 'http://10.0.0.1/',
      },
    ]);
    expect((await runApply([path])).results).toMatchObject([
      { outcome: 'skipped' },
      { outcome: 'failed' },
    ]);
    expect(await getStatus('split')).toBe(404);
  });

  it('is not widened by --visibility for a card that the registry fetches', async () => {
    const host = await mock(({ path }) =>
      path === '/closed.json'
        ? buildCard('Closed', { visibility: 'restricted' })
        : buildCard('Fetched'),
    );
    const items = ['closed', 'open'].map((name) => ({ cardUrl: `${host.url}/${name}.json` }));
    await runApply([writeYaml(items)], ['--visibility', 'public']);
    expect((await rollcall.admin.getAgent('closed')).visibility).toBe('restricted');
    expect((await rollcall.admin.getAgent('fetched')).visibility).toBe('public');
  });

  it('is not widened by the flag of the sidecar', async () => {
    const path = writeYaml(buildCard('Sidecar', { visibility: 'restricted' }));
    trackProcess(
      spawnCli(['announce', path, '--probe', 'none', '--visibility', 'public'], rollcall.env),
    );
    const agent = await waitUntil(() => rollcall.admin.getAgent('sidecar'));
    expect(agent.visibility).toBe('restricted');
  });

  it.each(['apply -f', 'announce'])('is rejected by %s when it is misspelt', async (command) => {
    const path = writeYaml(buildCard('Misspelt', { visibilty: 'restricted' }));
    const child = trackProcess(
      spawnCli([...command.split(' '), path, '--probe', 'none'], rollcall.env),
    );
    expect(await child.result()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('"visibilty"'),
    });
    expect(await getStatus('misspelt')).toBe(404);
  });
});

describe('agents in another file', () => {
  const signer = { name: 'acme', domains: ['example.com'] };
  const reservation = { name: 'r', type: 'reserve-capability', capability: 'x', signers: ['none'] };

  it.each([
    ['a mistyped rule', { rules: [{ ...RULE, type: 'require_scope' }] }],
    ['a misspelt section', { Rules: [RULE] }],
    ['a signer without keys', { signers: [signer] }],
    ['a rule with an unknown signer', { rules: [reservation] }],
    ['a file that does not parse', 'rules:\n  - name: [payroll\n'],
  ])('are skipped after %s', async (title, content) => {
    const id = title.replaceAll(' ', '-');
    const broken = writeYaml(content);
    const { code, results } = await planAndApply([writeYaml(buildCard(id)), broken]);
    expect([code, results]).toMatchObject([
      1,
      [{ outcome: 'failed' }, { outcome: 'skipped', error: expect.stringContaining(broken) }],
    ]);
    expect(await getStatus(id)).toBe(404);
  });

  it('are covered by a rule in a directory behind a symbolic link', async () => {
    const [root, linked] = [join(directory, 'root'), join(directory, 'linked')];
    for (const path of [root, linked]) mkdirSync(path);
    symlinkSync(linked, join(root, 'policy'));
    symlinkSync(root, join(linked, 'cycle'));
    write('linked/rules.json', { rules: [RULE] });
    write('root/agent.json', buildCard('Linked'));
    expect((await runApply([root])).results).toMatchObject([{ id: 'payroll' }, { id: 'linked' }]);
  });
});

test('agents are skipped when the caller lacks the admin scope for a rule', async () => {
  const { token } = await rollcall.createClient('writer');
  const path = writeYaml({
    rules: [RULE],
    agents: [buildCard('Payslips', { skills: ['payroll'] })],
  });
  const { results } = await planAndApply([path], [], { ROLLCALL_TOKEN: token });
  expect(results).toMatchObject([{ outcome: 'failed' }, { outcome: 'skipped' }]);
  expect(await getStatus('payslips')).toBe(404);
});

test('a source is skipped after a failed rule, since it imports agents', async () => {
  const source = { name: 'peer', type: 'ard', url: rollcall.url };
  const path = writeYaml({ rules: [{ ...RULE, type: 'scope' }], sources: [source] });
  expect((await runApply([path])).results).toMatchObject([{}, { outcome: 'skipped' }]);
});

test('a dry run reports a new agent with two instances as created once', async () => {
  const items = ['a', 'b'].map((host) =>
    buildCard('Twin', { url: `https://${host}.example.com/` }),
  );
  expect((await planAndApply([writeYaml(items)])).code).toBe(0);
});

test("a new client's secret is printed even if the registry then becomes unavailable", async () => {
  const proxy = await gateway();
  proxy.failOnce('POST /apply/agents', 500, 'internal');
  const path = writeYaml({
    clients: [{ id: 'ci', scopes: ['x'] }],
    agents: [buildCard('Unlucky')],
  });
  expect(await runApply([path], [], { ROLLCALL_URL: proxy.url })).toMatchObject({
    code: 4,
    results: [{ id: 'ci', secret: expect.any(String) }],
  });
});

test('an unrelated card with the same name fails, in the same run and in a later one', async () => {
  const [first, second] = ['rooms', 'wages'].map((skill) =>
    buildCard('Helper', {
      description: skill,
      skills: [skill],
      url: `https://${skill}.example.com/`,
    }),
  );
  const conflict = { outcome: 'failed', error: expect.stringContaining('"id"') };
  const { results } = await planAndApply([writeYaml([first, second])]);
  expect(results).toMatchObject([{ outcome: 'created' }, conflict]);
  expect((await planAndApply([writeYaml([second])])).results).toMatchObject([conflict]);
});

test("a signer's owners are set by flag or file, and cleared when omitted", async () => {
  const { jwks } = await createTestKey();
  const signer = { name: 'owned', domains: ['example.com'], jwks };
  const runSigners = async (...args: string[]) =>
    JSON.parse((await runCli(['signers', ...args, '--json'], rollcall.env)).stdout);
  await runApply([writeYaml({ signers: [{ ...signer, owners: ['a'] }] })]);
  await runApply([writeYaml({ signers: [{ ...signer, domains: ['example.org'] }] })]);
  expect(await runSigners('list')).toMatchObject([{ domains: ['example.org'], owners: [] }]);
  expect((await runSigners('update', 'owned', '--owner', 'b', 'c')).owners).toEqual(['b', 'c']);
  expect((await runSigners('update', 'owned', '--no-owner')).owners).toEqual([]);
});

test('the sidecar logs a drain, and the return to discovery', async () => {
  const args = [
    'announce',
    writeYaml(buildCard('Drained')),
    '--probe',
    'none',
    '--ttl',
    '3',
    '--json',
  ];
  const child = trackProcess(spawnCli(args, rollcall.env));
  const [{ id }] = (await waitUntil(() => rollcall.admin.getAgent('drained'))).instances;
  await rollcall.admin.patch(`/agents/drained/instances/${id}`, { draining: true });
  await waitUntil(() => expect(child.stderr).toContain('is not discoverable (draining)'));
  await rollcall.admin.patch(`/agents/drained/instances/${id}`, { draining: false });
  await waitUntil(() => expect(child.stderr).toMatch(/^.*\n.*no longer excluded.*\n$/));
});
