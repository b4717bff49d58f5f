import { once } from 'node:events';
import { request } from 'node:http';
import { assertSuccess, type Api, type ApiResponse } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import { useRollcall } from '../../support/fixtures.js';
import { Watcher } from '../../support/watcher.js';

const WATCHES_PER_OWNER = 5000;
const CONCURRENCY = 250;
const YAML_DOCUMENT = `tags:\n${'- tag\n'.repeat(300)}`;

const rollcall = useRollcall({ ROLLCALL_RATE_LIMIT: '0' });

function sendYaml(api: Api, body: string): Promise<ApiResponse> {
  return api.post('/agents/preview', body, { 'content-type': 'application/yaml' });
}

test("the clients of one owner share half of a replica's watches", async () => {
  const [first, second, other] = [
    await rollcall.createClient('first', ['agents:read'], 'shared-owner'),
    await rollcall.createClient('second', ['agents:read'], 'shared-owner'),
    await rollcall.createClient('other'),
  ];
  const watchers: Watcher[] = [];
  const openWatch = (api: Api): Promise<Watcher> => {
    const watcher = new Watcher();
    watchers.push(watcher);
    return watcher.connect(api, 'capability=none');
  };
  try {
    while (watchers.length < WATCHES_PER_OWNER)
      await Promise.all(Array.from({ length: CONCURRENCY }, () => openWatch(first)));

    await expect(openWatch(second)).rejects.toThrow('HTTP 429');
    expect((await openWatch(other)).isOpen).toBe(true);
    expect((await openWatch(rollcall.admin)).isOpen).toBe(true);
    watchers[0]?.close();
    await waitUntil(() => openWatch(second));
  } finally {
    for (const watcher of watchers) watcher.close();
  }
}, 120_000);

test('a search releases its slot, whether it succeeds or fails', async () => {
  const reader = await rollcall.createClient('searcher');
  const statuses = new Set<number>();
  for (let round = 0; round < 5; round++) {
    const responses = await Promise.all(
      Array.from({ length: 100 }, () => [
        reader.get('/agents?q=invoices'),
        reader.post('/ard/search', { unknown: true }),
      ]).flat(),
    );
    for (const { status } of responses) statuses.add(status);
  }
  expect(statuses).toEqual(new Set([200, 400]));
});

test("one owner's YAML documents do not fill the worker thread's queue", async () => {
  const [busyClient, other] = [
    await rollcall.createClient('busy'),
    await rollcall.createClient('unaffected'),
  ];

  const pendingResponses = Array.from({ length: 400 }, () => sendYaml(busyClient, YAML_DOCUMENT));
  const preview = await sendYaml(
    other,
    JSON.stringify({ card: buildCard('small'), probe: 'none' }),
  );
  const responses = await Promise.all(pendingResponses);

  expect(assertSuccess(preview).outcome).toBe('created');
  expect(responses.filter(({ status }) => status >= 500)).toHaveLength(0);
});

test('a request releases its slot if its client has disconnected', async () => {
  const api = await rollcall.createClient('disconnecting');
  const options = { method: 'POST', headers: { authorization: `Bearer ${api.token}` } };
  const requests = Array.from({ length: CONCURRENCY }, () =>
    request(`${api.url}/agents/preview`, { ...options, agent: false })
      .on('error', () => undefined)
      .end(YAML_DOCUMENT),
  );
  await Promise.all(requests.map((pending) => once(pending, 'finish')));
  for (const pending of requests) pending.destroy();

  // 110 of the owner's 115 slots are available again.
  await waitUntil(async () => {
    const responses = await Promise.all(
      Array.from({ length: 110 }, () => sendYaml(api, YAML_DOCUMENT)),
    );
    expect(responses.filter(({ status }) => status === 429)).toHaveLength(0);
  });
});
