import { hash, randomBytes } from 'node:crypto';
import { Api, assertSuccess } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { waitUntil } from '../support/wait.js';
import { CALLBACK_URL, submitSignInForms } from '../support/oidc-sign-in.js';
import { findFreePort } from '../support/ports.js';
import { Child } from '../support/processes.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const RESOURCE = 'https://rollcall.example.com';

const temporaryDirectory = useTemporaryDirectory();
const rollcall = new Rollcall();
let port: number;
let provider: Child;
let issuer: Api;

async function startProvider() {
  provider = new Child(process.execPath, ['test/support/oidc-provider.js', String(port)]);
  await waitUntil(async () => assertSuccess(await issuer.get('/jwks')));
}

async function loginAsPipeline(scope: string, resource = RESOURCE) {
  const form = new URLSearchParams({ grant_type: 'client_credentials', scope, resource });
  const authorization = `Basic ${btoa('pipeline:the-secret-of-a-test-client')}`;
  const response = assertSuccess(await issuer.post('/token', form, { authorization }));
  return new Api(rollcall.url, response.access_token);
}

beforeAll(async () => {
  port = await findFreePort();
  issuer = new Api(`http://127.0.0.1:${port}`);
  await startProvider();
  const corp = {
    name: 'corp',
    issuer: issuer.url,
    audience: RESOURCE,
    keyRefreshSeconds: 1,
    ownerClaim: 'team',
    tokenScopes: ['agents:read', 'agents:write'],
    grants: [{ when: { groups: 'ops' }, scopes: ['admin'] }],
    signIn: {
      clientId: 'dashboard',
      scopes: ['openid', 'agents:read'],
      parameters: { resource: RESOURCE },
    },
  };
  await rollcall.start({
    ROLLCALL_IDENTITY_FILE: temporaryDirectory.write('identity.json', { issuers: [corp] }),
  });
});
afterAll(() => Promise.all([provider.kill(), rollcall.stop()]));

describe('with oidc-provider as the issuer', () => {
  test('a service registers for its team, and does not get admin by requesting that scope', async () => {
    const api = await loginAsPipeline('agents:write admin');
    expect((await api.register({ card: buildCard('Till') })).agent.owner).toBe('corp/retail');
    expect((await api.get('/clients')).status).toBe(403);
  });

  test('a token for another audience is rejected', async () => {
    const api = await loginAsPipeline('agents:read', 'https://other.example.com');
    expect((await api.get('/agents')).status).toBe(401);
  });

  test('a user signs in by code flow with PKCE, using only /auth/sign-in', async () => {
    const [signInConfig] = (await rollcall.anonymous.get('/auth/sign-in')).body.issuers;
    const verifier = randomBytes(32).toString('base64url');
    const common = {
      ...signInConfig.parameters,
      client_id: signInConfig.clientId,
      redirect_uri: CALLBACK_URL,
    };
    const query = new URLSearchParams({
      ...common,
      response_type: 'code',
      scope: signInConfig.scopes.join(' '),
      code_challenge: hash('sha256', verifier, 'base64url'),
      code_challenge_method: 'S256',
    });
    const callback = await submitSignInForms(
      `${signInConfig.authorizationEndpoint}?${query.toString()}`,
    );
    const code = callback.get('code') ?? '';
    const form = { ...common, grant_type: 'authorization_code', code, code_verifier: verifier };
    const tokens = assertSuccess(
      await new Api(signInConfig.tokenEndpoint).post('', new URLSearchParams(form)),
    );

    expect((await new Api(rollcall.url, tokens.access_token).get('/auth/me')).body).toMatchObject({
      id: 'corp/ada',
      scopes: ['agents:read', 'admin'],
    });
    expect((await new Api(rollcall.url, tokens.id_token).get('/auth/me')).status).toBe(401);
  });

  test('a token stays valid during an issuer outage, but not after key rotation', async () => {
    const oldKeyApi = await loginAsPipeline('agents:read');
    await provider.kill();
    await waitUntil(() => expect(rollcall.child.stdout).toContain("Cannot fetch an issuer's keys"));
    expect((await oldKeyApi.get('/agents')).status).toBe(200);

    await startProvider();
    await waitUntil(async () => expect((await oldKeyApi.get('/agents')).status).toBe(401));
    expect((await (await loginAsPipeline('agents:read')).get('/agents')).status).toBe(200);
  });
});
