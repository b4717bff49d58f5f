import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import { useMocks } from '../../support/fixtures.js';
import { JsonServer } from '../../support/json-server.js';
import { Rollcall } from '../../support/rollcall.js';
import { createTestKey } from '../../support/signing.js';

const SECRET = 'hunter2';

const rollcall = new Rollcall();
const mock = useMocks();
let failingPeer: JsonServer;

beforeAll(async () => {
  failingPeer = await JsonServer.start(() => 500);
  await rollcall.start({ ROLLCALL_ARD_PEERS: `${failingPeer.url}/ard?key=${SECRET}` });
});
afterAll(async () => {
  await rollcall.stop();
  failingPeer.stop();
});

test('the audit trail and webhooks redact the query values of every URL', async () => {
  const { admin } = rollcall;
  const { jwks } = await createTestKey();
  const receiver = await mock(() => 'ok');
  const { url } = await mock(({ path }) => {
    if (path.startsWith('/keys')) return jwks;
    return path.startsWith('/ard') ? { specVersion: '1.0', entries: [] } : buildCard('keyed');
  });
  const createResource = async (path: string, body: object): Promise<unknown> =>
    assertSuccess(await admin.post(path, body));
  await createResource('/webhooks', { name: 'all', url: `${receiver.url}/?token=${SECRET}` });
  await createResource('/signers', {
    name: 'remote',
    jwksUrl: `${url}/keys?sig=${SECRET}`,
    domains: ['example.com'],
  });
  await createResource('/sources', {
    name: 'peer',
    type: 'ard',
    url: `${url}/ard.json?sig=${SECRET}`,
  });
  const { lease } = await admin.register({
    cardUrl: `${url}/card.json?sig=${SECRET}`,
    endpoint: `${url}/a2a?code=${SECRET}`,
    probe: { http: `${url}/health?key=${SECRET}` },
  });
  assertSuccess(await admin.delete(`/leases/${lease.id}`));

  const getDeliveries = (): string => receiver.requests.map(({ body }) => body).join();
  await waitUntil(() => expect(getDeliveries()).toContain('lease.released'));
  for (const text of [(await admin.get('/audit')).text, getDeliveries()]) {
    expect(text).not.toContain(SECRET);
    expect(text).toContain(`"cardUrl":"${url}/card.json?sig=REDACTED"`);
    expect(text).toContain(`"http":"${url}/health?key=REDACTED"`);
    expect(text).toContain(`"lastUrl":"${url}/a2a?code=REDACTED"`);
  }
});

test("a reader other than the owner sees neither the card's source nor the probe URL", async () => {
  const { url } = await mock(({ path }, response) =>
    path.startsWith('/card') ? buildCard('private') : response.writeHead(500).end(),
  );
  await rollcall.admin.register({
    cardUrl: `${url}/card.json?sig=${SECRET}`,
    probe: { http: `${url}/health?key=${SECRET}` },
  });
  assertSuccess(await rollcall.admin.post('/agents/private/probe'));
  const reader = await rollcall.createClient('reader');
  for (const suffix of ['', '/health', '/revisions']) {
    const response = await reader.get(`/agents/private${suffix}`);
    expect(response.status).toBe(200);
    expect(response.text).not.toContain(SECRET);
  }
});

test("an ARD peer's URL is redacted in the notice and in the log", async () => {
  const { headers } = await rollcall.admin.post('/ard/search', { query: { text: 'invoices' } });
  expect(headers.get('rollcall-notice')).toContain('/ard?key=REDACTED');
  await waitUntil(() => expect(rollcall.child.stdout).toContain('An ARD peer request failed'));
  expect(rollcall.child.stdout).not.toContain(SECRET);
});
