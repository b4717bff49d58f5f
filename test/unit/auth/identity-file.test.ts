import { readFileSync } from 'node:fs';
import { parseIdentityFile } from '../../../src/auth/external/identity-file.js';
import { Settings } from '../../../src/platform/config/settings.js';

const parseText = (text: string) =>
  parseIdentityFile(Buffer.from(text), '/etc/rollcall/identity.yaml');
const corpIssuer = {
  name: 'corp',
  issuer: 'https://id.example.com',
  audience: 'a',
  tokenScopes: ['x'],
};
const parseIssuers = (...issuers: object[]) => parseText(JSON.stringify({ issuers }));

describe('the identity file', () => {
  const examples = [...readFileSync('docs/identity.md', 'utf8').matchAll(/```yaml\n(.*?)```/gs)]
    .map(([, text = '']) => text)
    .filter((text) => /^(issuers|certificates):/.test(text));

  test('parses each example in the documentation, also with a BOM and CRLF', () => {
    expect(examples.length).toBeGreaterThan(2);
    for (const text of examples)
      expect(parseText(`\uFEFF${text.replaceAll('\n', '\r\n')}`)).toEqual(parseText(text));
  });

  test('applies the Kubernetes defaults, and resolves paths from its directory', () => {
    const { issuer: _, ...rest } = corpIssuer;
    expect(parseIssuers({ ...rest, type: 'kubernetes', caFile: 'ca.pem' }).issuers).toMatchObject([
      {
        jwksUrl: 'https://kubernetes.default.svc/openid/v1/jwks',
        tokenFile: '/var/run/secrets/kubernetes.io/serviceaccount/token',
        caFile: '/etc/rollcall/ca.pem',
        ownerClaim: '/kubernetes.io/namespace',
      },
    ]);
  });

  test.each([
    [{ audience: undefined }, 'issuers[0].audience: must have at least one value'],
    [{ audiences: ['a'] }, 'audiences" is not a known name'],
    [{ name: 'a/b' }, 'issuers[0].name: must be'],
    [{ name: 'cert' }, 'is reserved'],
    [{ issuer: 'rollcall' }, 'is the built-in issuer'],
    [{ issuer: 'http://id.example.com' }, 'issuers[0].issuer: must be an https URL'],
    [{ jwksUrl: 'http://id.example.com/keys' }, 'issuers[0].jwksUrl: must be an https URL'],
    [{ tokenScopes: [] }, 'get no scopes'],
    [{ grants: [{ when: { sub: '*a*' } }] }, 'at most one *'],
    [{ grants: [{ when: { sub: 7 } }] }, 'put a number in quotes'],
    [{ grants: [{ when: null, scopes: ['admin'] }] }, 'issuers[0].grants[0].when'],
    [{ grants: [{ when: { sub: 'ada' } }, { scopes: ['admin'] }] }, 'must have a "when" condition'],
    [{ jwksUrl: corpIssuer.issuer, signIn: { clientId: 'ui' } }, 'must have authorizationEndpoint'],
  ])('reports the validation error in %j', (overrides, message) => {
    expect(() => parseIssuers({ ...corpIssuer, ...overrides })).toThrow(message);
  });

  test('rejects a duplicate name or issuer', () => {
    expect(() =>
      parseIssuers(corpIssuer, { ...corpIssuer, issuer: 'https://other.example.com' }),
    ).toThrow('issuers[1].name: is a duplicate');
    expect(() => parseIssuers(corpIssuer, { ...corpIssuer, name: 'other' })).toThrow(
      'issuer: is a duplicate',
    );
  });

  test.each(['', '# nothing yet', 'issuers: [', 'certificates: {grants: [{when: {CN: a}}]}'])(
    'with the content %j is rejected with the name of its setting',
    (text) => {
      expect(() => parseText(text)).toThrow(
        'ROLLCALL_IDENTITY_FILE (/etc/rollcall/identity.yaml): ',
      );
    },
  );
});

test.each([
  ['ROLLCALL_TLS_CERT_FILE', 'a', 'ROLLCALL_TLS_KEY_FILE is required'],
  ['ROLLCALL_TLS_CLIENT_CA_FILE', 'a', 'ROLLCALL_TLS_CERT_FILE is required'],
  ['ROLLCALL_TLS_CLIENT_AUTH', 'required', 'ROLLCALL_TLS_CLIENT_CA_FILE is required'],
  ['ROLLCALL_TRUSTED_PROXIES', 'true', 'not a CIDR or an IP address'],
])('%s=%s alone fails startup', (name, value, message) => {
  expect(() => new Settings({ [name]: value })).toThrow(message);
});
