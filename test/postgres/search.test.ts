import { buildCard } from '../support/cards.js';
import { Cluster } from '../support/cluster.js';
import { waitUntil } from '../support/wait.js';
import { JsonServer } from '../support/json-server.js';
import { listIdsViaSearch } from '../support/protocols.js';
import { waitUntilEmbedded } from '../support/search-data.js';

const AGENT_COUNT = 100;
const cluster = new Cluster();
let endpoint: JsonServer;

beforeAll(async () => {
  endpoint = await JsonServer.start(({ body }) => ({
    data: body.input.map((text: string) => ({
      embedding: /fish|trout/.test(text) ? [1, 0] : [0, 1],
    })),
  }));
  await cluster.start(2, { ROLLCALL_EMBEDDINGS: endpoint.url });
});
afterAll(async () => {
  await cluster.stop();
  endpoint.stop();
});

test('replicas share the embedding of texts, and each can search them all', async () => {
  await Promise.all(
    Array.from({ length: AGENT_COUNT }, (_, n) =>
      cluster.replicas[n % 2].admin.register({
        card: buildCard(`Boat ${n}`, { skills: ['fishing'] }),
      }),
    ),
  );
  for (const { admin } of cluster.replicas) {
    await waitUntil(async () =>
      expect(await listIdsViaSearch(admin, 'trout')).toHaveLength(AGENT_COUNT),
    );
    await waitUntilEmbedded(admin);
  }
  const texts = endpoint.received.flatMap(({ body }) => body.input);
  // Each agent's overview, and the skill that they share.
  expect(texts.filter((text) => /Boat|fishing/.test(text))).toHaveLength(AGENT_COUNT + 1);
});

test('vectors that no card has used for a month are removed, and the others stay', async () => {
  await cluster.sql(`INSERT INTO embeddings VALUES ('another model', 'gone', '\\x01')`);
  await cluster.sql(`UPDATE embeddings SET "touchedAt" = now() - interval '40 days'`);
  const [replica] = cluster.replicas;
  await replica.child.kill();
  await replica.boot();
  await waitUntil(async () =>
    expect(await cluster.sql('SELECT FROM embeddings')).toHaveLength(AGENT_COUNT + 1),
  );
  expect(
    await cluster.sql(`SELECT FROM embeddings WHERE "touchedAt" < now() - interval '1 day'`),
  ).toEqual([]);
});

test('search continues without the database', async () => {
  const [{ admin }] = cluster.replicas;
  await waitUntilEmbedded(admin);
  cluster.proxies[0].disconnect();
  expect(await listIdsViaSearch(admin, 'a trout')).toHaveLength(AGENT_COUNT);
});
