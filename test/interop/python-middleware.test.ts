import { useChildProcesses } from '../support/children.js';
import { PYTHON } from '../support/clients-python.js';
import { useRollcall } from '../support/fixtures.js';
import { Child } from '../support/processes.js';
import { waitUntil } from '../support/wait.js';

const rollcall = useRollcall();
const trackChild = useChildProcesses();

function startServer(id: string, env = {}): Child {
  const args = ['test/support/drivers/asgi.py', id.replaceAll('-', '_')];
  return trackChild(new Child(PYTHON, args, { ...rollcall.env, ...env }));
}
const waitForLog = (server: Child, text: string) =>
  waitUntil(() => expect(server.stderr).toContain(text));
const getLookupStatus = async (id: string) => (await rollcall.admin.get(`/agents/${id}`)).status;

// uvicorn alone handles SIGINT, so only the lifespan's shutdown event can release the lease.
test.each([
  ['added', 'startup 0\nshutdown 0\n'],
  ['wrapped', 'startup 0\nshutdown 0\n'],
  ['rejects-lifespan', ''],
  ['ignores-lifespan', ''],
  ['responds-to-any-scope', ''],
  ['returns-after-startup', ''],
  ['configured-logging', ''],
])('announces from the end of startup to the start of shutdown: %s', async (id, stdout) => {
  const server = startServer(id);
  await waitForLog(server, `rollcall: Registered ${id}`);
  expect((await rollcall.admin.getAgent(id)).status).toBe('healthy');
  await server.kill('SIGINT');
  expect((await rollcall.admin.getAgent(id)).reason).toBe('lease_released');
  expect(server.stdout).toBe(stdout);
  expect(server.stderr).toContain('Application shutdown complete');
  expect(server.stderr.match(/rollcall: /g)).toHaveLength(1);
});

test('does not announce an application that reports a failed startup', async () => {
  const { code, stderr } = await startServer('fails-startup').result();
  expect(code).not.toBe(0);
  expect(stderr).toContain('RuntimeError: No database');
  expect(await getLookupStatus('fails-startup')).toBe(404);
});

test('logs why it does not announce an application that raises during startup', async () => {
  const server = startServer('raises-during-startup');
  await waitForLog(server, 'Uvicorn running');
  expect(server.stderr).toContain('not announced, because its lifespan failed: No database.');
  expect(await getLookupStatus('raises-during-startup')).toBe(404);
});

test('fails the startup if a setting is malformed', async () => {
  const { code, stderr } = await startServer('added', { ROLLCALL_URL: 'registry' }).result();
  expect(code).not.toBe(0);
  expect(stderr).toContain('rollcall: The registry URL (ROLLCALL_URL) must be');
});

test('warns at the first request if the server sends no lifespan event', async () => {
  const server = startServer('lifespan-off');
  await waitForLog(server, 'Press CTRL+C');
  const [url = ''] = /http:\/\/127\.0\.0\.1:\d+/.exec(server.stderr) ?? [];
  expect((await fetch(url)).status).toBe(404);
  await waitForLog(server, 'AnnounceMiddleware received no lifespan event');
});

test('a synchronous health check that hangs blocks neither renewals nor the exit', async () => {
  const server = startServer('blocking-check');
  await waitForLog(server, 'failed: no result within 2 s');
  expect((await rollcall.admin.getAgent('blocking-check')).reason).toBe('reported_unhealthy');
  await server.kill('SIGINT');
  expect((await rollcall.admin.getAgent('blocking-check')).reason).toBe('lease_released');
});
