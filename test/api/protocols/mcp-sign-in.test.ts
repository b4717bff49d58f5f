import { Api, assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { Gateway } from '../../support/gateway.js';
import { createSecretProvider, findAgentIds, useMcpClients } from '../../support/mcp.js';
import { findFreePort } from '../../support/ports.js';
import { NamespacedApi } from '../../support/protocols.js';
import { Rollcall } from '../../support/rollcall.js';

const PREFIX = '/tools/registry';

const rollcall = new Rollcall();
const { connectWithOAuth } = useMcpClients();
let gateway: Gateway;
let publicUrl: string;
let secret: string;
let forwardsWellKnownPaths = false;

const createProvider = () => createSecretProvider(publicUrl, 'ide', secret);

beforeAll(async () => {
  const port = await findFreePort();
  gateway = await new Gateway(`http://127.0.0.1:${port}`).open();
  gateway.fault = (request, response) => {
    const { url = '' } = request;
    if (url.startsWith(`${PREFIX}/`)) request.url = url.slice(PREFIX.length);
    else if (!forwardsWellKnownPaths) return Boolean(response.writeHead(404).end());
    return false;
  };
  publicUrl = gateway.url + PREFIX;
  await rollcall.start({
    ROLLCALL_HTTP_PORT: String(port),
    ROLLCALL_PUBLIC_URL: publicUrl,
    ROLLCALL_ANONYMOUS_READS: 'public',
  });
  const { admin } = rollcall;
  assertSuccess(await admin.post('/namespaces', { name: 'prod', anonymousReads: 'none' }));
  const client = { id: 'ide', scopes: ['agents:read', 'payments'], readNamespaces: ['prod'] };
  ({ secret } = assertSuccess(await admin.post('/clients', client)));
  await admin.register({ card: buildCard('open'), visibility: 'public' });
  await admin.register({ card: buildCard('till'), visibility: 'restricted', scopes: ['payments'] });
  await new NamespacedApi(admin, 'prod').register({ card: buildCard('live') });
});
afterEach(() => void (forwardsWellKnownPaths = false));
afterAll(() => Promise.all([gateway.close(), rollcall.stop()]));

describe('the official client, with a built-in client and a path in the public URL', () => {
  test.each([false, true])(
    'signs in with all its scopes (the proxy forwards the root well-known paths: %s)',
    async (isForwarded) => {
      forwardsWellKnownPaths = isForwarded;
      const client = await connectWithOAuth(`${publicUrl}/mcp?issuer=built-in`, createProvider());
      expect(await findAgentIds(client)).toEqual(['open', 'till']);
    },
  );

  test('stays anonymous where reads are open', async () => {
    const client = await connectWithOAuth(`${publicUrl}/mcp`, createProvider());
    expect(await findAgentIds(client)).toEqual(['open']);
  });

  test('signs in for a namespace that requires a token', async () => {
    const client = await connectWithOAuth(`${publicUrl}/mcp?namespace=prod`, createProvider());
    expect(await findAgentIds(client)).toEqual(['live']);
  });

  test('replaces a token that is no longer valid', async () => {
    const provider = createProvider();
    const client = await connectWithOAuth(`${publicUrl}/mcp?namespace=prod`, provider);
    provider.saveTokens({ ...provider.tokens(), token_type: 'Bearer', access_token: 'invalid' });
    expect(await findAgentIds(client)).toEqual(['live']);
  });

  test('reports a wrong secret', async () => {
    const provider = createSecretProvider(publicUrl, 'ide', 'wrong');
    await expect(connectWithOAuth(`${publicUrl}/mcp?namespace=prod`, provider)).rejects.toThrow(
      'The client id or secret is invalid',
    );
  });

  test('reports an unknown issuer name', async () => {
    await expect(
      connectWithOAuth(`${publicUrl}/mcp?issuer=crop`, createProvider()),
    ).rejects.toThrow(/issuer: must be one of .*built-in/);
  });
});

describe('a challenge from /mcp', () => {
  const getPointer = () =>
    `resource_metadata="${publicUrl}/.well-known/oauth-protected-resource/mcp"`;

  test.each(['POST', 'GET', 'DELETE'])('names the metadata on %s', async (method) => {
    const { status, headers } = await new Api(rollcall.url, 'invalid').request(method, '/mcp');
    expect([status, headers.get('www-authenticate')]).toEqual([
      401,
      `Bearer realm="rollcall", error="invalid_token", ${getPointer()}`,
    ]);
  });

  test('is not sent to a caller whose token cannot read the namespace', async () => {
    const reader = await rollcall.createClient('reader', ['agents:read']);
    const { status, headers } = await reader.post('/mcp?namespace=prod', {});
    expect([status, headers.get('www-authenticate')]).toEqual([403, null]);
  });
});

describe('the metadata', () => {
  test.each([
    ['', ''],
    ['/mcp', '/mcp'],
    ['/mcp?namespace=prod', '/mcp'],
    [PREFIX, ''],
    [`${PREFIX}/mcp`, '/mcp'],
  ])('at oauth-protected-resource%s describes the path %j', async (suffix, path) => {
    const { body } = await rollcall.anonymous.get(`/.well-known/oauth-protected-resource${suffix}`);
    expect(body).toMatchObject({ resource: publicUrl + path, authorization_servers: [publicUrl] });
  });

  test.each(['', PREFIX])('at oauth-authorization-server%s names the issuer', async (suffix) => {
    const path = `/.well-known/oauth-authorization-server${suffix}`;
    expect((await rollcall.anonymous.get(path)).body).toMatchObject({
      issuer: publicUrl,
      token_endpoint: `${publicUrl}/oauth2/token`,
    });
  });

  test.each(['oauth-protected-resource/other', 'oauth-authorization-server/mcp'])(
    'does not exist at %s',
    async (path) => {
      expect((await rollcall.anonymous.get(`/.well-known/${path}`)).status).toBe(404);
    },
  );

  test('names an authorization endpoint that explains the supported grant', async () => {
    const { body } = await rollcall.anonymous.get('/.well-known/oauth-authorization-server');
    expect(await new Api(body.authorization_endpoint).get('?response_type=code')).toMatchObject({
      status: 400,
      body: { error_description: expect.stringContaining('client_credentials') },
    });
  });
});
