import { openTunnel } from '../../../src/platform/outbound/proxy-tunnel.js';
import { useMocks } from '../../support/fixtures.js';
import { buildOutboundRequest, useOutbound } from '../../support/outbound.js';

// The proxy is on another host, so the test must not connect to it.
jest.mock('../../../src/platform/outbound/proxy-tunnel.js', () => ({
  openTunnel: jest.fn(() => Promise.reject(new Error('the request was sent to the proxy'))),
}));

const createClient = useOutbound();
const startMock = useMocks();

test.each([
  ['127.0.0.1', '127.0.0.1'],
  ['login.localhost', '127.0.0.1'],
  ['login.localhost', 'login.localhost'],
])('a request to %s, allowed by %s, bypasses a proxy on another host', async (host, allowList) => {
  const { port } = await startMock(() => ({}));
  const env = { NODE_USE_ENV_PROXY: '1', HTTP_PROXY: 'http://proxy.test:3128' };
  const request = buildOutboundRequest(`http://${host}:${port}/token`, { body: 'secret' });
  expect((await createClient(allowList, undefined, { env }).request(request)).status).toBe(200);
  expect(openTunnel).not.toHaveBeenCalled();
});
