import { once } from 'node:events';
import { createServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { waitUntil } from '../../support/wait.js';
import { useMocks, type MockHandler } from '../../support/fixtures.js';
import { buildOutboundRequest, useOutbound } from '../../support/outbound.js';

const startMock = useMocks();
const createClient = useOutbound();

const createRedirectHandler =
  (location: string, status = 302): MockHandler =>
  (_, response) =>
    void response.writeHead(status, { location }).end();

describe('the egress guard', () => {
  test.each(['127.0.0.1', 'localhost'])('blocks every kind of request to %s', async (host) => {
    const server = await startMock(() => ({}));
    const client = createClient('127.0.0.2');
    const request = buildOutboundRequest(`http://${host}:${server.port}`);
    const expectedError = { failure: 'egress_forbidden' };

    await expect(client.request(request)).rejects.toMatchObject(expectedError);
    await expect(client.requestHttp2(request)).rejects.toMatchObject(expectedError);
    await expect(client.check(request.url, 20_000)).rejects.toMatchObject(expectedError);
    expect(server.requests).toEqual([]);
  });

  test("allows a listed host's private address only under that host name", async () => {
    const server = await startMock(() => ({}));
    const client = createClient('localhost');
    expect(
      (await client.request(buildOutboundRequest(`http://localhost:${server.port}`))).status,
    ).toBe(200);
    await expect(client.request(buildOutboundRequest(server.url))).rejects.toThrow(
      'ROLLCALL_EGRESS_ALLOW',
    );
  });

  test('checks the target of a redirect', async () => {
    const unlisted = await startMock(() => ({}), { host: '127.0.0.2' });
    const listed = await startMock(createRedirectHandler(unlisted.url));
    await expect(createClient().request(buildOutboundRequest(listed.url))).rejects.toThrow(
      'add 127.0.0.2/32',
    );
    expect(unlisted.requests).toEqual([]);
  });
});

describe('redirects', () => {
  test('are followed only if followRedirects is set', async () => {
    const target = await startMock(() => 'here');
    const { url } = await startMock(createRedirectHandler(`${target.url}/moved`));
    const client = createClient();
    expect(
      (await client.request(buildOutboundRequest(url, { followRedirects: false }))).status,
    ).toBe(302);
    const response = await client.request(buildOutboundRequest(url));
    expect([response.url.pathname, response.body.toString()]).toEqual(['/moved', '"here"']);
  });

  test('never turn a POST into a GET', async () => {
    const target = await startMock(() => ({}));
    for (const status of [302, 307]) {
      const { url } = await startMock(createRedirectHandler(target.url, status));
      await createClient().request(buildOutboundRequest(url, { body: `after ${status}` }));
    }
    expect(target.requests).toMatchObject([{ method: 'POST', body: 'after 307' }]);
  });

  test('carry no secret header to another origin', async () => {
    const target = await startMock(() => ({}));
    const redirectingServer = await startMock(createRedirectHandler(target.url));
    const headers = { Authorization: 'Bearer secret', cookie: 'secret', accept: 'text/plain' };
    await createClient().request(buildOutboundRequest(redirectingServer.url, { headers }));
    expect(redirectingServer.requests[0]?.headers.authorization).toBe('Bearer secret');
    expect(target.requests[0]?.headers.accept).toBe('text/plain');
    expect(JSON.stringify(target.requests)).not.toContain('secret');
  });

  test.each([
    ['/again', 'more than 3 redirects'],
    ['data:text/plain,card', 'not an absolute http or https URL'],
  ])('to %s fail', async (location, message) => {
    const { url } = await startMock(createRedirectHandler(location));
    await expect(createClient().request(buildOutboundRequest(url))).rejects.toThrow(message);
  });

  test('may have a body that exceeds maxBytes', async () => {
    const target = await startMock(() => ({}));
    const { url } = await startMock(
      (_, response) => void response.writeHead(302, { location: target.url }).end('x'.repeat(2000)),
    );
    expect((await createClient().request(buildOutboundRequest(url))).status).toBe(200);
  });
});

describe('limits', () => {
  test('a response body may have exactly maxBytes bytes', async () => {
    const { url } = await startMock(({ path }, response) => void response.end(path));
    const client = createClient();
    expect(
      (await client.request(buildOutboundRequest(`${url}/abc`, { maxBytes: 4 }))).body,
    ).toHaveLength(4);
    await expect(
      client.request(buildOutboundRequest(`${url}/abcd`, { maxBytes: 4 })),
    ).rejects.toMatchObject({
      failure: 'reply_too_large',
    });
  });

  test('with maxBytes 0, the request resolves before the body ends', async () => {
    const { url } = await startMock((_, response) => void response.write('and so on'));
    expect((await createClient().request(buildOutboundRequest(url, { maxBytes: 0 }))).status).toBe(
      200,
    );
  });

  test.each([
    ['its headers', false],
    ['the end of its body', true],
  ])(
    'a server that never sends %s times out, and its connection is closed',
    async (_, startsBody) => {
      let openResponseCount = 0;
      const { url } = await startMock((_request, response) => {
        openResponseCount++;
        response.on('close', () => openResponseCount--);
        if (startsBody) response.write('{');
      });
      await expect(
        createClient().request(buildOutboundRequest(url, { timeoutMs: 200 })),
      ).rejects.toMatchObject({
        failure: 'timeout',
      });
      await waitUntil(() => expect(openResponseCount).toBe(0));
    },
  );

  test('103 Early Hints is not treated as the final response', async () => {
    const { url } = await startMock((_, response) => {
      response.writeEarlyHints({ link: '</card>; rel=preload' }, () => response.end());
    });
    expect((await createClient().request(buildOutboundRequest(url, { maxBytes: 0 }))).status).toBe(
      200,
    );
  });

  test('a dropped connection fails with connection_closed', async () => {
    const { url } = await startMock((_, response) => void response.destroy());
    await expect(createClient().request(buildOutboundRequest(url))).rejects.toMatchObject({
      failure: 'connection_closed',
    });
  });
});

describe('HTTP/2', () => {
  const server = createServer((request, response) => {
    if (request.url === '/hang') return;
    response.addTrailers({ 'grpc-status': '5' });
    response.end('hello');
  });
  let url: string;

  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  });
  afterAll(() => void server.close());

  test('returns the trailers with the headers', async () => {
    const { headers } = await createClient().requestHttp2(buildOutboundRequest(url));
    expect(headers['grpc-status']).toBe('5');
  });

  test('enforces maxBytes', async () => {
    const request = buildOutboundRequest(url, { maxBytes: 4 });
    await expect(createClient().requestHttp2(request)).rejects.toThrow('larger than 4');
  });

  test('enforces timeoutMs', async () => {
    const request = buildOutboundRequest(`${url}/hang`, { timeoutMs: 200 });
    await expect(createClient().requestHttp2(request)).rejects.toThrow('no response within 200 ms');
  });
});
