import { decodeJwt, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useChildProcesses } from '../../support/children.js';
import { createMigratedDatabase } from '../../support/databases.js';
import { waitUntil } from '../../support/wait.js';
import { useRollcall } from '../../support/fixtures.js';
import { findFreePort } from '../../support/ports.js';
import { Child, NODE_FLAGS } from '../../support/processes.js';
import { ADMIN_SECRET } from '../../support/rollcall.js';

const [READ, WRITE] = ['agents:read', 'agents:write'];
const rollcall = useRollcall({ ROLLCALL_LOG_LEVEL: 'debug' });
const trackChild = useChildProcesses();

async function createClient(id: string, scopes = [READ, WRITE]): Promise<string> {
  return (await rollcall.admin.post('/clients', { id, scopes })).body.secret;
}

function requestToken(form: Record<string, string>, headers?: Record<string, string>) {
  const body = new URLSearchParams({ grant_type: 'client_credentials', ...form });
  return rollcall.anonymous.post('/oauth2/token', body, headers);
}

const login = (id: string, secret: string) =>
  requestToken({ client_id: id, client_secret: secret });

describe('the token endpoint', () => {
  test('accepts the secret in the form or as Basic authentication', async () => {
    const secret = await createClient('two-methods');
    const basic = { authorization: `Basic ${btoa(`two-methods:${secret}`)}` };
    for (const response of [await login('two-methods', secret), await requestToken({}, basic)]) {
      expect(response.body).toMatchObject({
        token_type: 'Bearer',
        expires_in: 900,
        scope: `${READ} ${WRITE}`,
      });
      expect(response.headers.get('cache-control')).toBe('no-store');
      const { iat = 0, exp, jti } = decodeJwt(response.body.access_token);
      expect(jti).toEqual(expect.any(String));
      expect(exp).toBe(iat + 900);
    }
  });

  test('rejects a secret that is sent both in the form and as Basic authentication', async () => {
    const secret = await createClient('ambiguous');
    const basic = { authorization: `Basic ${btoa(`ambiguous:${secret}`)}` };
    expect((await requestToken({ client_secret: secret }, basic)).status).toBe(400);
  });

  test('grants read access but no write access to a token for an agent scope', async () => {
    const secret = await createClient('caller');
    const caller = await rollcall.anonymous.login('caller', secret, 'a2a:tasks:send');
    expect((await caller.get('/agents')).status).toBe(200);
    expect((await caller.post('/agents', buildCard('Forbidden'))).body.code).toBe(
      'insufficient_scope',
    );
  });

  test.each([
    ['', 400, 'invalid_request'],
    ['{"grant_type":"client_credentials"}', 400, 'invalid_request'],
    ['grant_type=password', 400, 'unsupported_grant_type'],
    ['grant_type=client_credentials&scope=a&scope=b', 400, 'invalid_request'],
    ['grant_type=client_credentials', 401, 'invalid_client'],
    ['grant_type=client_credentials&client_id=%00%ff&client_secret=x', 401, 'invalid_client'],
  ])('responds to %j with %i %s', async (form, status, error) => {
    const response = await rollcall.anonymous.post('/oauth2/token', form);
    expect(response).toMatchObject({ status, body: { error } });
  });

  test('returns the same error for an unknown client and an incorrect secret', async () => {
    expect((await login('nobody', 'wrong')).text).toBe((await login('admin', 'wrong')).text);
  });

  test('throttles failures, but never locks out a generated secret', async () => {
    const secret = await createClient('throttled');
    const responses = await Promise.all(
      Array.from({ length: 30 }, () => login('throttled', 'typo')),
    );
    const throttled = responses.filter(({ status }) => status === 429);

    expect(responses.filter(({ status }) => status === 401).length).toBeGreaterThanOrEqual(10);
    expect(throttled[0]?.body.error).toBe('slow_down');
    expect(Number(throttled[0]?.headers.get('retry-after'))).toBeGreaterThan(0);
    expect((await login('throttled', secret)).status).toBe(200);
  });
});

describe('clients', () => {
  test('are listed without their secret', async () => {
    await createClient('listed', [READ]);
    expect((await rollcall.admin.get('/clients')).body.clients).toContainEqual({
      id: 'listed',
      owner: 'listed',
      namespace: 'default',
      readNamespaces: [],
      scopes: [READ],
      createdAt: expect.any(String),
    });
  });

  test('cannot be created with an existing id, including admin', async () => {
    await createClient('taken');
    for (const id of ['taken', 'admin'])
      expect((await rollcall.admin.post('/clients', { id, scopes: [] })).status).toBe(409);
  });

  test('cannot be deleted if built in', async () => {
    expect((await rollcall.admin.delete('/clients/admin')).status).toBe(400);
  });

  test('keep the old secret for the grace period of a rotation', async () => {
    const rotateSecret = async (options?: object): Promise<string> =>
      (await rollcall.admin.post('/clients/rotated/rotate', options)).body.secret;
    const getLoginStatuses = (...secrets: string[]) =>
      Promise.all(secrets.map(async (secret) => (await login('rotated', secret)).status));

    const first = await createClient('rotated');
    const second = await rotateSecret();
    expect(await getLoginStatuses(first, second)).toEqual([200, 200]);
    const third = await rotateSecret({ graceSeconds: 0 });
    expect(await getLoginStatuses(first, second, third)).toEqual([401, 401, 200]);
  });

  test('lose a removed scope in tokens that were already issued', async () => {
    const client = await rollcall.createClient('demoted');
    await client.register({ card: buildCard('Demoted') });
    await rollcall.admin.patch('/clients/demoted', { scopes: [READ] });
    expect((await client.post('/agents', buildCard('Demoted'))).status).toBe(403);
    expect((await client.get('/agents')).status).toBe(200);
  });

  test('have their tokens revoked on deletion, even if the id is reused', async () => {
    const client = await rollcall.createClient('deleted');
    expect((await client.get('/agents')).status).toBe(200);
    await rollcall.admin.delete('/clients/deleted');
    expect((await client.get('/agents')).body.detail).toContain('has been deleted');
    await createClient('deleted');
    expect((await client.get('/agents')).status).toBe(401);
  });
});

