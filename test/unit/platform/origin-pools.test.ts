import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
// Adds `request` to every dispatcher.
import 'undici';
import { OriginPools } from '../../../src/platform/outbound/origin-pools.js';
import { waitUntil } from '../../support/wait.js';
import { findFreePort } from '../../support/ports.js';

const pendingResponses: ServerResponse[] = [];
const server = createServer((request, response) => {
  if (request.url === '/pending') pendingResponses.push(response);
  else response.end('ok');
});
let origin: string;
let pools: OriginPools;

const fetchText = async (path: string, signal?: AbortSignal, targetOrigin = origin) =>
  (await pools.getDispatcher(targetOrigin).request({ path, method: 'GET', signal })).body.text();
const getPool = (targetOrigin = origin) => pools.getDispatcher(targetOrigin);

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
});
afterAll(() => server.close().closeAllConnections());
beforeEach(() => {
  pendingResponses.length = 0;
  pools = new OriginPools({});
});
afterEach(() => pools.destroy());

test('a pool is destroyed when its connection closes, and the next request creates another', async () => {
  const firstPool = getPool();
  await fetchText('/');
  expect(getPool()).toBe(firstPool);

  server.closeIdleConnections();
  await waitUntil(() => expect(firstPool.destroyed).toBe(true));
  expect(await fetchText('/')).toBe('ok');
});

test('the pool of an origin that refuses connections is evicted', async () => {
  const unreachableOrigin = `http://127.0.0.1:${await findFreePort()}`;
  const pool = getPool(unreachableOrigin);
  await expect(fetchText('/', undefined, unreachableOrigin)).rejects.toThrow('ECONNREFUSED');
  await waitUntil(() => expect(pool.destroyed).toBe(true));
});

test('a pool whose only request was malformed is evicted', async () => {
  const pool = getPool();
  await expect(fetchText('no-slash')).rejects.toThrow('path');
  await waitUntil(() => expect(pool.destroyed).toBe(true));
});

test('a request completes when another request to its origin is aborted', async () => {
  const pool = getPool();
  const abortController = new AbortController();
  const [abortedRequest, remainingRequest] = [
    fetchText('/pending', abortController.signal),
    fetchText('/pending'),
  ];
  await waitUntil(() => expect(pendingResponses).toHaveLength(2));
  abortController.abort();
  await expect(abortedRequest).rejects.toThrow('aborted');

  for (const response of pendingResponses) response.end('late');
  expect(await remainingRequest).toBe('late');
  await waitUntil(() => {
    server.closeIdleConnections();
    expect(pool.destroyed).toBe(true);
  });
});

test('over the keep-alive budget a connection closes after its response, until an idle one closes', async () => {
  const budget = { originCount: 1 };
  const otherPools = new OriginPools({}, budget);
  pools = new OriginPools({}, budget);
  await (await otherPools.getDispatcher(origin).request({ path: '/', method: 'GET' })).body.text();

  const pool = getPool();
  expect(await fetchText('/')).toBe('ok');
  await waitUntil(() => expect(pool.destroyed).toBe(true));
  expect(budget.originCount).toBe(0);

  await otherPools.close();
  await waitUntil(() => expect(budget.originCount).toBe(1));
});
