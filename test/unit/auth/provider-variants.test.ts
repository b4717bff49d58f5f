import { mapClaimsToIdentity } from '../../../src/auth/external/claim-mapping.js';
import { IssuerKeys } from '../../../src/auth/external/issuer-keys.js';
import { createInsufficientScopeError } from '../../../src/auth/permission.js';
import type { Logger } from '../../../src/platform/telemetry/logger.js';
import { selectToken } from '../../../web/src/auth/token-selection.js';
import { useMocks } from '../../support/fixtures.js';
import { createSigningKey } from '../../support/issuer.js';
import { useOutbound } from '../../support/outbound.js';

const [startMock, createClient] = [useMocks(), useOutbound()];

test.each([
  ['an Entra v2 app-only token', { tid: 't', azp: 'a', azpacr: '1' }, ['agents:write']],
  ['an Entra v1 app-only token', { tid: 't', appid: 'a' }, ['agents:write']],
  ['an Entra delegated token', { tid: 't', azpacr: '0', scp: 'agents:read' }, ['agents:read']],
  ['an Entra ID token', { tid: 't', ver: '2.0' }, []],
  ["another provider's token", { azp: 'a' }, []],
])('the scopes of %s with roles', (_, claims, expected) => {
  const mapping = { name: 'corp', tokenScopes: ['agents:read', 'agents:write'], grants: [] };
  const roles = ['agents:write', 'admin'];
  expect(mapClaimsToIdentity(mapping, 'app', { ...claims, roles }).scopes).toEqual(expected);
});

describe('discovery', () => {
  async function discoverKeys(issuerPath: string, metadataPath: string, namedPath = issuerPath) {
    const { jwk } = await createSigningKey();
    const server = await startMock(({ path }, response): unknown => {
      if (path === '/keys') return { keys: [jwk] };
      if (path !== metadataPath) return void response.writeHead(404).end();
      return { issuer: server.url + namedPath, jwks_uri: `${server.url}/keys` };
    });
    const logger = { info: jest.fn(), warn: jest.fn() } as unknown as Logger;
    const keys = new IssuerKeys({ issuer: server.url + issuerPath }, createClient(), logger);
    await keys.refresh(0);
    return keys;
  }

  test.each([
    ['', '/.well-known/oauth-authorization-server'],
    ['/', '/.well-known/oauth-authorization-server'],
    ['/corp', '/.well-known/oauth-authorization-server/corp'],
    ['/corp', '/.well-known/openid-configuration/corp'],
    ['/corp/', '/corp/.well-known/oauth-authorization-server'],
  ])('finds the metadata of the issuer "%s" at %s', async (issuerPath, metadataPath) => {
    const keys = await discoverKeys(issuerPath, metadataPath);
    expect([keys.failure, typeof keys.keyResolver]).toEqual([undefined, 'function']);
  });

  test('rejects RFC 8414 metadata that names another issuer', async () => {
    const keys = await discoverKeys('/corp', '/.well-known/oauth-authorization-server/corp', '/b');
    expect(keys.failure).toContain('names the issuer');
    expect(keys.keyResolver).toBeUndefined();
  });
});

describe("the dashboard's bearer token", () => {
  const buildJwt = (claims: object): string =>
    `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.signature`;
  const idToken = buildJwt({ aud: 'dashboard', name: 'Zoë ???', iat: 100, exp: 400 });
  const apiToken = buildJwt({ aud: ['api'] });

  test.each([
    ['opaque', ['dashboard'], { token: idToken, lifetimeSeconds: 300 }],
    [apiToken, ['dashboard'], { token: idToken, lifetimeSeconds: 300 }],
    [apiToken, ['api', 'dashboard'], { token: apiToken, lifetimeSeconds: 60 }],
    [apiToken, ['other'], { token: apiToken, lifetimeSeconds: 60 }],
    ['ya29.opaque', ['api'], undefined],
  ])('for the access token %s and the audience %j', (accessToken, audience, expected) => {
    const tokens = { access_token: accessToken, id_token: idToken, expires_in: 60 };
    expect(selectToken(tokens, audience)).toEqual(expected);
  });
});

test.each([
  ['k8s/system:serviceaccount:retail:till', 'ROLLCALL_IDENTITY_FILE'],
  ['cert/cn:till', 'ROLLCALL_IDENTITY_FILE'],
  ['till', 'rollcall clients update till'],
])('%s is told to get a missing scope through %s', (callerId, advice) => {
  expect(createInsufficientScopeError(callerId, 'agents:write').message).toContain(advice);
});
