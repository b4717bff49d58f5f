import { once } from 'node:events';
import { createServer, type Http2ServerRequest, type Http2ServerResponse } from 'node:http2';
import type { AddressInfo } from 'node:net';
import type { TlsOptions } from 'node:tls';
import { gzipSync } from 'node:zlib';
import {
  createCertificateAuthority,
  LOOPBACK_NAMES,
  type KeyPair,
} from '../../support/certificates.js';
import { useMocks } from '../../support/fixtures.js';
import { buildOutboundRequest, useOutbound } from '../../support/outbound.js';
import { useTlsMocks } from '../../support/tls.js';

const createClient = useOutbound();
const startMock = useMocks();
const startTlsMock = useTlsMocks();
let ca: string;
let keyPair: KeyPair;

beforeAll(async () => {
  const authority = await createCertificateAuthority('Test CA');
  ca = authority.ca;
  keyPair = await authority.issue('CN=server', LOOPBACK_NAMES);
});

function respond({ path }: { path: string }, response: Http2ServerResponse): void {
  if (path === '/old') response.writeHead(308, { location: '/card?v=1' }).end();
  else if (path === '/stream') response.write('a');
  else response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(path));
}

const startHttp2Only = (options = {}) =>
  startTlsMock({ ...keyPair, allowHTTP1: false, ...options } as TlsOptions, respond);

const sendRequest = (url: string, overrides = {}, client = createClient()) =>
  client.request(
    buildOutboundRequest(url, { credential: { origin: new URL(url).origin, ca }, ...overrides }),
  );

test.each([
  ['GET', undefined],
  ['POST', '{}'],
])('a %s follows a redirect, keeps its query and is decoded', async (method, body) => {
  const server = await startHttp2Only();
  expect(String((await sendRequest(`${server.url}/old`, { body })).body)).toBe('/card?v=1');
  expect(server.requests.map(({ headers }) => headers[':method'])).toEqual([method, method]);
});

test('HTTP/1.1 is tried only once at an origin', async () => {
  const offers: string[] = [];
  const server = await startHttp2Only({
    ALPNCallback: ({ protocols }: { protocols: string[] }) => {
      offers.push(...protocols);
      return protocols.find((protocol) => protocol === 'h2');
    },
  });
  await sendRequest(`${server.url}/old`);
  expect(offers).toEqual(['http/1.1', 'h2', 'h2']);
});

test('with maxBytes 0, the request resolves before the body ends', async () => {
  const server = await startHttp2Only();
  expect((await sendRequest(`${server.url}/stream`, { maxBytes: 0 })).status).toBe(200);
});

test('a server that responds to HTTP/1.1 with 505 is asked over HTTP/2', async () => {
  const server = await startTlsMock(keyPair, ({ headers }, response) =>
    response.writeHead(':method' in headers ? 200 : 505).end(),
  );
  expect((await sendRequest(server.url)).status).toBe(200);
});

test('a 505 stands if the server has no HTTP/2', async () => {
  const server = await startMock((_, response) => void response.writeHead(505).end());
  expect((await sendRequest(server.url)).status).toBe(505);
});

test('a server without TLS is asked over HTTP/2 too', async () => {
  const server = createServer((request: Http2ServerRequest, response) => response.end(request.url));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/card`;
  const { body } = await sendRequest(url).finally(() => server.close());
  expect(String(body)).toBe('/card');
});

test('a TLS failure is described without the OpenSSL log line', async () => {
  const server = await startMock(() => ({}));
  await expect(sendRequest(server.url.replace('http', 'https'))).rejects.toMatchObject({
    failure: 'tls_error',
    message: expect.stringMatching(/^the TLS connection failed: [a-z ]+$/),
  });
});
