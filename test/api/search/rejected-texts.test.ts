import { buildCard, buildSkill } from '../../support/cards.js';
import { JsonServer } from '../../support/json-server.js';
import { Rollcall } from '../../support/rollcall.js';
import { waitUntilEmbedded } from '../../support/search-data.js';
import { waitUntil } from '../../support/wait.js';

const TOPICS = [/rain|umbrella/, /ship|boat/];

let endpoint: JsonServer;
let rollcall: Rollcall;

const searchAgents = async (text: string) => (await rollcall.admin.get(`/agents?q=${text}`)).body;
const countRejectedRequests = (): number =>
  endpoint.received.filter(({ body }) => String(body.input).includes('oversized')).length;

beforeAll(async () => {
  endpoint = await JsonServer.start(({ path, body }) => {
    if (path !== '/v1/embeddings?api-version=1') return 404;
    if (String(body.input).includes('oversized')) return 413;
    const data = body.input.map((text: string) => {
      const topics = TOPICS.map((topic) => Number(topic.test(text)));
      return { embedding: [...topics, Number(!topics.includes(1))] };
    });
    return { data };
  });
  rollcall = await Rollcall.start({ ROLLCALL_EMBEDDINGS: `${endpoint.url}/v1?api-version=1` });
  const skills = [
    buildSkill('archive', { description: 'An oversized text.' }),
    buildSkill('forecast', { description: 'Predicts rain.' }),
  ];
  await rollcall.admin.register({ card: buildCard('Mixed', { skills }) });
  await waitUntilEmbedded(rollcall.admin);
});
afterAll(async () => {
  await rollcall.stop();
  endpoint.stop();
});

test('the other texts of a card with a rejected text match by meaning', async () => {
  expect((await searchAgents('umbrella')).agents).toMatchObject([{ skill: { id: 'forecast' } }]);
});

test('a rejected text is not sent again when later cards are embedded', async () => {
  const initialCount = countRejectedRequests();
  await rollcall.admin.register({ card: buildCard('Captain', { description: 'Steers a ship.' }) });
  await waitUntil(async () => expect((await searchAgents('boat')).total).toBe(1));
  expect(countRejectedRequests()).toBe(initialCount);
});

test('a rejected query does not make other queries lexical', async () => {
  expect((await searchAgents('oversized')).search.mode).toBe('lexical');
  expect((await searchAgents('rainfall')).search.mode).toBe('hybrid');
});
