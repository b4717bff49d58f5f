import type { Api } from '../../support/api.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import { JsonServer, type ReceivedRequest } from '../../support/json-server.js';
import { listIdsViaSearch } from '../../support/protocols.js';
import { Rollcall } from '../../support/rollcall.js';
import { waitUntilEmbedded } from '../../support/search-data.js';

// A mock model with one dimension for each topic, and one for all other texts.
const TOPICS = [/rain|umbrella/, /money|loan/, /dog|puppy/, /ship|boat/];
function buildEmbeddingsResponse({ body }: ReceivedRequest) {
  const data = body.input.map((text: string, index: number) => {
    const topics = TOPICS.map((topic) => Number(topic.test(text)));
    return { index, embedding: [...topics, Number(!topics.includes(1))] };
  });
  return body.input.some((text: string) => text.includes('poison'))
    ? 400
    : { data: data.reverse() };
}

let endpoint: JsonServer;
let rollcall: Rollcall;

const countEmbeddingRequests = (substring: string) =>
  endpoint.received.flatMap(({ body }) => body.input).filter((text) => text.includes(substring))
    .length;
const searchAgents = async (text: string) => (await rollcall.admin.get(`/agents?q=${text}`)).body;
const skills = [
  buildSkill('forecast', { description: 'Predicts rain.' }),
  buildSkill('lend', { description: 'Lends money.' }),
];

beforeAll(async () => {
  endpoint = await JsonServer.start(() => 503);
  rollcall = await Rollcall.start({
    ROLLCALL_EMBEDDINGS: `${endpoint.url}/v1`,
    ROLLCALL_EMBEDDINGS_MODEL: 'topics',
    ROLLCALL_EMBEDDINGS_KEY: 'the-key',
  });
  await rollcall.admin.register({ card: buildCard('Mixed', { skills }) });
});
afterAll(async () => {
  await rollcall.stop();
  endpoint.stop();
});

test('while the endpoint is unavailable since startup, search is lexical and has a notice', async () => {
  expect(await searchAgents('rain')).toMatchObject({
    agents: [{ id: 'mixed' }],
    search: { mode: 'lexical', notice: expect.stringContaining('not available') },
  });
});

test('once the endpoint is available, semantic matches name the matching skill', async () => {
  endpoint.answer = buildEmbeddingsResponse;
  await waitUntilEmbedded(rollcall.admin);
  expect((await searchAgents('umbrella')).agents).toMatchObject([{ skill: { id: 'forecast' } }]);
  expect((await searchAgents('loan')).agents).toMatchObject([{ skill: { id: 'lend' } }]);
});

test('a query is sent to the endpoint with the configured model and key', async () => {
  await searchAgents('money');
  expect(endpoint.received.at(-1)).toMatchObject({
    path: '/v1/embeddings',
    headers: { authorization: 'Bearer the-key' },
    body: { model: 'topics', input: ['money'] },
  });
});

describe('semantic matches', () => {
  let admin: Api;

  beforeAll(async () => {
    ({ admin } = rollcall);
    const walker = buildCard('Walker', { description: 'Walks a dog.' });
    await admin.register({ card: walker, visibility: 'restricted' });
    await waitUntilEmbedded(admin);
  });

  test('exclude hidden agents', async () => {
    const reader = await rollcall.createClient('reader', ['agents:read']);
    expect(await listIdsViaSearch(admin, 'puppy')).toEqual(['walker']);
    expect(await listIdsViaSearch(reader, 'puppy')).toEqual([]);
  });

  test('are filtered', async () => {
    expect(await admin.listAgentIds('q=puppy&capability=lend')).toEqual([]);
  });

  test('exclude a deleted agent whose slot is reused', async () => {
    await admin.delete('/agents/walker?force=true');
    await admin.register({ card: buildCard('Successor') });
    expect(await searchAgents('puppy')).toMatchObject({ agents: [], total: 0 });
  });
});

test('a text is embedded once, across revisions and restarts', async () => {
  await rollcall.admin.register({ card: buildCard('Mixed', { skills, version: '2.0.0' }) });
  await waitUntilEmbedded(rollcall.admin);
  expect(await rollcall.shutDown()).toBe(0);
  await rollcall.boot();
  await waitUntilEmbedded(rollcall.admin);
  expect(await listIdsViaSearch(rollcall.admin, 'umbrella')).toEqual(['mixed']);
  expect(countEmbeddingRequests('Predicts rain')).toBe(1);
});

describe('a card whose text the model rejects', () => {
  beforeAll(() =>
    Promise.all([
      rollcall.admin.register({
        card: buildCard('Rejected', { description: 'Brews poison slowly.' }),
      }),
      rollcall.admin.register({ card: buildCard('Captain', { description: 'Steers a ship.' }) }),
    ]),
  );

  test('does not block the embedding of other cards', async () => {
    await waitUntil(async () =>
      expect(await listIdsViaSearch(rollcall.admin, 'boat')).toEqual(['captain']),
    );
  });

  test('matches lexically, with a notice', async () => {
    const { agents, search: method } = await searchAgents('brews');
    expect(agents).toMatchObject([{ id: 'rejected' }]);
    expect(method).toEqual({ mode: 'hybrid', notice: expect.stringContaining('not embedded yet') });
  });
});

describe('when the endpoint does not respond', () => {
  beforeAll(() => {
    endpoint.answer = () => undefined;
  });

  test('search falls back to lexical', async () => {
    expect(await searchAgents('steers')).toMatchObject({
      agents: [{ id: 'captain' }],
      search: { mode: 'lexical', notice: expect.any(String) },
    });
  });

  test('the server shuts down cleanly', async () => {
    expect(await rollcall.shutDown()).toBe(0);
  });
});

test('with a model that cannot be loaded, search is lexical and the cause is logged', async () => {
  await rollcall.restart({ ROLLCALL_EMBEDDINGS: './no-such-model', NODE_PATH: '' });
  const { child } = rollcall;
  await waitUntil(() =>
    expect(child.stdout + child.stderr).toMatch(/ROLLCALL_EMBEDDINGS cannot be used/),
  );
  expect(await searchAgents('steers')).toMatchObject({ total: 1, search: { mode: 'lexical' } });
});
