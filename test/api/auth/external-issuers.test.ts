import { decodeJwt, SignJWT, UnsecuredJWT } from 'jose';
import { Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import { createSigningKey, MockIssuer, type SigningKey } from '../../support/issuer.js';
import { Rollcall } from '../../support/rollcall.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';

const temporaryDirectory = useTemporaryDirectory();
const rollcall = new Rollcall();
const [corp, partner, unavailableIssuer] = [new MockIssuer(), new MockIssuer(), new MockIssuer()];

function writeIdentityFile(corpScopes = ['agents:read', 'agents:write']) {
  const common = { audience: 'rollcall', grants: [{ scopes: ['agents:read', 'agents:write'] }] };
  const issuers = [
    {
      name: 'corp',
      issuer: corp.url,
      audience: ['rollcall', 'api://rollcall'],
      keyRefreshSeconds: 1,
      ownerClaim: 'team',
      grants: [{ scopes: corpScopes }, { when: { groups: 'shop' }, owner: 'retail' }],
      signIn: { clientId: 'dashboard', parameters: { resource: 'api://rollcall' } },
    },
    { ...common, name: 'partner', issuer: partner.url, ownerClaim: 'team' },
    {
      ...common,
      name: 'unavailable',
      issuer: unavailableIssuer.url,
      signIn: { clientId: 'dashboard' },
    },
  ];
  return temporaryDirectory.write('identity.json', { issuers });
}

beforeAll(async () => {
  await Promise.all([corp.start(), partner.start(), unavailableIssuer.start()]);
  unavailableIssuer.isDown = true;
  await rollcall.start({ ROLLCALL_IDENTITY_FILE: writeIdentityFile() });
});
afterAll(async () => {
  await rollcall.stop();
  for (const issuer of [corp, partner, unavailableIssuer]) issuer.stop();
});

const createApi = (token: string) => new Api(rollcall.url, token);
const authenticateWith = async (issuer: MockIssuer, claims?: object, key?: SigningKey) =>
  createApi(await issuer.sign(claims, key));
const waitForReadStatus = (api: Api, status: number) =>
  waitUntil(async () => expect((await api.get('/agents')).status).toBe(status));
const getEpochSeconds = () => Math.floor(Date.now() / 1000);

describe('an external token', () => {
  test('has an identity distinct from a client or another issuer with the same names', async () => {
    const client = await rollcall.createClient('retail');
    await client.register({ card: buildCard('Till'), visibility: 'restricted' });
    const claims = { sub: 'admin', team: 'retail', scope: 'admin' };
    const [corpApi, partnerApi] = [
      await authenticateWith(corp, claims),
      await authenticateWith(partner, claims),
    ];
    await corpApi.register({ card: buildCard('Shelf') });

    expect((await corpApi.get('/auth/me')).body).toMatchObject({
      id: 'corp/admin',
      owner: 'corp/retail',
      scopes: ['agents:read', 'agents:write'],
    });
    expect(await corpApi.listAgentIds()).toEqual(['shelf']);
    expect(await client.listAgentIds('owner=corp/retail')).toEqual(['shelf']);
    for (const other of [client, partnerApi])
      expect((await other.delete('/agents/shelf')).body.code).toBe('not_owner');
  });

  test('maps to a built-in team through the owner of a grant', async () => {
    expect(
      await (await authenticateWith(corp, { groups: ['shop'] })).listAgentIds('owner=retail'),
    ).toEqual(['till']);
  });

  test('is accepted with an nbf within the clock skew tolerance', async () => {
    const api = await authenticateWith(corp, {
      nbf: getEpochSeconds() + 20,
      aud: ['other', 'api://rollcall'],
    });
    expect((await api.get('/agents')).status).toBe(200);
  });

  test.each([
    [{ aud: 'another-service' }, '"aud"'],
    [{ aud: undefined }, '"aud"'],
    [{ exp: undefined }, '"exp"'],
    [{ exp: 1 }, '"exp"'],
    [{ nbf: 4e9 }, '"nbf"'],
    [{ sub: undefined }, 'subject'],
    [{ team: 'nul\0' }, '"team"'],
    [{ iss: 'https://id.example.com' }, 'is not in ROLLCALL_IDENTITY_FILE'],
    [{ iss: undefined }, '"iss" is missing'],
    [{ iss: 'rollcall', sub: 'admin', nonce: 'admin', scope: 'admin' }, 'invalid signature'],
  ])('with %j is rejected with the cause', async (claims, cause) => {
    const { status, body } = await (await authenticateWith(corp, claims)).get('/agents');
    expect([status, body.detail]).toEqual([401, expect.stringContaining(cause)]);
  });

  test("is rejected if unsigned, or signed with the public key as an HMAC secret or another issuer's key", async () => {
    const claims = decodeJwt(await corp.sign());
    const { kid, jwk } = corp.keys[0] as SigningKey;
    const tokens = [
      new UnsecuredJWT(claims).encode(),
      await new SignJWT(claims)
        .setProtectedHeader({ alg: 'HS256', kid })
        .sign(Buffer.from(JSON.stringify(jwk))),
      await corp.sign({}, { ...(partner.keys[0] as SigningKey), kid }),
    ];
    for (const token of tokens) expect((await createApi(token).get('/agents')).status).toBe(401);
  });

  test('is rejected once it expires, although it is cached', async () => {
    const api = await waitUntil(async () => {
      const shortLived = await authenticateWith(corp, { exp: getEpochSeconds() + 2 });
      await shortLived.listAgentIds();
      return shortLived;
    });
    await waitForReadStatus(api, 401);
    expect((await api.get('/agents')).body.detail).toContain('expired');
  });
});

describe("an issuer's keys", () => {
  test('are refetched for an unknown kid, subject to a cooldown', async () => {
    const key = await createSigningKey('RS256');
    partner.keys.push(key);
    await waitForReadStatus(await authenticateWith(partner, {}, key), 200);

    const [initialFetchCount, start] = [partner.keyFetchCount, Date.now()];
    for (let index = 0; index < 30; index++) {
      const api = await authenticateWith(partner, {}, { ...key, kid: `unknown-${index}` });
      expect((await api.get('/agents')).status).toBe(401);
    }
    expect(partner.keyFetchCount - initialFetchCount).toBeLessThanOrEqual(
      1 + (Date.now() - start) / 5000,
    );
  });

  test('invalidate cached tokens when they are removed', async () => {
    const oldKeyApi = await authenticateWith(corp);
    await waitForReadStatus(oldKeyApi, 200);
    corp.keys = [await createSigningKey('EdDSA')];
    await waitForReadStatus(oldKeyApi, 401);
    expect((await (await authenticateWith(corp)).get('/agents')).status).toBe(200);
  });

  test('remain in use during an outage, even if the identity file is edited', async () => {
    const cached = await authenticateWith(corp);
    await cached.register({ card: buildCard('Before') });
    corp.isDown = true;
    await waitUntil(() => expect(rollcall.child.stdout).toContain(`"cause":"${corp.url}`));
    writeIdentityFile(['agents:read']);

    await waitUntil(async () => expect((await cached.put('/leases/x')).status).toBe(403));
    expect((await (await authenticateWith(corp, { sub: 'uncached' })).get('/agents')).status).toBe(
      200,
    );
    corp.isDown = false;
  });

  test('that were never fetched cause 503 until the issuer recovers', async () => {
    const api = await authenticateWith(unavailableIssuer);
    const { status, body, headers } = await api.get('/agents');
    expect([status, body.code, headers.get('retry-after')]).toEqual([
      503,
      'issuer_unavailable',
      '5',
    ]);
    expect((await rollcall.anonymous.get('/auth/sign-in')).body.issuers).toHaveLength(1);
    unavailableIssuer.isDown = false;
    await waitForReadStatus(api, 200);
  });
});

test('the sign-in configuration requires no token', async () => {
  const { body } = await rollcall.anonymous.get('/auth/sign-in');
  expect(body.anonymousReads).toBe('none');
  expect(body.issuers[0]).toEqual({
    name: 'corp',
    issuer: corp.url,
    audience: ['rollcall', 'api://rollcall'],
    clientId: 'dashboard',
    scopes: ['openid'],
    parameters: { resource: 'api://rollcall' },
    authorizationEndpoint: `${corp.url}/authorize`,
    tokenEndpoint: `${corp.url}/token`,
  });
});

test('an invalid identity file is ignored, and a valid one is reloaded', async () => {
  const api = await authenticateWith(partner);
  temporaryDirectory.write('identity.json', 'issuers: [');
  await waitUntil(() => expect(rollcall.child.stdout).toContain('Cannot reload identity'));
  await waitForReadStatus(api, 200);
  temporaryDirectory.write('identity.json', 'issuers: []');
  await waitForReadStatus(api, 401);
});
