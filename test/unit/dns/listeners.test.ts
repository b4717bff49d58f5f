import { once } from 'node:events';
import type { Socket } from 'node:net';
import { Readable } from 'node:stream';
import * as fc from 'fast-check';
import {
  IDLE_TIMEOUT_MS,
  MAX_CONNECTIONS_PER_EXTERNAL_NETWORK,
  readFrames,
  TcpListener,
} from '../../../src/dns/server/tcp-listener.js';
import { UdpListener } from '../../../src/dns/server/udp-listener.js';
import {
  DnsClient,
  encodeQuery,
  frameMessage,
  readResponsesUntilClosed,
} from '../../support/dns-client.js';
import { DnsFixture, INTERNAL_ADDRESS, EXTERNAL_ADDRESS } from '../../support/dns-fixture.js';
import { waitUntil, sleep } from '../../support/wait.js';
import { findFreePort } from '../../support/ports.js';

const SOA_QUERY = encodeQuery('', 'SOA');
const listeners: { close(): void }[] = [];

async function startListeners(host = INTERNAL_ADDRESS, fixture = new DnsFixture()) {
  const port = await findFreePort();
  const { responder, clients, viewers, logger } = fixture;
  for (const listener of [
    new UdpListener(responder, clients, logger),
    new TcpListener(responder, clients, viewers, logger),
  ]) {
    listeners.push(listener);
    await listener.listen(host, port);
  }
  return new DnsClient(port, host);
}

async function isAnswered(socket: Socket) {
  socket.on('error', () => undefined).write(frameMessage(SOA_QUERY));
  return new Promise((resolve) => {
    socket.once('data', () => resolve(true)).once('close', () => resolve(false));
  });
}

afterEach(() => {
  jest.useRealTimers();
  for (const listener of listeners.splice(0)) listener.close();
});

test('readFrames yields the same messages for any chunk size', async () => {
  const messages = fc.array(
    fc.uint8Array({ maxLength: 300, size: 'max' }).map((bytes) => Buffer.from(bytes)),
  );
  const property = fc.property(messages, fc.integer({ min: 1, max: 700 }), async (sent, size) => {
    const stream = Buffer.concat(sent.map(frameMessage));
    const chunks = Array.from({ length: Math.ceil(stream.length / size) }, (_, n) =>
      stream.subarray(n * size, (n + 1) * size),
    );
    const received = await Readable.from(readFrames(Readable.from(chunks))).toArray();
    expect(received.map((message) => message.toString('hex'))).toEqual(
      sent.map((message) => message.toString('hex')),
    );
  });
  await fc.assert(property, { numRuns: 50 });
});

test('all pipelined queries are answered, despite a malformed one and a half-closed connection', async () => {
  const dns = await startListeners();
  const queries = Array.from({ length: 500 }, (_, id) => encodeQuery('', 'SOA', { id }));
  queries[7] = encodeQuery('', 'SOA', { id: 7 }).subarray(0, -2);
  const responses = await readResponsesUntilClosed(
    dns.connect().end(Buffer.concat(queries.map(frameMessage))),
  );
  expect(responses.map(({ header, code }) => [header.id, code])).toEqual(
    queries.map((_, id) => [id, id === 7 ? 'FORMERR' : 'NOERROR']),
  );
});

test('a TCP connection that sends an empty message is closed', async () => {
  const dns = await startListeners();
  const socket = dns.connect();
  socket.write(frameMessage(Buffer.alloc(0)));
  expect(await readResponsesUntilClosed(socket)).toEqual([]);
});

test('an empty UDP packet and a response packet are ignored', async () => {
  const dns = await startListeners();
  const responsePacket = (await dns.queryUdp('', 'SOA', { id: 1 })).bytes;
  expect((await dns.exchange(Buffer.alloc(0), responsePacket, SOA_QUERY)).header.id).toBe(7400);
});

test('a query resets the idle timeout, and a partial message does not', async () => {
  const dns = await startListeners();
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] });
  const socket = dns.connect();
  for (let n = 0; n < 3; n++) {
    expect(await isAnswered(socket)).toBe(true);
    jest.advanceTimersByTime(IDLE_TIMEOUT_MS - 1);
  }
  socket.write(Buffer.of(0));
  await sleep(20);
  jest.advanceTimersByTime(1);
  await once(socket, 'close');
});

test('connections are limited per external network', async () => {
  const { port } = await startListeners();
  const externalClient = new DnsClient(port, '127.0.1.1');
  const sockets = Array.from({ length: MAX_CONNECTIONS_PER_EXTERNAL_NETWORK }, () =>
    externalClient.connect(),
  );
  expect(await Promise.all(sockets.map(isAnswered))).not.toContain(false);

  expect(await isAnswered(new DnsClient(port, '127.0.1.2').connect())).toBe(false);
  expect(await isAnswered(new DnsClient(port, '127.0.2.1').connect())).toBe(true);
  sockets[0]?.resetAndDestroy();
  await waitUntil(async () => expect(await isAnswered(externalClient.connect())).toBe(true));
});

test('IPv6 works over UDP and TCP', async () => {
  const fixture = new DnsFixture({ ROLLCALL_DNS_INTERNAL: '' });
  fixture.register('six', 'https://six.example.com/', ['counting']);
  const dns = await startListeners('::1', fixture);
  expect((await dns.queryUdp('_a2a._tcp.counting', 'SRV')).answers).toHaveLength(1);
  expect(await dns.querySrv('counting')).toEqual(['10 1 443 six.example.com']);
});

test('an IPv4 client of an IPv6 socket is classified by its IPv4 address', async () => {
  const fixture = new DnsFixture();
  fixture.register('four', 'https://four.example.com/', ['counting']);
  const { port } = await startListeners(`::ffff:${INTERNAL_ADDRESS}`, fixture);
  expect((await new DnsClient(port).queryUdp('_a2a._tcp.counting', 'SRV')).answers).toHaveLength(1);
  expect(await new DnsClient(port).querySrv('counting')).toHaveLength(1);
  expect(await new DnsClient(port, EXTERNAL_ADDRESS).querySrv('counting')).toHaveLength(0);
});
