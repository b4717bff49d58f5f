import { assertSuccess } from '../../support/api.js';
import { useApply } from '../../support/apply.js';
import { buildCard } from '../../support/cards.js';
import { runCli } from '../../support/command-host.js';
import { useMocks, useRollcall, type MockHandler } from '../../support/fixtures.js';
import { sleep, waitUntil } from '../../support/wait.js';

const rollcall = useRollcall();
const startMock = useMocks();
const apply = useApply(rollcall);

const getWebhook = async () => (await rollcall.admin.get('/webhooks')).body.webhooks[0];
const waitForDelivery = (expected: object) =>
  waitUntil(async () => expect((await getWebhook()).delivery).toMatchObject(expected));

/** The webhook's first event is its own creation. */
async function createWebhook(handler: MockHandler, options = {}) {
  const { url, requests } = await startMock(handler);
  assertSuccess(await rollcall.admin.post('/webhooks', { name: 'hook', url, ...options }));
  return requests;
}

afterEach(() => rollcall.admin.delete('/webhooks/hook'));

test('a receiver that takes 6 s gets an event once', async () => {
  const requests = await createWebhook(() => sleep(6000, 'ok'));
  await waitForDelivery({ state: 'up_to_date', lastDeliveredAt: expect.any(String) });
  expect(requests).toHaveLength(1);
});

test.each([
  [429, '600', 600],
  [503, '999999', 3600],
])('after %d with Retry-After %s, the next attempt is in %d s', async (status, header, seconds) => {
  await createWebhook((_, response) => response.writeHead(status, { 'retry-after': header }).end());
  await waitForDelivery({ state: 'retrying' });
  const { nextAttemptAt } = (await getWebhook()).delivery;
  expect(Math.abs((Date.parse(nextAttemptAt) - Date.now()) / 1000 - seconds)).toBeLessThan(60);
});

test('410 disables a webhook until it is updated, and no event is lost', async () => {
  let status = 410;
  const requests = await createWebhook((_, response) => response.writeHead(status).end());
  await waitForDelivery({ state: 'disabled', lastError: 'HTTP 410' });
  status = 200;
  assertSuccess(await rollcall.admin.patch('/webhooks/hook', {}));
  await waitForDelivery({ state: 'up_to_date' });
  expect(requests.map(({ body }) => JSON.parse(body).type)).toEqual(
    ['created', 'created', 'disabled', 'updated'].map((verb) => `webhook.${verb}`),
  );
});

test('`owners` matches the owner at the time of a change, also in a backlog', async () => {
  const { admin } = rollcall;
  const team = await rollcall.createClient('team');
  const accepted: string[] = [];
  let isUp = false;
  await createWebhook(
    ({ body }, response) => {
      if (!isUp) return response.writeHead(503, { 'retry-after': '600' }).end();
      const { action, subject } = JSON.parse(body).data;
      return accepted.push(`${action} ${subject}`);
    },
    { owners: ['team'] },
  );
  await team.register({ card: buildCard('moved'), id: 'moved' });
  await waitForDelivery({ state: 'retrying' });
  await team.register({ card: buildCard('moved', { url: 'https://b.example.com/' }), id: 'moved' });
  await admin.register({ card: buildCard('unowned') });
  assertSuccess(await admin.patch('/agents/moved', { owner: 'admin' }));
  assertSuccess(await admin.delete('/agents/moved?force=true'));
  isUp = true;
  await admin.patch('/webhooks/hook', {});

  await waitForDelivery({ state: 'up_to_date' });
  expect(accepted).toEqual([
    'agent.registered moved',
    'agent.registered moved',
    'agent.updated moved',
  ]);
});

test('the CLI sets `owners` and `format`, and apply restores their defaults', async () => {
  const { url } = await startMock(() => 'ok');
  const flags = ['--url', url, '--owner', 'k8s/team', '--format', 'slack'];
  await runCli(['webhooks', 'create', 'hook', ...flags], rollcall.env);
  expect(await getWebhook()).toMatchObject({ owners: ['k8s/team'], format: 'slack' });

  const file = { webhooks: [{ name: 'hook', url }] };
  expect((await apply(file)).outcomes).toEqual(['hook updated']);
  expect(await getWebhook()).toMatchObject({ owners: [], format: 'standard' });
  expect((await apply(file)).outcomes).toEqual(['hook unchanged']);
});
