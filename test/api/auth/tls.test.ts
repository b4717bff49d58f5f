import { Agent, type RequestOptions } from 'node:https';
import { buildCard } from '../../support/cards.js';
import {
  createCertificateAuthority,
  LOOPBACK_NAMES,
  type CertificateAuthority,
} from '../../support/certificates.js';
import { runCli } from '../../support/command-host.js';
import { createMigratedDatabase, type TestDatabase } from '../../support/databases.js';
import { waitUntil } from '../../support/wait.js';
import { findFreePort } from '../../support/ports.js';
import { ADMIN_SECRET } from '../../support/rollcall.js';
import { ServerProcess } from '../../support/server-process.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';
import { sendTlsRequest } from '../../support/tls.js';

const TILL_URI = 'spiffe://example.com/retail/till';
const IDENTITIES = `
certificates:
  ownerClaim: ou
  grants:
    - { when: { uri: 'spiffe://example.com/retail/*' }, scopes: [agents:write], owner: retail }
    - { when: { o: Example }, scopes: [agents:read] }
`;

const temporaryDirectory = useTemporaryDirectory();
let corp: CertificateAuthority;
let env: Record<string, string | undefined>;
let database: TestDatabase;
let server: ServerProcess;
let url: string;

const sendRequest = (path: string, options: RequestOptions = {}, body?: string) =>
  sendTlsRequest(url + path, { ca: corp.ca, ...options }, body);
const getIdentity = async (options: RequestOptions) =>
  (await sendRequest('/auth/me', options)).body;
const issueTillCertificate = () => corp.issue('CN=till', [{ type: 'url', value: TILL_URI }]);

async function startServer(overrides: object = {}) {
  server = new ServerProcess({ ...env, ...overrides });
  await waitUntil(async () => expect((await sendRequest('/readyz')).status).toBe(200), 50_000);
}

async function writeServerCertificate(name: string) {
  const { cert, key } = await corp.issue(`CN=${name}`, LOOPBACK_NAMES);
  return {
    ROLLCALL_TLS_CERT_FILE: temporaryDirectory.write('tls.crt', cert),
    ROLLCALL_TLS_KEY_FILE: temporaryDirectory.write('tls.key', key),
  };
}

beforeAll(async () => {
  [corp, database] = [await createCertificateAuthority('corp'), await createMigratedDatabase()];
  env = {
    ...database.env,
    ...(await writeServerCertificate('first')),
    ROLLCALL_HTTP_PORT: String(await findFreePort()),
    ROLLCALL_DNS_PORT: String(await findFreePort()),
    ROLLCALL_ADMIN_SECRET: ADMIN_SECRET,
    ROLLCALL_EGRESS_ALLOW: '127.0.0.1',
    ROLLCALL_TLS_CLIENT_CA_FILE: temporaryDirectory.write('ca.crt', corp.ca),
    ROLLCALL_IDENTITY_FILE: temporaryDirectory.write('identity.yaml', IDENTITIES),
  };
  url = `https://127.0.0.1:${env.ROLLCALL_HTTP_PORT}`;
});
afterAll(() => database.remove());

