import type { Change } from '../../../src/platform/change-log/change.js';
import { CredentialStore } from '../../../src/platform/outbound/credential-store.js';
import { OPERATOR } from '../../../src/platform/outbound/credential.js';
import { createCertificateAuthority, LOOPBACK_NAMES } from '../../support/certificates.js';
import { useMocks, type MockRequest } from '../../support/fixtures.js';
import { buildOutboundRequest, useOutbound } from '../../support/outbound.js';
import { useTlsMocks } from '../../support/tls.js';

const [startMock, startTlsMock, createClient] = [useMocks(), useTlsMocks(), useOutbound()];
const getReceivedKeys = ({ requests }: { requests: MockRequest[] }) =>
  requests.map(({ headers }) => headers['x-api-key']);
const buildApiKeySecrets = (value: string) => ({ secrets: { headers: { 'x-api-key': value } } });

function createClientWithCredentials(...credentials: object[]) {
  const store = new CredentialStore();
  const setCredential = (subject: string, after: object | null) =>
    store.collection.apply({ subject, edits: [{ after }] } as Change);
  for (const [index, credential] of credentials.entries())
    setCredential(`${index}`, { id: `${index}`, ...credential });
  return { client: createClient('127.0.0.1', store), setCredential };
}

describe('a stored header', () => {
  test('is sent only on behalf of its owner', async () => {
    const server = await startMock(() => ({}));
    const { client } = createClientWithCredentials(
      { origin: server.url, owner: 'retail', ...buildApiKeySecrets('of retail') },
      { origin: server.url, ...buildApiKeySecrets('of the operator') },
    );
    const sendRequest = (onBehalfOf: unknown) =>
      client.request(buildOutboundRequest(server.url, { onBehalfOf }));
    for (const principal of ['retail', OPERATOR, 'search', 'operator', undefined])
      await sendRequest(principal);
    expect(getReceivedKeys(server)).toEqual([
      'of retail',
      'of the operator',
      ...Array(3).fill(undefined),
    ]);
  });

  test('is not sent after it is deleted', async () => {
    const server = await startMock(() => ({}));
    const { client, setCredential } = createClientWithCredentials(
      { origin: server.url, owner: 'retail', ...buildApiKeySecrets('of retail') },
      { origin: server.url, ...buildApiKeySecrets('of the operator') },
    );
    const request = buildOutboundRequest(server.url, { onBehalfOf: 'retail' });
    await client.request(request);
    setCredential('0', null);
    await client.request(request);
    expect(getReceivedKeys(server)).toEqual(['of retail', undefined]);
  });

  test('is not sent to another port or another name of the host', async () => {
    const [ownServer, otherServer] = [await startMock(() => ({})), await startMock(() => ({}))];
    const { client } = createClientWithCredentials({
      origin: ownServer.url,
      owner: 'retail',
      ...buildApiKeySecrets('secret'),
    });
    const credential = { origin: ownServer.url, headers: { 'x-api-key': 'secret' } };
    await client.request(buildOutboundRequest(otherServer.url, { onBehalfOf: 'retail' }));
    await client.request(buildOutboundRequest(otherServer.url, { credential }));
    await client.request(
      buildOutboundRequest(`http://localhost:${ownServer.port}`, { onBehalfOf: 'retail' }),
    );
    expect([...getReceivedKeys(otherServer), ...getReceivedKeys(ownServer)]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });

  test('is kept on a same-origin redirect, and removed permanently on a cross-origin one', async () => {
    const locationByPath: Record<string, string> = {};
    const startRedirectingServer = () =>
      startMock(({ path }, response) => {
        const location = locationByPath[path];
        response.writeHead(location ? 302 : 200, location ? { location } : {}).end();
      });
    const [ownServer, otherServer] = [
      await startRedirectingServer(),
      await startRedirectingServer(),
    ];
    Object.assign(locationByPath, {
      '/1': '/2',
      '/2': `${otherServer.url}/3`,
      '/3': `${ownServer.url}/4`,
    });
    const { client } = createClientWithCredentials(
      { origin: ownServer.url, owner: 'retail', ...buildApiKeySecrets('own') },
      { origin: otherServer.url, owner: 'retail', ...buildApiKeySecrets('other') },
    );
    await client.request(buildOutboundRequest(`${ownServer.url}/1`, { onBehalfOf: 'retail' }));
    expect([getReceivedKeys(ownServer), getReceivedKeys(otherServer)]).toEqual([
      ['own', 'own', undefined],
      [undefined],
    ]);
  });
});

describe.each(['request', 'requestHttp2'] as const)('TLS in %s', (method) => {
  test("one owner's CA, certificate and connection are never used for another owner", async () => {
    const { ca, issue } = await createCertificateAuthority('corp');
    const { cert, key } = await issue('CN=retail');
    const { url, requests } = await startTlsMock({
      ca,
      ...(await issue('CN=agent', LOOPBACK_NAMES)),
    });
    const { client } = createClientWithCredentials(
      { origin: url, owner: 'retail', ca, cert, secrets: { key, headers: { 'x-api-key': 'k' } } },
      { origin: url, owner: 'search', ca, secrets: {} },
    );
    const sendRequest = (onBehalfOf: string) =>
      client[method](buildOutboundRequest(url, { onBehalfOf }));

    for (const owner of ['retail', 'search', 'retail']) await sendRequest(owner);
    await expect(sendRequest('unknown-owner')).rejects.toMatchObject({ failure: 'tls_error' });
    expect(requests.map(({ client: name, headers }) => [name, headers['x-api-key']])).toEqual([
      ['retail', 'k'],
      [undefined, undefined],
      ['retail', 'k'],
    ]);
  });

  async function createHostMismatchFixture() {
    const { ca, issue } = await createCertificateAuthority('corp');
    const server = await startTlsMock(await issue('CN=elsewhere.example.com'));
    const origin = server.url.replace('127.0.0.1', 'localhost');
    const request = buildOutboundRequest(origin, { credential: { origin, ca } });
    return { server, request };
  }

  test('a private CA does not disable host name verification', async () => {
    const { server, request } = await createHostMismatchFixture();
    await expect(createClient()[method](request)).rejects.toMatchObject({ failure: 'tls_error' });
    expect(server.requests).toEqual([]);
  });

  test('a private CA does not bypass the egress policy', async () => {
    const { server, request } = await createHostMismatchFixture();
    await expect(createClient('127.0.0.2')[method](request)).rejects.toThrow(
      'ROLLCALL_EGRESS_ALLOW',
    );
    expect(server.requests).toEqual([]);
  });
});

test('a redirect from https to http is rejected', async () => {
  const { ca, issue } = await createCertificateAuthority('corp');
  const httpServer = await startMock(() => ({}));
  const { url } = await startTlsMock(await issue('CN=agent', LOOPBACK_NAMES), (_, response) =>
    response.writeHead(302, { location: httpServer.url }).end(),
  );
  await expect(
    createClient().request(buildOutboundRequest(url, { credential: { origin: url, ca } })),
  ).rejects.toThrow('from https to http');
  expect(httpServer.requests).toEqual([]);
});
