import { useChildProcesses } from '../support/children.js';
import { PYTHON } from '../support/clients-python.js';
import { useRollcall } from '../support/fixtures.js';
import { Child } from '../support/processes.js';
import { ADMIN_SECRET } from '../support/rollcall.js';

const rollcall = useRollcall();
const trackChild = useChildProcesses();

async function runScenario(scenario: string, signal: string) {
  const env = { ROLLCALL_URL: rollcall.url, ROLLCALL_ADMIN_SECRET: ADMIN_SECRET };
  const child = trackChild(
    new Child(PYTHON, ['test/support/drivers/shutdown.py', scenario, signal], env),
  );
  const { code, stdout } = await child.result();
  const agentId = `${scenario}-${signal}`.toLowerCase().replaceAll('_', '-');
  const agent = await rollcall.admin.getAgent(agentId);
  return { exit: code ?? child.process.signalCode, stdout: stdout.trim(), agent };
}

test.each([
  ['several_announcements', 'SIGTERM', 'SIGTERM', ''],
  ['blocked_loop', 'SIGTERM', 'SIGTERM', ''],
  ['default_action', 'SIGINT', 'SIGINT', ''],
  ['exiting_handler', 'SIGTERM', 7, ''],
  ['signal_handler_before', 'SIGTERM', 0, 'finished'],
  ['signal_handler_after', 'SIGTERM', 0, 'finished'],
  ['loop_handler_before', 'SIGTERM', 0, 'finished'],
  ['loop_handler_after', 'SIGTERM', 0, 'finished'],
  ['uvicorn_lifespan', 'SIGTERM', 'SIGTERM', 'finished'],
  ['around_uvicorn', 'SIGTERM', 'SIGTERM', ''],
  ['daemon_thread', 'SIGTERM', 8, ''],
  ['restored_handler', 'SIGTERM', 0, 'True'],
])('%s releases its leases on %s, and exits with %s', async (scenario, signal, exit, stdout) => {
  expect(await runScenario(scenario, signal)).toMatchObject({
    exit,
    stdout,
    agent: { reason: 'lease_released' },
  });
});

test("SIGTERM ends a forked child, and does not release its parent's lease", async () => {
  expect(await runScenario('forked_child', 'SIGTERM')).toMatchObject({
    stdout: '-15',
    agent: { status: 'healthy' },
  });
});
