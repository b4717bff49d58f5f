import { startProvider, summariseAlerts, waitUntilTracked } from '../support/alerts.js';
import { assertSuccess } from '../support/api.js';
import { buildSkill } from '../support/cards.js';
import { runSql } from '../support/databases.js';
import { useMocks, useRollcall } from '../support/fixtures.js';
import { waitUntil } from '../support/wait.js';

const rollcall = useRollcall({ ROLLCALL_ALERT_DELAY: '1' });
const startMock = useMocks();
const query = (sql: string) => runSql(rollcall.env.DATABASE_URL as string, sql);
let webhookNames: string[] = [];

async function subscribe(options: object = { events: ['capability.*'] }) {
  const { url, requests } = await startMock(() => 'ok');
  const name = `hook-${webhookNames.length}`;
  assertSuccess(await rollcall.admin.post('/webhooks', { name, url, ...options }));
  webhookNames.push(name);
  return requests;
}

afterEach(async () => {
  for (const name of webhookNames) await rollcall.admin.delete(`/webhooks/${name}`);
  webhookNames = [];
});

test('an agent with 1,000 tags causes one alert when it stops, and one when it returns', async () => {
  const requests = await subscribe();
  const tags = Array.from({ length: 1000 }, (_, index) => `tag-${index}`).toSorted();
  const skills = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].flatMap((index) => [
    buildSkill(`work-${index}`, { tags: tags.slice(100 * index, 100 * (index + 1)) }),
  ]);
  const stop = await startProvider(rollcall.admin, 'tagged', skills);
  await startProvider(rollcall.admin, 'other', ['work-9']);
  await waitUntilTracked(query, 'tagged');
  await stop();
  await waitUntil(() => expect(requests).toHaveLength(1));
  await startProvider(rollcall.admin, 'tagged', skills);

  const names = [...[0, 1, 2, 3, 4, 5, 6, 7, 8].map((index) => `work-${index}`), ...tags].join();
  await waitUntil(() =>
    expect(summariseAlerts(requests)).toEqual([
      `capability.unavailable default/tagged ${names}`,
      `capability.available default/tagged ${names}`,
    ]),
  );
  expect(JSON.parse(requests[0]?.body ?? '').data.changes[0].after).toMatchObject({
    owner: 'admin',
    reason: 'lease_released',
    url: 'http://127.0.0.1:9/tagged',
  });
});

test('a provider in another namespace does not prevent an alert', async () => {
  assertSuccess(await rollcall.admin.post('/namespaces', { name: 'prod' }));
  const requests = await subscribe({ events: ['capability.*'], namespace: 'prod' });
  await startProvider(rollcall.admin, 'billing', ['refund']);
  const stop = await startProvider(rollcall.admin, 'billing', ['refund'], '?namespace=prod');
  await waitUntilTracked(query, 'prod/billing');
  await stop();
  await waitUntil(() =>
    expect(summariseAlerts(requests)).toEqual(['capability.unavailable prod/billing refund']),
  );
});

test("the last provider's owner gets the outage, and the recovery by another owner", async () => {
  const team = await rollcall.createClient('team');
  const requests = await subscribe({ events: ['capability.*'], owners: ['team'] });
  const stopUnowned = await startProvider(rollcall.admin, 'unowned', ['audit']);
  await startProvider(team, 'owned', ['translate']);
  await waitUntilTracked(query, 'owned');
  await stopUnowned();
  assertSuccess(await rollcall.admin.delete('/agents/owned?force=true'));
  await waitUntil(() => expect(requests).toHaveLength(1));
  await startProvider(rollcall.admin, 'successor', ['translate']);

  await waitUntil(() =>
    expect(requests.map(({ body }) => JSON.parse(body).data.changes[0].after)).toMatchObject([
      { agentId: 'owned', reason: 'agent_deleted' },
      { agentId: 'owned', providers: ['successor'] },
    ]),
  );
});

test('a Slack webhook gets the alert, and a webhook without `events` does not', async () => {
  const slackRequests = await subscribe({
    events: ['capability.unavailable'],
    format: 'slack',
    agents: ['vision'],
  });
  const unfilteredRequests = await subscribe({ agents: ['vision'] });
  const stop = await startProvider(rollcall.admin, 'vision', ['ocr']);
  await waitUntilTracked(query, 'vision');
  await stop();
  await waitUntil(() => expect(slackRequests).toHaveLength(1));
  assertSuccess(await rollcall.admin.delete('/agents/vision'));

  expect(JSON.parse(slackRequests[0]?.body ?? '').text).toBe('🔴 No healthy agent for ocr');
  await waitUntil(() =>
    expect(unfilteredRequests.map(({ body }) => JSON.parse(body).type)).toEqual([
      'agent.registered',
      'lease.released',
      'agent.deleted',
    ]),
  );
});
