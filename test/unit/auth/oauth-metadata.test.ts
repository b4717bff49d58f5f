import { parseIdentityFile } from '../../../src/auth/external/identity-file.js';
import {
  buildResourceMetadata,
  listAuthorizationServers,
} from '../../../src/auth/oauth-metadata.js';
import { isRegistryResource } from '../../../src/auth/resource-indicator.js';

const PUBLIC_URL = 'https://example.com/registry';

function listServers(issuers: Record<string, object>, metadata?: object) {
  const entries = Object.entries(issuers).map(([name, overrides]) => ({
    name,
    issuer: `https://${name}.example.com`,
    audience: 'rollcall',
    grants: [{ scopes: ['agents:read'] }],
    ...overrides,
  }));
  const file = parseIdentityFile(
    Buffer.from(JSON.stringify({ issuers: entries })),
    'identity.json',
  );
  return listAuthorizationServers(
    PUBLIC_URL,
    file.issuers.map((config) => ({ config, keys: { metadata } })),
  );
}

test('providers with signIn are first, and the built-in issuer is last', () => {
  const servers = listServers({ services: {}, people: { signIn: { clientId: 'a' } } });
  expect(servers.map(({ name }) => name)).toEqual(['people', 'services', 'built-in']);
});

test.each([
  ['Kubernetes', { type: 'kubernetes' }, undefined],
  ['an issuer that is no URL', { issuer: 'legacy', jwksUrl: 'https://example.com/k' }, undefined],
  ['an issuer without a token endpoint', {}, {}],
])('%s is not listed', (_, overrides, metadata) => {
  expect(listServers({ corp: overrides }, metadata)).toMatchObject([{ issuer: PUBLIC_URL }]);
});

test.each([
  [{}, undefined],
  [{ tokenScopes: ['admin', 'agents:write', 'agents:read', 'pay'] }, ['agents:read', 'pay']],
  [{ signIn: { clientId: 'a' } }, ['openid']],
  [{ signIn: { clientId: 'a' }, tokenScopes: ['agents:read'] }, ['openid', 'agents:read']],
  [
    { signIn: { clientId: 'a', scopes: ['api://r/agents:read'] }, tokenScopes: ['agents:read'] },
    ['api://r/agents:read'],
  ],
])('a provider with %j advertises the scopes %j', (corp, expected) => {
  expect(buildResourceMetadata(PUBLIC_URL, listServers({ corp })).scopes_supported).toEqual(
    expected,
  );
});

test('an issuer name selects one server, with its scopes', () => {
  const servers = listServers({ first: {}, second: { tokenScopes: ['agents:read'] } });
  expect(buildResourceMetadata(PUBLIC_URL, servers, 'second')).toMatchObject({
    authorization_servers: ['https://second.example.com'],
    scopes_supported: ['agents:read'],
  });
});

test.each([
  [PUBLIC_URL, true],
  [`${PUBLIC_URL}/`, true],
  [`${PUBLIC_URL}/mcp?namespace=prod`, true],
  ['HTTPS://EXAMPLE.com:443/registry/a2a', true],
  [`${PUBLIC_URL}/billing`, false],
  [`${PUBLIC_URL}-2`, false],
  ['https://example.com', false],
  ['http://example.com/registry', false],
  ['https://example.com/registry/mcp?namespace=prod&issuer=built-in', true],
  ['https://example.com/registry/a2a?agent=billing', false],
  ['https://example.com/registry?namespace=prod&agent=billing', false],
  ['urn:example:billing', false],
])('the resource %s is the registry: %s', (resource, expected) => {
  expect(isRegistryResource(resource, PUBLIC_URL)).toBe(expected);
});
