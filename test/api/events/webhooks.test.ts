import { Webhook } from 'standardwebhooks';
import { buildCard, buildSkill } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import { useMocks, useRollcall, type MockRequest } from '../../support/fixtures.js';

const rollcall = useRollcall({ ROLLCALL_EGRESS_ALLOW: '127.0.0.1' });
const mock = useMocks();

const summariseRequests = (requests: MockRequest[]) =>
  requests.map(({ body }) => JSON.parse(body)).map(({ type, data }) => `${type} ${data.subject}`);
const getDelivery = async (name: string) =>
  (await rollcall.admin.get('/webhooks')).body.webhooks.find((webhook) => webhook.name === name)
    .delivery;

describe('a webhook', () => {
  test('receives its subscribed changes, with Standard Webhooks signatures', async () => {
    const { admin } = rollcall;
    const { url, requests } = await mock(() => 'ok');
    const { secret } = (
      await admin.post('/webhooks', {
        name: 'signed',
        url,
        events: ['agent.*'],
        agents: ['subscribed'],
      })
    ).body;
    await admin.register({ card: buildCard('other') });
    await admin.delete(
      `/leases/${(await admin.register({ card: buildCard('subscribed') })).lease.id}`,
    );
    await admin.delete('/agents/subscribed');

    await waitUntil(() =>
      expect(summariseRequests(requests)).toEqual([
        'agent.registered subscribed',
        'agent.deleted subscribed',
      ]),
    );
    for (const { body, headers } of requests) {
      expect(new Webhook(secret).verify(body, headers as Record<string, string>)).toMatchObject({
        data: { actor: 'admin' },
      });
    }
    await waitUntil(async () =>
      expect(await getDelivery('signed')).toMatchObject({ state: 'up_to_date', backlog: 0 }),
    );
  });

  test('is listed without its secret', async () => {
    const { admin } = rollcall;
    const { url } = await mock(() => 'ok');
    const { secret } = (await admin.post('/webhooks', { name: 'listed', url, agents: ['none'] }))
      .body;
    expect(secret).toMatch(/^whsec_/);
    expect((await admin.get('/webhooks')).text).not.toContain(secret);
  });

  test('is retried in order across a restart, and reports its delivery state', async () => {
    let isUp = false;
    const accepted: MockRequest[] = [];
    const { url, requests } = await mock((request, response) =>
      isUp ? accepted.push(request) : response.writeHead(503).end(),
    );
    await rollcall.admin.post('/webhooks', { name: 'flaky', url, events: ['agent.registered'] });
    for (const id of ['one', 'two', 'three'])
      await rollcall.admin.register({ card: buildCard(id) });

    await waitUntil(async () => expect((await getDelivery('flaky')).failures).toBeGreaterThan(1));
    expect(await getDelivery('flaky')).toMatchObject({
      state: 'retrying',
      lastError: 'HTTP 503',
      nextAttemptAt: expect.any(String),
    });
    expect(new Set(requests.map(({ headers }) => headers['webhook-id'])).size).toBe(1);

    await rollcall.child.kill();
    isUp = true;
    await rollcall.boot();
    await rollcall.admin.patch('/webhooks/flaky', {});
    await waitUntil(() =>
      expect(summariseRequests(accepted)).toEqual(
        ['one', 'two', 'three'].map((id) => `agent.registered ${id}`),
      ),
    );
  });

  test('that is recreated starts at the current log position', async () => {
    const { url, requests } = await mock(() => 'ok');
    await rollcall.admin.delete('/webhooks/flaky');
    await rollcall.admin.register({ card: buildCard('in-between') });
    await rollcall.admin.post('/webhooks', { name: 'flaky', url });
    await waitUntil(() => expect(summariseRequests(requests)).toEqual(['webhook.created flaky']));
  });

  test('cannot subscribe to an unknown action', async () => {
    const webhook = { name: 'typo', url: rollcall.url, events: ['agent.registerd'] };
    expect((await rollcall.admin.post('/webhooks', webhook)).body).toMatchObject({
      status: 400,
      field: 'events[0]',
    });
  });

  test('cannot reach a forbidden server, directly or by a redirect', async () => {
    const forbidden = await mock(() => 'ok', { host: '127.0.0.2' });
    const { url } = await mock((_, response) =>
      response.writeHead(307, { location: forbidden.url }).end(),
    );
    expect(
      (await rollcall.admin.post('/webhooks', { name: 'out', url: forbidden.url })).body,
    ).toMatchObject({ code: 'egress_forbidden', field: 'url' });
    await rollcall.admin.post('/webhooks', { name: 'out', url });
    await waitUntil(async () => expect((await getDelivery('out')).lastError).toBe('HTTP 307'));
    expect(forbidden.requests).toEqual([]);
  });
});

describe('the audit trail', () => {
  beforeAll(async () => {
    const team = await rollcall.createClient('audited-team');
    const { lease } = await team.register({ card: buildCard('audited') });
    await team.put(`/leases/${lease.id}`);
    await rollcall.admin.patch('/agents/audited', { visibility: 'public' });
    await rollcall.admin.patch('/agents/audited', { visibility: 'public' });
  });

  test('records the actor, the action, and the state before and after', async () => {
    const first = (await rollcall.admin.get('/audit?subject=audited&limit=1')).body;
    expect(first.events).toMatchObject([
      {
        actor: 'admin',
        action: 'agent.updated',
        changes: [
          { record: 'agent', before: { visibility: 'internal' }, after: { visibility: 'public' } },
        ],
      },
    ]);
    expect(
      (await rollcall.admin.get(`/audit?subject=audited&cursor=${first.next}`)).body,
    ).toMatchObject({
      events: [{ actor: 'audited-team', action: 'agent.registered' }],
      next: null,
    });
  });

  test('filters by actor', async () => {
    expect((await rollcall.admin.get('/audit?actor=audited-team')).body.events).toHaveLength(1);
  });

  test('filters by time', async () => {
    expect((await rollcall.admin.get('/audit?since=2999-01-01T00:00:00Z')).body).toEqual({
      events: [],
      next: null,
    });
  });

  test('shows no secret', async () => {
    const { text } = await rollcall.admin.get('/audit?limit=500');
    expect(text).toMatch(/client\.created.*webhook\.created/);
    expect(text).not.toMatch(/whsec_|"hash"|"secrets"/);
  });

  test('ends a page early at large changes, and loses none', async () => {
    const tags = Array.from({ length: 8 }, (_, n) => `${'long-'.repeat(10)}${n}`);
    const skills = Array.from({ length: 1000 }, (_, n) =>
      buildSkill(`skill-${n}`, { tags: tags.map((tag) => `${n}-${tag}`) }),
    );
    for (const version of ['1', '2', '3', '4', '5'])
      await rollcall.admin.register({
        card: buildCard('large', { version, skills }),
        ttl: undefined,
      });

    const first = (await rollcall.admin.get('/audit?subject=large')).body;
    const second = (await rollcall.admin.get(`/audit?subject=large&cursor=${first.next}`)).body;
    expect([first.events.length, second.events.length, second.next]).toEqual([3, 2, null]);
  });
});
