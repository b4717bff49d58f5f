import { Api, type ApiResponse } from '../../support/api.js';
import { MockIssuer } from '../../support/issuer.js';
import { Rollcall } from '../../support/rollcall.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';

const temporaryDirectory = useTemporaryDirectory();
const rollcall = new Rollcall();
const [strict, lenient] = [new MockIssuer(), new MockIssuer()];

beforeAll(async () => {
  await Promise.all([strict.start(), lenient.start()]);
  const common = {
    audience: 'rollcall',
    ownerClaim: 'team',
    grants: [{ scopes: ['agents:read'] }],
  };
  const issuers = [
    { ...common, name: 'strict', issuer: strict.url },
    { ...common, name: 'lenient', issuer: lenient.url, allowIdTokens: true },
  ];
  await rollcall.start({
    ROLLCALL_IDENTITY_FILE: temporaryDirectory.write('identity.json', { issuers }),
  });
});
afterAll(async () => {
  await rollcall.stop();
  for (const issuer of [strict, lenient]) issuer.stop();
});

async function listAgents(issuer: MockIssuer, claims: object): Promise<ApiResponse> {
  return new Api(rollcall.url, await issuer.sign(claims)).get('/agents');
}

test('an ID token gets 401, with the cause and the option that allows it', async () => {
  expect((await listAgents(strict, { typ: 'ID' })).body).toMatchObject({
    status: 401,
    code: 'invalid_token',
    detail: expect.stringMatching(/ID token.*"typ".*allowIdTokens/),
  });
});

test('an access token is accepted', async () => {
  expect((await listAgents(strict, { typ: 'Bearer', nonce: 'n' })).status).toBe(200);
});

test.each([
  ['ID', 200],
  ['Refresh', 401],
  ['Logout', 401],
])('with allowIdTokens, a token of type %s gets %i', async (typ, status) => {
  expect((await listAgents(lenient, { typ })).status).toBe(status);
});

test.each([{ sub: 'a\0' }, { sub: '\ud800' }, { team: 'a\0' }, { team: '\ud800' }, { iss: 'a\0' }])(
  'unstorable text in a claim (%j) gets 401',
  async (claims) => {
    expect((await listAgents(strict, claims)).status).toBe(401);
  },
);
