import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { DnsClient } from '../../support/dns-client.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';

const rollcall = useRollcall();
const mock = useMocks();
let team: Api, reader: Api, scopeHolder: Api;

beforeAll(async () => {
  team = await rollcall.createClient('team');
  reader = await rollcall.createClient('reader', ['agents:read']);
  scopeHolder = await rollcall.createClient('holder', ['agents:read', 'hr']);
});

const getStatus = async (api: Api, id: string) => (await api.get(`/agents/${id}`)).status;

test.each([
  ['scopes without visibility', 'a', {}, { scopes: ['hr'] }],
  ["the card's visibility and scopes", 'b', { visibility: 'restricted', scopes: ['hr'] }, {}],
  ["the card's private flag", 'e', { private: true, visibility: 'public', scopes: ['hr'] }, {}],
  ["the card's scopes", 'c', { scopes: ['hr'] }, {}],
  ["the card's visibility in capitals", 'd', { Visibility: 'Restricted', scopes: 'hr' }, {}],
])('%s restrict the agent to holders of the scope', async (_, id, members, options) => {
  await team.register({ card: buildCard(id, { skills: [id], ...members }), ...options });

  expect([await getStatus(reader, id), await getStatus(scopeHolder, id)]).toEqual([404, 200]);
  expect(await new DnsClient(rollcall.dnsPort).querySrv(id)).toEqual([]);
});

test('a bare card with an unknown visibility is restricted, with a warning', async () => {
  const host = await mock(() => ({}));
  const bare = buildCard('bare', { url: host.url, visibility: 'private' });
  const { agent, warnings } = assertSuccess(await team.post('/agents', bare));

  expect(agent.visibility).toBe('restricted');
  expect(warnings).toContainEqual(expect.objectContaining({ code: 'visibility_narrowed' }));
});

test('a card cannot make its agent public', async () => {
  const { agent } = await team.register({ card: buildCard('open', { visibility: 'public' }) });
  expect(agent.visibility).toBe('internal');
});

test('the visibility option overrides the card', async () => {
  const vendorCard = buildCard('vendor', { visibility: 'unlisted' });
  const { agent } = await team.register({ card: vendorCard, visibility: 'internal' });
  expect(agent.visibility).toBe('internal');
});

test('a patch of the scopes alone restricts', async () => {
  await team.register({ card: buildCard('patched') });
  assertSuccess(await team.patch('/agents/patched', { scopes: ['hr'] }));
  expect(await getStatus(reader, 'patched')).toBe(404);
});

test('a refreshed card that starts to restrict itself is restricted', async () => {
  let members = {};
  const host = await mock(() => buildCard('fetched', members));
  await team.register({ cardUrl: `${host.url}/card.json` });

  members = { visibility: 'restricted' };
  assertSuccess(await team.post('/agents/fetched/refresh'));
  expect(await getStatus(reader, 'fetched')).toBe(404);
});
