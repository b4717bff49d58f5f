import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Worker } from 'node:worker_threads';
import { useMocks } from '../../support/fixtures.js';
import { buildOutboundRequest, useOutbound } from '../../support/outbound.js';
import { waitUntil } from '../../support/wait.js';

const startMock = useMocks();
const createClient = useOutbound();
let workers: Worker[];

const recordWorker = (message: unknown) => workers.push((message as { worker: Worker }).worker);
beforeEach(() => {
  workers = [];
  subscribe('worker_threads', recordWorker);
});
afterEach(() => unsubscribe('worker_threads', recordWorker));

const buildPollingRequest = (url: string) => buildOutboundRequest(url, { isPolling: true });

test('only a polling request starts the thread', async () => {
  const server = await startMock(() => ({}));
  const client = createClient();
  await client.request(buildOutboundRequest(server.url));
  expect(workers).toHaveLength(0);
  await client.request(buildPollingRequest(server.url));
  expect(workers).toHaveLength(1);
});

test('each request in a batch gets its own response, byte for byte', async () => {
  const server = await startMock(
    ({ path }, response) => void response.end(Buffer.from([0xff, Number(path.slice(1))])),
  );
  const client = createClient();
  const bytes = [0, 127, 128, 255];
  const responses = await Promise.all(
    bytes.map((byte) => client.request(buildPollingRequest(`${server.url}/${byte}`))),
  );
  expect(responses.map(({ body }) => [...body])).toEqual(bytes.map((byte) => [0xff, byte]));
});

test('the thread applies the egress policy', async () => {
  const server = await startMock(() => ({}));
  const client = createClient('127.0.0.2,localhost');
  await expect(client.request(buildPollingRequest(server.url))).rejects.toMatchObject({
    failure: 'egress_forbidden',
  });
  await client.request(buildPollingRequest(`http://localhost:${server.port}/listed`));
  expect(server.requests.map(({ path }) => path)).toEqual(['/listed']);
});

test('a request in progress when the thread exits rejects with a Problem', async () => {
  const server = await startMock(() => undefined);
  const response = createClient().request(buildPollingRequest(server.url));
  await waitUntil(() => expect(server.requests).toHaveLength(1));
  void workers[0]?.terminate();
  await expect(response).rejects.toMatchObject({ code: 'overloaded' });
});
