import { readFileSync } from 'node:fs';
import { calculateJwkThumbprint, createRemoteJWKSet, decodeJwt, jwtVerify } from 'jose';
import { Api, assertSuccess } from '../../support/api.js';
import { runCli } from '../../support/command-host.js';
import { runCommand } from '../../support/commands.js';
import { useRollcall } from '../../support/fixtures.js';

const RESOURCE = 'https://billing.example.com/a2a';

const rollcall = useRollcall();
let secret: string;

function postTokenForm(...fields: [string, string][]) {
  const form = new URLSearchParams([['grant_type', 'client_credentials'], ...fields]);
  const authorization = `Basic ${btoa(`caller:${secret}`)}`;
  return rollcall.anonymous.post('/oauth2/token', form, { authorization });
}

async function requestToken(fields: Record<string, string> = {}): Promise<string> {
  return assertSuccess(await postTokenForm(...Object.entries(fields))).access_token;
}

const getMetadata = async () =>
  assertSuccess(await rollcall.anonymous.get('/.well-known/oauth-authorization-server'));

beforeAll(async () => {
  const client = { id: 'caller', owner: 'retail', scopes: ['admin', 'payments', 'refunds'] };
  ({ secret } = assertSuccess(await rollcall.admin.post('/clients', client)));
});

describe('the JWKS', () => {
  test('has only the public members of the key, with its thumbprint as kid', async () => {
    const { keys } = assertSuccess(await new Api((await getMetadata()).jwks_uri).get(''));
    const [x, y, kid] = [
      expect.any(String),
      expect.any(String),
      await calculateJwkThumbprint(keys[0]),
    ];
    expect(keys).toEqual([{ kty: 'EC', crv: 'P-256', alg: 'ES256', use: 'sig', x, y, kid }]);
  });

  test('verifies a registry token', async () => {
    const keys = createRemoteJWKSet(new URL((await getMetadata()).jwks_uri));
    const { payload } = await jwtVerify(await requestToken(), keys);
    expect(payload).toMatchObject({ iss: 'rollcall', aud: 'rollcall', sub: 'caller' });
  });
});

describe('a token for an agent', () => {
  test("has the issuer of the metadata, and none of the registry's scopes", async () => {
    const response = assertSuccess(await postTokenForm(['resource', RESOURCE]));
    expect(response.scope).toBe('payments refunds');
    expect(decodeJwt(response.access_token)).toEqual({
      iss: (await getMetadata()).issuer,
      aud: RESOURCE,
      sub: 'caller',
      client_id: 'caller',
      owner: 'retail',
      namespace: 'default',
      scope: 'payments refunds',
      jti: expect.any(String),
      iat: expect.any(Number),
      exp: expect.any(Number),
    });
  });

  test('is the only token that the documented verifier accepts', async () => {
    const sample = /```js\n(.*?)```/s.exec(readFileSync('docs/agent-tokens.md', 'utf8'))?.[1];
    const token = await requestToken({ resource: RESOURCE, scope: 'payments' });
    const otherToken = await requestToken({ resource: 'urn:example:other' });
    const tokens = [
      token,
      otherToken,
      await requestToken(),
      await requestToken({ resource: RESOURCE, scope: 'refunds unheld' }),
      token.replace(/[^.]+$/, otherToken.split('.')[2] ?? ''),
    ];
    const input = `${sample}
      for (const token of ${JSON.stringify(tokens)})
        console.log(await verifyToken(token).then(({ sub }) => sub, ({ message }) => message));`;
    const env = { ROLLCALL_PUBLIC_URL: rollcall.url };
    const output = await runCommand([process.execPath, '--input-type=module'], { input, env });
    expect(output.trim().split('\n')).toEqual([
      'caller',
      expect.stringContaining('"aud"'),
      expect.stringContaining('"iss"'),
      expect.stringContaining('"payments"'),
      expect.stringContaining('signature'),
    ]);
  });

  test.each(['/agents', '/auth/me', '/clients', '/mcp'])('is rejected by %s', async (path) => {
    const token = await requestToken({ resource: RESOURCE, scope: 'admin agents:read' });
    expect(await new Api(rollcall.url, token).get(path)).toMatchObject({
      status: 401,
      text: expect.stringContaining('of an agent'),
    });
  });

  test('can be requested with a refresh token', async () => {
    const session = assertSuccess(await postTokenForm(['session', 'true']));
    const form = {
      grant_type: 'refresh_token',
      refresh_token: session.refresh_token,
      resource: RESOURCE,
    };
    const { body } = await rollcall.anonymous.post('/oauth2/token', new URLSearchParams(form));
    expect(decodeJwt(body.access_token).aud).toBe(RESOURCE);
  });

  test('is printed by rollcall token --resource', async () => {
    const { stdout } = await runCli(['token', '--resource', RESOURCE, '--scope', 'payments'], {
      ROLLCALL_URL: rollcall.url,
      ROLLCALL_CLIENT_ID: 'caller',
      ROLLCALL_CLIENT_SECRET: secret,
    });
    expect(decodeJwt(stdout.trim())).toMatchObject({ aud: RESOURCE, scope: 'payments' });
  });
});

test('a token for the MCP URL is a registry token', async () => {
  const token = await requestToken({ resource: `${rollcall.url}/mcp` });
  expect((await new Api(rollcall.url, token).get('/agents')).status).toBe(200);
});

test.each([
  ['an empty value', ['']],
  ['a relative reference', ['rollcall']],
  ['a fragment', [`${RESOURCE}#a`]],
  ['a control character', [`${RESOURCE}\0`]],
  ['an overlong value', [RESOURCE + 'a'.repeat(9000)]],
  ['two values', [RESOURCE, 'urn:example:other']],
])('a resource with %s gets invalid_target', async (_, resources) => {
  const fields = resources.map((resource): [string, string] => ['resource', resource]);
  expect(await postTokenForm(...fields)).toMatchObject({
    status: 400,
    body: { error: 'invalid_target' },
  });
});
