import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Rollcall } from '../../../clients/typescript/src/index.js';
import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useRollcall } from '../../support/fixtures.js';
import { waitUntil } from '../../support/wait.js';
import { Watcher } from '../../support/watcher.js';

const rollcall = useRollcall({ ROLLCALL_RATE_LIMIT: '0' });
const watchers: Watcher[] = [];

afterEach(() => watchers.splice(0).forEach((watcher) => watcher.close()));

function openWatcher(agentId: string, api: Api = rollcall.admin, lastEventId?: string) {
  const watcher = Object.assign(new Watcher(), { lastEventId });
  watchers.push(watcher);
  return watcher.connect(api, `capability=${agentId}&status=healthy&granularity=instance`);
}

function registerInstance(id: string, index: number, { version = '1.0.0', priority = 10 } = {}) {
  const card = buildCard(id, { version, skills: [id] });
  return rollcall.admin.register({
    id,
    card,
    priority,
    endpoint: `https://i${index}.example.com/`,
  });
}

const expectSummary = (watcher: Watcher, summary: string[]) =>
  waitUntil(() => expect(watcher.summary).toEqual(summary));
const listChanges = ({ events }: Watcher) =>
  events.filter(({ event }) => event !== 'heartbeat' && event !== 'snapshot');

test('a watcher receives only the instance that changed, live and on resume', async () => {
  const connected = await openWatcher('fleet');
  const first = await registerInstance('fleet', 0, { priority: 0 });
  await expectSummary(connected, ['snapshot 0', 'put fleet']);
  const { lastEventId } = connected;

  const second = await registerInstance('fleet', 1);
  await rollcall.admin.patch(`/agents/fleet/instances/${first.instanceId}`, { draining: true });
  await rollcall.admin.delete(`/leases/${second.lease.id}`);

  await waitUntil(() => expect(connected.summary.at(-1)).toBe('remove fleet'));
  const changes = listChanges(connected).slice(1);
  const key = { id: 'fleet', namespace: 'default' };
  expect(changes.map(({ event, data }) => [event, data])).toEqual([
    ['instance_put', { ...key, instance: second.agent.instances[1], after: first.instanceId }],
    [
      'instance_remove',
      {
        ...key,
        instanceId: first.instanceId,
        agent: expect.objectContaining({ url: 'https://i1.example.com/' }),
      },
    ],
    ['remove', key],
  ]);
  expect(listChanges(await openWatcher('fleet', rollcall.admin, lastEventId))).toEqual(changes);
});

test('a watcher receives no instance of an agent that it may not see', async () => {
  await registerInstance('hidden', 0);
  const watcher = await openWatcher('hidden', await rollcall.createClient('reader'));

  await rollcall.admin.patch('/agents/hidden', { visibility: 'restricted' });
  await registerInstance('hidden', 1);
  await rollcall.admin.patch('/agents/hidden', { visibility: 'internal' });

  await expectSummary(watcher, ['snapshot 1', 'remove hidden', 'put hidden']);
});

test('an unknown granularity is rejected', async () => {
  expect(await rollcall.admin.get('/events?granularity=lease')).toMatchObject({
    status: 400,
    body: { field: 'granularity' },
  });
});

test("the client's view of a split agent equals `find`", async () => {
  await registerInstance('split', 0);
  assertSuccess(await rollcall.admin.patch('/agents/split', { trafficSplit: { '2.0.0': 10 } }));
  const client = new Rollcall({ url: rollcall.url, token: rollcall.admin.token, env: {} });
  const view = client.view('split');
  try {
    await view.agents();
    const { lease } = await registerInstance('split', 1);
    for (const index of [2, 3]) await registerInstance('split', index, { version: '2.0.0' });
    await rollcall.admin.delete(`/leases/${lease.id}`);

    const expected = await client.find('split');
    await waitUntil(async () => expect(await view.agents()).toEqual(expected));
  } finally {
    view.close();
  }
});

test("the client's view uses whole entries if a replica rejects `granularity`", async () => {
  const server = createServer(({ url }, response) => {
    if (url?.includes('granularity'))
      response.writeHead(400).end('{"code":"unknown_field","field":"granularity"}');
    else
      response
        .writeHead(200, { 'content-type': 'text/event-stream' })
        .write('event: snapshot\ndata: {"agents":[{"id":"old"}],"more":false}\n\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const view = new Rollcall({ url, token: 'token', env: {} }).view();
  try {
    expect(await view.agents()).toEqual([{ id: 'old' }]);
  } finally {
    view.close();
    server.close().closeAllConnections();
  }
});

test("a registration's response lists 20 instances, its own included, with the split's weights", async () => {
  await Promise.all(Array.from({ length: 24 }, (_, index) => registerInstance('large', index)));
  assertSuccess(await rollcall.admin.patch('/agents/large', { trafficSplit: { '2.0.0': 20 } }));

  const { agent, instanceId } = await registerInstance('large', 24, { version: '2.0.0' });

  const [entry] = (await rollcall.admin.get('/agents?capability=large')).body.agents;
  expect(entry.instances[24]).toMatchObject({ id: instanceId, weight: 6 });
  expect(agent).toEqual({
    ...entry,
    instances: [...entry.instances.slice(0, 19), entry.instances[24]],
    instanceCount: 25,
  });
});
