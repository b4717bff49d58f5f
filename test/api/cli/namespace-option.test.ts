import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useChildProcesses } from '../../support/children.js';
import { runCli } from '../../support/command-host.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { spawnCli } from '../../support/processes.js';
import { ADMIN_SECRET } from '../../support/rollcall.js';
import { waitUntil } from '../../support/wait.js';

const rollcall = useRollcall();
const trackChild = useChildProcesses();
const startMock = useMocks();

const buildEnv = (env = {}) => ({
  ROLLCALL_URL: rollcall.url,
  ROLLCALL_ADMIN_SECRET: ADMIN_SECRET,
  ...env,
});
const run = (command: string, env = {}) => runCli(command.split(' '), buildEnv(env));
const readOutput = async (command: string, env = {}) => {
  const { code, stdout, stderr } = await run(command, env);
  if (code !== 0) throw new Error(`"${command}" exited with ${code}: ${stderr}`);
  return stdout;
};

/** Registers `name` in `default` and in `prod`. The card's version is the namespace. */
async function registerInBoth(name: string): Promise<void> {
  for (const namespace of ['default', 'prod']) {
    const card = buildCard(name, { version: namespace, skills: [name] });
    const body = { card, probe: 'none', ttl: 3600 };
    assertSuccess(await rollcall.admin.post(`/agents?namespace=${namespace}`, body));
  }
}

beforeAll(async () => {
  assertSuccess(await rollcall.admin.post('/namespaces', { name: 'prod' }));
  await registerInBoth('billing');
});

test('a list of the default namespace has no NAMESPACE column', async () => {
  expect(await readOutput('find billing')).toMatch(/^ID .*\nbilling .* default .*\n$/);
});

test('* lists equal ids of different namespaces', async () => {
  expect(await readOutput('find billing --namespace *')).toMatch(/^NAMESPACE +ID/);
  const agents = JSON.parse(await readOutput('find billing --namespace * --json'));
  expect(agents.map(({ namespace }: { namespace: string }) => namespace).sort()).toEqual([
    'default',
    'prod',
  ]);
});

test('--namespace takes precedence over ROLLCALL_NAMESPACE', async () => {
  const env = { ROLLCALL_NAMESPACE: 'prod' };
  expect(await readOutput('show billing', env)).toMatch(/^Namespace +prod$/m);
  expect(await readOutput('show billing -n default', env)).toMatch(/^Version +default$/m);
});

test('show --card prints the card of the selected namespace', async () => {
  expect(JSON.parse(await readOutput('show billing --card -n prod')).version).toBe('prod');
});

test.each([
  ['drain', { status: 'draining' }],
  ['deprecate', { deprecation: {} }],
  ['suspend', { reason: 'suspended' }],
])('%s changes only the agent in the selected namespace', async (command, expected) => {
  await registerInBoth(command);
  await readOutput(`${command} ${command} --namespace prod`);
  expect(await rollcall.admin.getAgent(`${command}?namespace=prod`)).toMatchObject(expected);
  expect(await rollcall.admin.getAgent(command)).not.toMatchObject(expected);
});

test('an empty --namespace is a usage error, and does not select the default', async () => {
  expect(await runCli(['remove', 'billing', '--force', '-n', ''], buildEnv())).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('must be a lowercase DNS label'),
  });
});

test('* is rejected by a command that changes one agent', async () => {
  expect(await run('remove billing --force -n *')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('one namespace'),
  });
});

test('the sidecar registers and releases in its namespace, and watch shows the key', async () => {
  const { url } = await startMock(() => buildCard('Sidecar', { skills: ['sidecar'] }));
  const watcher = trackChild(spawnCli(['watch', 'sidecar', '-n', '*'], buildEnv()));
  await waitUntil(() => expect(watcher.stdout).toContain('0 agent(s)'));
  const args = ['announce', url, '--probe', 'none', '--namespace', 'prod'];
  const sidecar = trackChild(spawnCli(args, buildEnv()));
  await waitUntil(() => expect(sidecar.stdout).toContain('Registered prod/sidecar as'));
  await waitUntil(() => expect(watcher.stdout).toContain('prod/sidecar  healthy'));
  await sidecar.kill('SIGTERM');
  await waitUntil(() => expect(watcher.stdout).toContain('prod/sidecar  left'));
});
