import {
  StreamableHTTPClientTransport,
  UnauthorizedError,
  type OAuthClientProvider,
} from '@modelcontextprotocol/client';
import { Api, assertSuccess } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { createSecretProvider, findAgentIds, useMcpClients } from '../support/mcp.js';
import { CALLBACK_URL, submitSignInForms } from '../support/oidc-sign-in.js';
import { findFreePort } from '../support/ports.js';
import { Child } from '../support/processes.js';
import { NamespacedApi } from '../support/protocols.js';
import { ADMIN_SECRET, Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';
import { waitUntil } from '../support/wait.js';

const PIPELINE_SECRET = 'the-secret-of-a-test-client';
const CONFIGURED_AUDIENCE = 'https://rollcall.example.com';

const temporaryDirectory = useTemporaryDirectory();
const rollcall = new Rollcall();
const { connect, connectWithOAuth } = useMcpClients();
let provider: Child;
let issuer: Api;

const createPipelineProvider = () => createSecretProvider(issuer.url, 'pipeline', PIPELINE_SECRET);

async function loginAsPipeline(resource: string): Promise<Api> {
  const form = new URLSearchParams({
    grant_type: 'client_credentials',
    scope: 'agents:read',
    resource,
  });
  const authorization = `Basic ${btoa(`pipeline:${PIPELINE_SECRET}`)}`;
  const response = assertSuccess(await issuer.post('/token', form, { authorization }));
  return new Api(rollcall.url, response.access_token);
}

/** The part of an IDE that stores OAuth state and opens the browser. */
function createBrowserProvider(openBrowser: (url: URL) => Promise<void>): OAuthClientProvider {
  let tokens: Parameters<OAuthClientProvider['saveTokens']>[0] | undefined;
  let discoveryState: Awaited<ReturnType<NonNullable<OAuthClientProvider['discoveryState']>>>;
  let codeVerifier = '';
  return {
    redirectUrl: CALLBACK_URL,
    clientMetadata: { redirect_uris: [CALLBACK_URL], token_endpoint_auth_method: 'none' },
    clientInformation: () => ({ client_id: 'dashboard', issuer: issuer.url }),
    tokens: () => tokens,
    saveTokens: (value) => void (tokens = value),
    discoveryState: () => discoveryState,
    saveDiscoveryState: (value) => void (discoveryState = value),
    codeVerifier: () => codeVerifier,
    saveCodeVerifier: (value) => void (codeVerifier = value),
    redirectToAuthorization: openBrowser,
  };
}

beforeAll(async () => {
  const port = await findFreePort();
  issuer = new Api(`http://127.0.0.1:${port}`);
  provider = new Child(process.execPath, ['test/support/oidc-provider.js', String(port)]);
  await waitUntil(async () => assertSuccess(await issuer.get('/jwks')));
  const corp = {
    name: 'corp',
    issuer: issuer.url,
    audience: CONFIGURED_AUDIENCE,
    tokenScopes: ['agents:read', 'agents:write'],
    grants: [{ when: { groups: 'ops' }, readNamespaces: ['prod'] }],
    signIn: { clientId: 'dashboard' },
  };
  await rollcall.start({
    ROLLCALL_IDENTITY_FILE: temporaryDirectory.write('identity.json', { issuers: [corp] }),
  });
  assertSuccess(await rollcall.admin.post('/namespaces', { name: 'prod' }));
  await rollcall.admin.register({ card: buildCard('till') });
  await new NamespacedApi(rollcall.admin, 'prod').register({ card: buildCard('live') });
});
afterAll(() => Promise.all([provider.kill(), rollcall.stop()]));

describe('the official MCP client, with oidc-provider as the issuer', () => {
  test('signs in with client credentials', async () => {
    const client = await connectWithOAuth(`${rollcall.url}/mcp`, createPipelineProvider());
    expect(await findAgentIds(client)).toEqual(['till']);
  });

  test('signs a user in by code flow with PKCE, for a namespace', async () => {
    let callback = new URLSearchParams();
    const authProvider = createBrowserProvider(async (url) => {
      callback = await submitSignInForms(url);
    });
    const url = `${rollcall.url}/mcp?namespace=prod`;
    const transport = new StreamableHTTPClientTransport(new URL(url), { authProvider });
    await expect(connect(transport)).rejects.toThrow(UnauthorizedError);
    await transport.finishAuth(callback);
    expect(await findAgentIds(await connectWithOAuth(url, authProvider))).toEqual(['live']);
  });

  test('is denied a namespace that no grant gives it', async () => {
    await expect(
      connectWithOAuth(`${rollcall.url}/mcp?namespace=prod`, createPipelineProvider()),
    ).rejects.toThrow('Cannot read namespace');
  });

  test('signs in as a built-in client with issuer=built-in', async () => {
    const authProvider = createSecretProvider(rollcall.url, 'admin', ADMIN_SECRET);
    const client = await connectWithOAuth(`${rollcall.url}/mcp?issuer=built-in`, authProvider);
    expect(await findAgentIds(client)).toEqual(['till']);
  });
});

// `GET /mcp` responds with 405 to a valid token. It is first, so that the token is then cached.
test.each([
  ['the MCP URL', () => `${rollcall.url}/mcp`, [405, 401, 401]],
  ['the public URL', () => rollcall.url, [405, 401, 401]],
  ['the configured audience', () => CONFIGURED_AUDIENCE, [405, 200, 200]],
  ['another path', () => `${rollcall.url}/other`, [401, 401, 401]],
  ['another MCP server', () => 'https://other.example.com/mcp', [401, 401, 401]],
])('a token for %s is accepted only on its routes', async (_, getResource, expectedStatuses) => {
  const api = await loginAsPipeline(getResource());
  const statuses = [];
  for (const path of ['/mcp', '/agents', '/auth/me']) statuses.push((await api.get(path)).status);
  expect(statuses).toEqual(expectedStatuses);
});