describe('with mutual TLS', () => {
  beforeAll(() => startServer());
  afterAll(() => server.stop());

  test('only TLS 1.3 is accepted', async () => {
    expect((await sendRequest('/healthz')).protocol).toBe('TLSv1.3');
    await expect(sendRequest('/healthz', { maxVersion: 'TLSv1.2' })).rejects.toThrow(
      'protocol version',
    );
  });

  test('all routes except health checks require an unexpired certificate from the CA', async () => {
    const untrusted = await (await createCertificateAuthority('corp')).issue('O=Example, CN=a');
    const expired = await corp.issue('O=Example, CN=a', [], -60_000);
    const paths = ['/agents', '/auth/sign-in', '/openapi.json', '/docs/swagger-ui.css', '/unknown'];
    for (const options of [{}, untrusted, expired]) {
      for (const path of paths)
        expect([path, (await sendRequest(path, options)).body.code]).toEqual([
          path,
          'certificate_required',
        ]);
    }
  });

  test('a resumed TLS session has the identity of the original handshake, if any', async () => {
    for (const [options, status] of [
      [{}, 403],
      [await issueTillCertificate(), 200],
    ] as const) {
      const agent = new Agent(options);
      await sendRequest('/healthz', { agent });
      expect(await sendRequest('/auth/me', { agent })).toMatchObject({ isResumed: true, status });
    }
  });

  test('a certificate registers an agent with no token, and links use https', async () => {
    const body = JSON.stringify({ card: buildCard('Till'), probe: 'none' });
    const { agent } = (
      await sendRequest('/agents', { method: 'POST', ...(await issueTillCertificate()) }, body)
    ).body;
    expect(agent).toMatchObject({ owner: 'retail', cardUrl: expect.stringContaining(url) });
  });

  test('the names in a certificate determine the identity', async () => {
    expect(await getIdentity(await issueTillCertificate())).toMatchObject({
      id: `cert/uri:${TILL_URI}`,
    });
    expect(await getIdentity(await corp.issue('O=Example, OU=search, CN=ada'))).toMatchObject({
      id: 'cert/cn:ada',
      owner: 'cert/search',
      scopes: ['agents:read'],
    });
  });

  test('a URI embedded in another name of a certificate matches no grant', async () => {
    const injected = await corp.issue(`CN=${TILL_URI}`, [
      { type: 'dns', value: `a, URI:${TILL_URI}` },
    ]);
    expect((await getIdentity(injected)).code).toBe('token_required');
  });

  test('a token takes precedence over the certificate, even if it is invalid', async () => {
    const keyPair = await issueTillCertificate();
    const loginOptions = { ...keyPair, method: 'POST', auth: `admin:${ADMIN_SECRET}` };
    const { access_token } = (
      await sendRequest('/oauth2/token', loginOptions, 'grant_type=client_credentials')
    ).body;
    const getIdentityWithToken = (token: string) =>
      sendRequest('/auth/me', { ...keyPair, headers: { authorization: `Bearer ${token}` } });
    expect((await getIdentityWithToken(access_token)).body.id).toBe('admin');
    expect((await getIdentityWithToken('stale')).status).toBe(401);
  });

  test("a browser's certificate is ignored on a cross-site request", async () => {
    const headers = { 'sec-fetch-site': 'cross-site' };
    expect(
      (await sendRequest('/auth/me', { ...(await issueTillCertificate()), headers })).status,
    ).toBe(401);
  });

  test('a certificate is rejected once it expires, on an open connection too', async () => {
    const agent = await waitUntil(async () => {
      const keepAliveAgent = new Agent({
        keepAlive: true,
        ...(await corp.issue('O=Example, CN=a', [], 2000)),
      });
      expect((await sendRequest('/agents', { agent: keepAliveAgent })).status).toBe(200);
      return keepAliveAgent;
    });
    await waitUntil(async () =>
      expect(await sendRequest('/agents', { agent })).toMatchObject({
        status: 403,
        isReused: true,
      }),
    );
  });

  test('a renewed server certificate is reloaded without closing connections, and an invalid one is ignored', async () => {
    const agent = new Agent({ keepAlive: true, ...(await issueTillCertificate()) });
    await sendRequest('/auth/me', { agent });
    temporaryDirectory.write('tls.key', (await issueTillCertificate()).key);
    await waitUntil(() =>
      expect(server.child.stdout).toContain('is not the key of the certificate'),
    );
    expect((await sendRequest('/healthz')).server).toBe('first');

    await writeServerCertificate('second');
    await waitUntil(async () => expect((await sendRequest('/healthz')).server).toBe('second'));
    await expect(sendRequest('/healthz', { maxVersion: 'TLSv1.2' })).rejects.toThrow(
      'protocol version',
    );
    expect(await sendRequest('/auth/me', { agent })).toMatchObject({ status: 200, isReused: true });
    agent.destroy();
  });

  test('a CA can be added, and removing it revokes its connections and TLS sessions', async () => {
    const added = await createCertificateAuthority('added');
    const agent = new Agent({ keepAlive: true, ...(await added.issue('O=Example, CN=a')) });
    const waitForStatus = (status: number) =>
      waitUntil(async () => expect((await sendRequest('/agents', { agent })).status).toBe(status));
    temporaryDirectory.write('ca.crt', corp.ca + added.ca);
    await waitForStatus(200);
    temporaryDirectory.write('ca.crt', corp.ca);
    await waitForStatus(403);
    expect((await sendRequest('/auth/me', await issueTillCertificate())).status).toBe(200);
  });
});

describe('with optional client certificates', () => {
  beforeAll(() => startServer({ ROLLCALL_TLS_CLIENT_AUTH: 'optional' }));
  afterAll(() => server.stop());

  test('a caller without a valid certificate is anonymous', async () => {
    const untrusted = await (await createCertificateAuthority('corp')).issue('O=Example, CN=a');
    expect((await sendRequest('/auth/sign-in')).status).toBe(200);
    expect((await sendRequest('/agents', untrusted)).body.code).toBe('token_required');
  });

  test('removing a grant takes effect on an open connection', async () => {
    const agent = new Agent({ keepAlive: true, ...(await issueTillCertificate()) });
    expect((await sendRequest('/auth/me', { agent })).status).toBe(200);
    temporaryDirectory.write('identity.yaml', '{}');
    await waitUntil(async () =>
      expect(await sendRequest('/auth/me', { agent })).toMatchObject({
        status: 401,
        isReused: true,
      }),
    );
  });

  test('the server shuts down cleanly', async () => {
    expect(await server.shutDown()).toBe(0);
  });
});

test('a CA file without a certificate fails startup', async () => {
  const ROLLCALL_TLS_CLIENT_CA_FILE = env.ROLLCALL_TLS_KEY_FILE;
  expect(await runCli(['serve'], { ...env, ROLLCALL_TLS_CLIENT_CA_FILE })).toMatchObject({
    code: 1,
    stderr:
      'rollcall: ROLLCALL_TLS_CLIENT_CA_FILE must contain complete certificates in PEM form.\n',
  });
});
