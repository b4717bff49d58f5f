import { once } from 'node:events';
import { connect } from 'node:net';
import { HostResolver } from '../../src/platform/outbound/host-resolver.js';
import { OutboundError } from '../../src/platform/outbound/outbound-error.js';
import { createCertificateAuthority, type CertificateAuthority } from '../support/certificates.js';
import { Daemon } from '../support/daemon.js';
import { useMocks } from '../support/fixtures.js';
import { buildOutboundRequest, useOutbound } from '../support/outbound.js';
import { findFreePort } from '../support/ports.js';
import { useTlsMocks } from '../support/tls.js';
import { waitUntil } from '../support/wait.js';

const createClient = useOutbound();
const startMock = useMocks();
const startTlsMock = useTlsMocks();
let authority: CertificateAuthority;
let tinyproxy: Daemon;
let proxyPort: number;

beforeAll(async () => {
  authority = await createCertificateAuthority('Test CA');
  proxyPort = await findFreePort();
  const config = [
    `Port ${proxyPort}`,
    'Listen 127.0.0.1',
    'LogLevel Connect',
    'BasicAuth user s3cret',
  ];
  tinyproxy = await Daemon.start({
    files: () => ({ 'tinyproxy.conf': `${config.join('\n')}\n` }),
    command: (directory) => ['tinyproxy', '-d', '-c', `${directory}/tinyproxy.conf`],
    check: async () => {
      const socket = connect(proxyPort, '127.0.0.1');
      await once(socket, 'connect').finally(() => socket.destroy());
    },
  });
});
afterAll(() => tinyproxy.stop());

/** Starts an HTTPS server with a certificate for `certifiedHost`, and returns its URL at `host`. */
async function startAgent(host: string, certifiedHost = host) {
  const keyPair = await authority.issue('CN=agent', [{ type: 'dns', value: certifiedHost }]);
  const { url, requests } = await startTlsMock(keyPair);
  return { url: url.replace('127.0.0.1', host), port: new URL(url).port, requests };
}

function createProxiedClient(allowList: string, env = {}, resolver?: HostResolver) {
  const proxyUrl = `http://user:s%33cret@127.0.0.1:${proxyPort}`;
  return createClient(allowList, undefined, {
    env: { NODE_USE_ENV_PROXY: '1', HTTPS_PROXY: proxyUrl, HTTP_PROXY: proxyUrl, ...env },
    resolver,
  });
}

const buildRequest = (url: string, overrides = {}) =>
  buildOutboundRequest(url, { credential: { origin: url, ca: authority.ca }, ...overrides });

const expectTunnel = (target: string) =>
  waitUntil(() => expect(tinyproxy.child.stdout).toContain(`CONNECT ${target} `));

test.each([
  ['a request', 'request', false],
  ['a probe', 'request', true],
  ['a gRPC probe', 'requestHttp2', true],
] as const)(
  '%s is tunnelled to the address that was checked',
  async (_title, method, isPolling) => {
    const agent = await startAgent('agent.localhost');
    const client = createProxiedClient('127.0.0.1');
    expect((await client[method](buildRequest(agent.url, { isPolling }))).status).toBe(200);
    await expectTunnel(`127.0.0.1:${agent.port}`);
  },
);

test('a plain HTTP request is tunnelled with its Host header and no proxy credential', async () => {
  const agent = await startMock(() => ({}));
  const host = `agent.localhost:${agent.port}`;
  await createProxiedClient('127.0.0.1').request(buildRequest(`http://${host}`));
  await expectTunnel(`127.0.0.1:${agent.port}`);
  expect(agent.requests[0]?.headers.host).toBe(host);
  expect(agent.requests[0]?.headers).not.toHaveProperty('proxy-authorization');
});

test('the certificate is verified against the host name', async () => {
  const agent = await startAgent('agent.localhost', 'other.localhost');
  await expect(
    createProxiedClient('127.0.0.1').request(buildRequest(agent.url)),
  ).rejects.toMatchObject({
    failure: 'tls_error',
  });
});

test.each(['127.0.0.1', 'localhost'])('the egress rule rejects %s', async (host) => {
  const agent = await startAgent(host, 'localhost');
  await expect(
    createProxiedClient('127.0.0.2').request(buildRequest(agent.url)),
  ).rejects.toMatchObject({
    failure: 'egress_forbidden',
  });
  expect(agent.requests).toEqual([]);
});

describe('a name that only the proxy can resolve', () => {
  const resolver = new HostResolver();
  jest
    .spyOn(resolver, 'resolveHost')
    .mockRejectedValue(new OutboundError('host_not_found', 'Not found'));

  test('is passed to the proxy if ROLLCALL_EGRESS_ALLOW lists it', async () => {
    const agent = await startAgent('localhost');
    const client = createProxiedClient('localhost', {}, resolver);
    expect((await client.request(buildRequest(agent.url))).status).toBe(200);
    await expectTunnel(`localhost:${agent.port}`);
  });

  test('is rejected otherwise', async () => {
    const agent = await startAgent('localhost');
    const client = createProxiedClient('127.0.0.1', {}, resolver);
    await expect(client.request(buildRequest(agent.url))).rejects.toThrow(
      'add localhost to ROLLCALL_EGRESS_ALLOW',
    );
  });
});

describe('a proxy that rejects the password', () => {
  const getEnv = () => ({ HTTPS_PROXY: `http://user:wrong@127.0.0.1:${proxyPort}` });

  test('gives a network_error that names the proxy', async () => {
    const agent = await startAgent('localhost');
    const client = createProxiedClient('127.0.0.1', getEnv());
    await expect(client.request(buildRequest(agent.url))).rejects.toMatchObject({
      failure: 'network_error',
      message: expect.stringMatching(
        /^the proxy 127.0.0.1:\d+ opened no tunnel to \S+ HTTP 40[17]$/,
      ),
    });
  });

  test.each([{ NO_PROXY: 'localhost' }, { NODE_USE_ENV_PROXY: '' }])(
    'is not used with %j',
    async (env) => {
      const agent = await startAgent('localhost');
      const client = createProxiedClient('127.0.0.1', { ...getEnv(), ...env });
      expect((await client.request(buildRequest(agent.url, { isPolling: true }))).status).toBe(200);
    },
  );
});
