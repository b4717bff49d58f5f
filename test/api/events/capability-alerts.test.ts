import { startProvider, summariseAlerts } from '../../support/alerts.js';
import { assertSuccess } from '../../support/api.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { sleep, waitUntil } from '../../support/wait.js';

// The tests that must read the stored states are in test/postgres.

const rollcall = useRollcall({ ROLLCALL_ALERT_DELAY: '0' });
const startMock = useMocks();

test('an outage is delivered to a webhook, and is in the audit trail', async () => {
  const { url, requests } = await startMock(() => 'ok');
  const webhook = { name: 'alerts', url, events: ['capability.unavailable'] };
  assertSuccess(await rollcall.admin.post('/webhooks', webhook));

  // Repeated, because a provider that stops before the next evaluation is never observed.
  await waitUntil(async () => {
    const stop = await startProvider(rollcall.admin, 'billing', ['refund']);
    await sleep(500);
    await stop();
    await waitUntil(() => expect(requests).not.toEqual([]), 1000);
  });
  expect(summariseAlerts(requests)[0]).toBe('capability.unavailable default/billing refund');
  const { events } = (await rollcall.admin.get('/audit?kind=capability&namespace=default')).body;
  expect(events).toContainEqual(JSON.parse(requests[0]?.body ?? '').data);
});
