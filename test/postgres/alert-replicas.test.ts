import { startProvider, summariseAlerts, waitUntilTracked } from '../support/alerts.js';
import { assertSuccess } from '../support/api.js';
import { Cluster } from '../support/cluster.js';
import { useMocks } from '../support/fixtures.js';
import type { Rollcall } from '../support/rollcall.js';
import { waitUntil } from '../support/wait.js';

const cluster = new Cluster();
const startMock = useMocks();
const query = (sql: string) => cluster.sql(sql);
let replicaA: Rollcall;
let replicaB: Rollcall;

beforeAll(async () => {
  await cluster.start(2, { ROLLCALL_ALERT_DELAY: '1' });
  [replicaA, replicaB] = cluster.replicas as [Rollcall, Rollcall];
});
afterAll(() => cluster.stop());
afterEach(unsubscribe);

/** Without a subscriber, no state may remain. */
async function unsubscribe() {
  await replicaA.admin.delete('/webhooks/alerts');
  await waitUntil(async () => expect(await query('SELECT FROM capability_states')).toEqual([]));
}

async function subscribe() {
  const { url, requests } = await startMock(() => 'ok');
  const webhook = { name: 'alerts', url, events: ['capability.*'] };
  assertSuccess(await replicaA.admin.post('/webhooks', webhook));
  return requests;
}

test('two replicas report an outage and its recovery once, and no restart of an agent', async () => {
  const stop = await startProvider(replicaA.admin, 'billing', ['refund']);
  const stopRestarting = await startProvider(replicaB.admin, 'restarting', ['ocr']);
  const requests = await subscribe();
  await waitUntilTracked(query, 'billing');
  await waitUntilTracked(query, 'restarting');

  await stopRestarting();
  await startProvider(replicaA.admin, 'restarting', ['ocr']);
  await stop();
  await waitUntil(() => expect(requests).toHaveLength(1));
  await startProvider(replicaB.admin, 'billing', ['refund']);
  await waitUntil(() =>
    expect(summariseAlerts(requests)).toEqual([
      'capability.unavailable default/billing refund',
      'capability.available default/billing refund',
    ]),
  );
});

test('an outage is reported although every replica is killed during its delay', async () => {
  const requests = await subscribe();
  const stop = await startProvider(replicaA.admin, 'search', ['lookup']);
  await waitUntilTracked(query, 'search');
  await stop();
  await Promise.all([replicaA.child.kill(), replicaB.child.kill()]);
  await replicaA.boot();

  await waitUntil(() =>
    expect(summariseAlerts(requests)).toEqual(['capability.unavailable default/search lookup']),
  );
});
