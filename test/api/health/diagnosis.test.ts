import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { buildTaskNotFoundResponse, useMocks, useRollcall } from '../../support/fixtures.js';
import { spawnCli } from '../../support/processes.js';
import { ADMIN_SECRET } from '../../support/rollcall.js';
import { waitUntil } from '../../support/wait.js';

const rollcall = useRollcall({ ROLLCALL_PROBE_INTERVAL: '0.1' });
const startMock = useMocks();

async function runShow(id: string): Promise<string> {
  const child = spawnCli(['show', id], {
    ROLLCALL_URL: rollcall.url,
    ROLLCALL_CLIENT_ID: 'admin',
    ROLLCALL_CLIENT_SECRET: ADMIN_SECRET,
  });
  await child.exited;
  return child.stdout;
}

/** Registers an agent that is healthy, and then stops. */
async function registerStoppedAgent(id: string, ttl = 3600): Promise<string> {
  const { url, close } = await startMock(buildTaskNotFoundResponse);
  await rollcall.admin.register({ card: buildCard(id, { url }), probe: 'a2a', ttl });
  assertSuccess(await rollcall.admin.post(`/agents/${id}/probe`));
  await close();
  assertSuccess(await rollcall.admin.post(`/agents/${id}/probe`));
  return `${url}/`;
}

test('an unhealthy agent has a cause, an address and a fix on every route, and in `show`', async () => {
  const address = await registerStoppedAgent('stopped');
  const diagnosis = {
    cause: expect.stringMatching(/No process listens.*ECONNREFUSED/),
    address,
    fix: expect.stringContaining('Start the agent'),
  };
  for (const path of ['/agents/stopped', '/agents/stopped/health'])
    expect((await rollcall.admin.get(path)).body).toMatchObject({
      diagnosis,
      instances: [{ diagnosis }],
    });
  expect(await runShow('stopped')).toMatch(/Cause +No process.*\nAddress +http.*\nFix +Start/);
});

test('an expired lease says where the process was, when, and what its last probe said', async () => {
  const address = await registerStoppedAgent('crashed', 2);
  const agent = await waitUntil(async () => {
    const detail = await rollcall.admin.getAgent('crashed');
    expect(detail.reason).toBe('lease_expired');
    return detail;
  });
  expect(agent).toMatchObject({
    diagnosis: { address },
    lastProbe: { reason: 'connection_refused' },
  });
  expect(agent.diagnosis.cause).toMatch(new RegExp(`crashed.*${agent.lastSeenAt}.*ECONNREFUSED`));
  expect(await runShow('crashed')).toMatch(/Cause +.*crashed.*\nAddress +http.*\nFix +Check/);
});

test('a reported message is bounded and printable, and only the owner sees it', async () => {
  const { lease } = await rollcall.admin.register({ card: buildCard('reporter') });
  const message = `s3cret\u001B[2J\n${'x'.repeat(5000)}`;
  assertSuccess(await rollcall.admin.put(`/leases/${lease.id}`, { health: 'unhealthy', message }));
  const reader = await rollcall.createClient('reader');

  const { instances } = await rollcall.admin.getAgent('reporter');
  expect(instances[0].report.message).toMatch(/^s3cret \[2J x{288}…$/);
  for (const isOffline of [false, true]) {
    if (isOffline) assertSuccess(await rollcall.admin.delete(`/leases/${lease.id}`));
    for (const path of ['/agents/reporter', '/agents/reporter/health']) {
      expect((await rollcall.admin.get(path)).body.diagnosis.cause).toContain('s3cret');
      const { body, text } = await reader.get(path);
      expect(body.diagnosis.fix).toEqual(expect.any(String));
      expect(text).not.toContain('s3cret');
    }
  }
});

test('a healthy agent has no diagnosis', async () => {
  await rollcall.admin.register({ card: buildCard('healthy') });
  expect((await rollcall.admin.get('/agents/healthy')).text).not.toContain('diagnosis');
});
