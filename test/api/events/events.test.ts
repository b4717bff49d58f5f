import type { Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import { useRollcall } from '../../support/fixtures.js';
import { Watcher } from '../../support/watcher.js';

const rollcall = useRollcall({ ROLLCALL_RATE_LIMIT: '0' });
const watchers: Watcher[] = [];

afterEach(() => watchers.splice(0).forEach((watcher) => watcher.close()));

function openWatcher(query: string, api: Api = rollcall.admin, lastEventId?: string) {
  const watcher = Object.assign(new Watcher(), { lastEventId });
  watchers.push(watcher);
  return watcher.connect(api, query);
}

const registerAgent = (id: string, capability: string, options = {}) =>
  rollcall.admin.register({ card: buildCard(id, { skills: [capability] }), ...options });
const expectSummary = (watcher: Watcher, summary: string[]) =>
  waitUntil(() => expect(watcher.summary).toEqual(summary));

test('a watcher receives a snapshot and then changes, including an agent that stops matching', async () => {
  await registerAgent('first', 'live');
  const watcher = await openWatcher('capability=live&status=healthy');
  const { instanceId } = await registerAgent('second', 'live');
  await rollcall.admin.patch(`/agents/second/instances/${instanceId}`, { weight: 5 });
  await rollcall.admin.patch(`/agents/second/instances/${instanceId}`, { draining: true });
  await expectSummary(watcher, ['snapshot 1', 'put second', 'put second', 'remove second']);
  expect([...watcher.view.values()]).toEqual(
    (await rollcall.admin.get('/agents?capability=live&status=healthy')).body.agents,
  );
});

test('watchers of one capability receive no events for other capabilities or renewals', async () => {
  const { lease } = await registerAgent('quiet', 'calm');
  const calmWatchers = await Promise.all(
    Array.from({ length: 200 }, () => openWatcher('capability=calm')),
  );
  for (let round = 0; round < 10; round++) {
    await rollcall.admin.delete(`/leases/${(await registerAgent('noisy', 'churn')).lease.id}`);
    await rollcall.admin.put(`/leases/${lease.id}`);
  }
  await registerAgent('quiet', 'calm');
  await registerAgent('late', 'calm');
  for (const watcher of calmWatchers) await expectSummary(watcher, ['snapshot 1', 'put late']);
});

test('a resumed watcher receives each missed change that is visible to it', async () => {
  const reader = await rollcall.createClient('resumer');
  await registerAgent('stays', 'resumed');
  const resumedWatcher = await openWatcher('capability=resumed', reader);
  const connectedWatcher = await openWatcher('capability=resumed', reader);
  resumedWatcher.close();

  await registerAgent('secret', 'resumed', { visibility: 'restricted' });
  await rollcall.admin.delete('/agents/secret?force=true');
  await registerAgent('passing', 'resumed', { ttl: undefined, probe: 'assume' });
  await registerAgent('passing', 'another-skill', { ttl: undefined, probe: 'assume' });
  await rollcall.admin.patch('/agents/stays', { visibility: 'restricted' });
  await resumedWatcher.connect(reader, 'capability=resumed');
  await registerAgent('after', 'resumed');

  const expected = ['snapshot 1', 'put passing', 'remove passing', 'remove stays', 'put after'];
  await Promise.all([
    expectSummary(connectedWatcher, expected),
    expectSummary(resumedWatcher, expected),
  ]);
  const getChanges = ({ events }: Watcher) => events.filter(({ event }) => event !== 'heartbeat');
  expect(getChanges(resumedWatcher)).toEqual(getChanges(connectedWatcher));
});

test.each([
  ['nonsense', 'cursor_unknown'],
  ['999999-abc', 'cursor_unknown'],
  ['1-abc', 'cursor_too_old'],
])('the cursor %s gets an explicit reset', async (cursor, reason) => {
  expect((await openWatcher('capability=none', rollcall.admin, cursor)).summary).toEqual([
    `reset ${reason}`,
    'snapshot 0',
  ]);
});

test('a large snapshot is split into events, and loses no concurrent change', async () => {
  await Promise.all(Array.from({ length: 300 }, (_, n) => registerAgent(`many-${n}`, 'many')));
  const [watcher] = await Promise.all([
    openWatcher('capability=many'),
    ...Array.from({ length: 20 }, (_, n) => registerAgent(`more-${n}`, 'many')),
  ]);
  await waitUntil(() => expect(watcher.view.size).toBe(320));
  expect(watcher.summary[0]).toBe('snapshot 250');
});

test('card text cannot forge an event', async () => {
  const watcher = await openWatcher('capability=forged');
  const description = 'x\n\nevent: remove\r\ndata: {"id":"y"}\n\nz';
  await rollcall.admin.register({ card: buildCard('forger', { skills: ['forged'], description }) });
  await expectSummary(watcher, ['snapshot 0', 'put forger']);
  expect(watcher.view.get('forger')).toMatchObject({ description });
});

describe('after 40 MB of events', () => {
  let slow: Watcher;
  let fast: Watcher;
  let startEventId: string | undefined;

  beforeAll(async () => {
    [slow, fast] = [await openWatcher('capability=bulky'), await openWatcher('capability=bulky')];
    startEventId = fast.lastEventId;
    slow.response?.pause();
    const labels = Object.fromEntries(
      Array.from({ length: 32 }, (_, n) => [`label-${n}`, 'x'.repeat(256)]),
    );
    // Each registration adds 8 KB to the entry. The total exceeds any socket buffer.
    for (let n = 0; n < 100; n++)
      await registerAgent('bulky', 'bulky', { labels, endpoint: `https://h${n}.example.com/` });
  });

  test('a watcher that stopped reading is disconnected, and the others continue', async () => {
    await waitUntil(() => expect(fast.summary).toHaveLength(101));
    slow.response?.resume();
    await waitUntil(() => expect(slow.isOpen).toBe(false));
    expect(slow.summary.length).toBeLessThan(101);
  });

  test('a resume gets a snapshot instead of a replay, with the large entry in its own event', async () => {
    await registerAgent('slim', 'bulky');
    expect((await openWatcher('capability=bulky', rollcall.admin, startEventId)).summary).toEqual([
      'reset cursor_too_old',
      'snapshot 1',
      'snapshot 1',
    ]);
  });
});

test('a stream closes when its token is revoked', async () => {
  const watcher = await openWatcher('capability=none', await rollcall.createClient('short-lived'));
  await rollcall.admin.delete('/clients/short-lived');
  await waitUntil(() => expect(watcher.isOpen).toBe(false));
});

test('an invalid filter is rejected before the stream opens', async () => {
  expect((await rollcall.admin.get('/events?limit=5')).body).toMatchObject({
    status: 400,
    field: 'limit',
  });
});