test('/auth/me returns the identity of a caller with any scope', async () => {
  const client = await rollcall.createClient('identified', ['other'], 'retail');
  expect((await client.get('/auth/me')).body).toEqual({
    id: 'identified',
    owner: 'retail',
    namespace: 'default',
    readNamespaces: [],
    scopes: ['other'],
    expiresAt: new Date((decodeJwt(client.token as string).exp ?? 0) * 1000).toISOString(),
  });
});

test('X-Forwarded-For is ignored unless a trusted proxy is configured', async () => {
  const responses = await Promise.all(
    Array.from({ length: 30 }, (_, index) =>
      requestToken({ client_id: 'roaming' }, { 'x-forwarded-for': `192.0.2.${index}` }),
    ),
  );
  expect(responses.map(({ status }) => status)).toContain(429);
});

describe('a read', () => {
  test('without a token is 401, with a hint', async () => {
    const { status, body, headers } = await rollcall.anonymous.get('/agents');
    expect([status, body.code]).toEqual([401, 'token_required']);
    expect(body.detail).toContain('rollcall token');
    expect(headers.get('www-authenticate')).toBe('Bearer realm="rollcall"');
  });

  test('with a token that Rollcall did not sign is 401', async () => {
    const claims = decodeJwt(rollcall.admin.token as string);
    const { privateKey } = await generateKeyPair('ES256');
    const tokens = [
      'nonsense',
      'e30.bm90IGpzb24.e30',
      new UnsecuredJWT(claims).encode(),
      await new SignJWT(claims).setProtectedHeader({ alg: 'ES256' }).sign(privateKey),
      await new SignJWT(claims).setProtectedHeader({ alg: 'HS256' }).sign(Buffer.alloc(32)),
    ];
    for (const token of tokens) {
      const response = await new Api(rollcall.url, token).get('/agents');
      expect(response).toMatchObject({ status: 401, body: { code: 'invalid_token' } });
    }
  });
});

describe('every route', () => {
  const INSUFFICIENT_SCOPES: Record<string, string[]> = {
    [READ]: [WRITE, 'other'],
    [WRITE]: [READ, 'other'],
    admin: [READ, WRITE, 'other'],
  };

  async function listRoutes() {
    const { paths } = (await rollcall.anonymous.get('/openapi.json')).body;
    return Object.entries<object>(paths).flatMap(([path, operations]) =>
      Object.entries(operations).map(([method, operation]) => ({
        method: method.toUpperCase(),
        path: path.replaceAll(/\{\w+\}/g, 'x'),
        permission: operation['x-permission'] as string,
      })),
    );
  }

  test('rejects a caller with no token or an insufficient scope', async () => {
    const clientByPermission = new Map<string, Api>();
    for (const [permission, scopes] of Object.entries(INSUFFICIENT_SCOPES))
      clientByPermission.set(
        permission,
        await rollcall.createClient(`without-${permission}`, scopes),
      );

    const guarded = (await listRoutes()).filter(({ permission }) => permission !== 'anyone');
    expect(guarded.length).toBeGreaterThan(10);
    for (const { method, path, permission } of guarded) {
      const anonymousResponse = await rollcall.anonymous.request(method, path);
      expect([method, path, anonymousResponse.status]).toEqual([method, path, 401]);
      if (permission === 'authenticated') continue;
      const forbiddenResponse = await clientByPermission.get(permission)?.request(method, path);
      expect([method, path, forbiddenResponse?.status]).toEqual([method, path, 403]);
    }
  });

  test('that requires no token is a GET, except the token endpoint', async () => {
    const publicRoutes = (await listRoutes()).filter(({ permission }) => permission === 'anyone');
    expect(publicRoutes.filter(({ method }) => method !== 'GET')).toMatchObject([
      { path: '/oauth2/token' },
    ]);
  });

  test('must declare a permission, or the server does not start', async () => {
    const database = await createMigratedDatabase();
    // Runs the compiler's output, since the bundle's modules cannot be patched.
    const args = [
      ...NODE_FLAGS,
      '--import=./test/support/unguarded-route.js',
      'build/cli/main.js',
      'serve',
    ];
    const server = trackChild(
      new Child(process.execPath, args, {
        ...database.env,
        ROLLCALL_ADMIN_SECRET: ADMIN_SECRET,
        ROLLCALL_HTTP_PORT: String(await findFreePort()),
        ROLLCALL_DNS_PORT: String(await findFreePort()),
      }),
    );
    expect(await server.result().finally(() => database.remove())).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('GET /forgotten declares no permission'),
    });
  });
});

test('the log contains no secret and no token', async () => {
  const secret = await createClient('logged');
  const client = await rollcall.anonymous.login('logged', secret);
  await login(secret, 'logged');
  await login('logged', `${secret}-mistyped`);
  await client.get(`/agents?access_token=${client.token}`);
  await client.get(`/${secret}`);
  await new Api(rollcall.url, `${client.token}x`).get('/agents');
  await client.get('/capabilities');

  await waitUntil(() => expect(rollcall.child.stdout).toMatch(/"\/capabilities","status":200/));
  const log = rollcall.child.stdout + rollcall.child.stderr;
  expect(log).toContain('A login failed');
  for (const sensitiveValue of [secret, ADMIN_SECRET, client.token])
    expect(log).not.toContain(sensitiveValue);
});
