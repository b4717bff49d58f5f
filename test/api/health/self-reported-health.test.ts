import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { buildTaskNotFoundResponse, useMocks, useRollcall } from '../../support/fixtures.js';
import { waitUntil } from '../../support/wait.js';

const rollcall = useRollcall({ ROLLCALL_PROBE_INTERVAL: '0.5' });
const startMock = useMocks();
const UNHEALTHY = { health: 'unhealthy', message: 'The model fails.' };
const REPORTED = { status: 'unhealthy', reason: 'reported_unhealthy' };

async function registerAgent(id: string, probe: unknown = 'none') {
  const mock = await startMock((request) =>
    request.method === 'POST' ? buildTaskNotFoundResponse(request) : card,
  );
  const card: object = buildCard(id, { url: mock.url });
  const addLease = async () =>
    `/leases/${(await rollcall.admin.register({ card, probe })).lease.id}`;
  const leasePath = await addLease();
  await waitForAgent(id, { status: 'healthy' });
  return { mock, leasePath, addLease };
}

const waitForAgent = (id: string, expected: object) =>
  waitUntil(async () => expect(await rollcall.admin.getAgent(id)).toMatchObject(expected));
const renewLease = async (path: string, report?: object) =>
  assertSuccess(await rollcall.admin.put(path, report));

test.each([
  ['a2a', 'a2a_reply'],
  ['card', 'card_served'],
  ['none', 'lease_alive'],
  ['assume', 'assumed'],
  [{ http: '/healthz' }, 'http_200'],
])('with probe %j, a report applies until a renewal reports healthy', async (probe, reason) => {
  const id = reason.replace('_', '-');
  const { leasePath } = await registerAgent(id, probe);

  await renewLease(leasePath, UNHEALTHY);
  assertSuccess(await rollcall.admin.post(`/agents/${id}/probe`));
  await renewLease(leasePath);
  expect(await rollcall.admin.getAgent(id)).toMatchObject(REPORTED);

  await renewLease(leasePath, { health: 'healthy' });
  expect(await rollcall.admin.getAgent(id)).toMatchObject({ status: 'healthy', reason });
});

test('a registration with a report is unhealthy from its start', async () => {
  const { agent, lease } = await rollcall.admin.register({
    card: buildCard('cold'),
    report: UNHEALTHY,
  });
  expect(agent).toMatchObject(REPORTED);
  await renewLease(`/leases/${lease.id}`, { health: 'healthy' });
  expect((await rollcall.admin.getAgent('cold')).status).toBe('healthy');
});

test('a report does not override a failing probe', async () => {
  const { mock, leasePath } = await registerAgent('stopped', 'a2a');
  await renewLease(leasePath, UNHEALTHY);
  await mock.close();
  const refused = { status: 'unhealthy', reason: 'connection_refused' };
  await waitForAgent('stopped', refused);

  await renewLease(leasePath, { health: 'healthy' });
  expect(await rollcall.admin.getAgent('stopped')).toMatchObject(refused);
});

test('another lease cannot clear a report, which ends with its own lease', async () => {
  const { leasePath, addLease } = await registerAgent('shared');
  await renewLease(leasePath, UNHEALTHY);
  await renewLease(await addLease(), { health: 'healthy' });
  expect(await rollcall.admin.getAgent('shared')).toMatchObject(REPORTED);

  assertSuccess(await rollcall.admin.delete(leasePath));
  expect(await rollcall.admin.getAgent('shared')).toMatchObject({ status: 'healthy' });
});

test('only a changed report is logged', async () => {
  const { leasePath } = await registerAgent('logged');
  const healthy = { health: 'healthy' };
  for (const report of [healthy, UNHEALTHY, UNHEALTHY, undefined, healthy, healthy])
    await renewLease(leasePath, report);

  const { events } = assertSuccess(await rollcall.admin.get('/audit?subject=logged'));
  expect(events.map(({ action }: { action: string }) => action).toSorted()).toEqual([
    'agent.registered',
    'instance.healthy',
    'instance.unhealthy',
  ]);
});

test('a reported failure counts against the uptime', async () => {
  const { leasePath } = await registerAgent('uptime', 'a2a');
  await renewLease(leasePath, UNHEALTHY);
  await waitUntil(async () =>
    expect((await rollcall.admin.getAgent('uptime')).instances[0].uptime).toBeLessThan(1),
  );
});

test.each([{ ttl: 30 }, { message: 'No health.' }, { health: null, message: null }])(
  'the body %j renews the lease',
  async (body) => {
    const { leasePath } = await registerAgent('lenient', 'none');
    expect((await rollcall.admin.put(leasePath, body)).status).toBe(200);
  },
);

test('an invalid health is rejected', async () => {
  const { status, body } = await rollcall.admin.put('/leases/any', { health: 'degraded' });
  expect({ status, field: body.field }).toEqual({ status: 400, field: 'health' });
});
