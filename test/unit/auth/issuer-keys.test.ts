import { pino } from 'pino';
import {
  IssuerKeys,
  REFETCH_COOLDOWN_MS,
  type KeySource,
} from '../../../src/auth/external/issuer-keys.js';
import { createCertificateAuthority, LOOPBACK_NAMES } from '../../support/certificates.js';
import { useMocks } from '../../support/fixtures.js';
import { useOutbound } from '../../support/outbound.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';
import { useTlsMocks } from '../../support/tls.js';

const HOUR_MS = 3_600_000;
const [startMock, startTlsMock, createClient, temporaryDirectory] = [
  useMocks(),
  useTlsMocks(),
  useOutbound(),
  useTemporaryDirectory(),
];
const buildKeySet = (...ids: string[]) => ({ keys: ids.map((kid) => ({ kty: 'EC', kid })) });

const [CHANGE, OUTAGE, RECOVERY] = [
  "An issuer's key set has changed",
  "Cannot fetch an issuer's keys",
  "Fetched an issuer's keys after an outage",
];

async function createFixture() {
  const state = {
    nowMs: 0,
    responseBody: buildKeySet('a', 'b') as unknown,
    logMessages: [] as string[],
  };
  const { url, requests } = await startMock(() => state.responseBody);
  jest.spyOn(performance, 'now').mockImplementation(() => state.nowMs);
  const logger = pino({}, { write: (line) => state.logMessages.push(JSON.parse(line).msg) });
  const source = { issuer: 'corp', jwksUrl: `${url}/keys?key=secret` };
  return { state, keys: new IssuerKeys(source, createClient(), logger), requests };
}

const getKeySet = ({ keyResolver }: IssuerKeys) => keyResolver?.jwks();

afterEach(() => jest.restoreAllMocks());

describe('a remote key set', () => {
  test('is fetched once for concurrent callers', async () => {
    const { keys, requests } = await createFixture();
    await Promise.all(Array.from({ length: 50 }, () => keys.refresh(1000)));
    expect(requests).toHaveLength(1);
  });

  test('is not fetched again until maxAgeMs has elapsed', async () => {
    const { state, keys, requests } = await createFixture();
    await keys.refresh(1000);
    state.nowMs = 999;
    await keys.refresh(1000);
    expect(requests).toHaveLength(1);
    state.nowMs = 1000;
    await keys.refresh(1000);
    expect(requests).toHaveLength(2);
  });

  test('is replaced when its keys change, but not when they are reordered', async () => {
    const { state, keys } = await createFixture();
    for (const responseBody of [buildKeySet('a', 'b'), buildKeySet('b', 'a'), buildKeySet()]) {
      state.responseBody = responseBody;
      await keys.refresh(0);
    }
    expect([state.logMessages, getKeySet(keys)]).toEqual([[CHANGE, CHANGE], buildKeySet()]);
  });

  test.each([{ error: 'down' }, { keys: [null] }, { keys: [], pad: 'x'.repeat(300_000) }])(
    'keeps its keys after an invalid response, and retries after the cooldown (%#)',
    async (responseBody) => {
      const { state, keys } = await createFixture();
      await keys.refresh(0);
      state.responseBody = responseBody;
      await keys.refresh(0);
      await keys.refresh(0);
      expect(getKeySet(keys)).toEqual(buildKeySet('a', 'b'));
      expect(keys.failure).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/keys: /);

      Object.assign(state, { responseBody: buildKeySet('c'), nowMs: REFETCH_COOLDOWN_MS });
      await keys.refresh(HOUR_MS);
      expect(state.logMessages).toEqual([CHANGE, OUTAGE, RECOVERY, CHANGE]);
    },
  );
});

describe("an issuer's keys", () => {
  const createIssuerKeySet = (source: KeySource) =>
    new IssuerKeys(source, createClient(), pino({ level: 'silent' }));

  test('are fetched with the CA and the token that their files currently contain', async () => {
    const { ca, issue } = await createCertificateAuthority('cluster');
    const { url, requests } = await startTlsMock(
      await issue('CN=api', LOOPBACK_NAMES),
      (_, response) => response.end(JSON.stringify(buildKeySet('a'))),
    );
    const caFile = temporaryDirectory.write('ca', (await createCertificateAuthority('other')).ca);
    const tokenFile = temporaryDirectory.write('token', 'first\n');
    const keys = createIssuerKeySet({ issuer: 'cluster', jwksUrl: url, caFile, tokenFile });
    await keys.refresh(0);
    expect(keys.failure).toContain('certificate');

    temporaryDirectory.write('ca', ca);
    await keys.refresh(0);
    temporaryDirectory.write('token', 'second');
    await keys.refresh(0);
    expect(requests.map(({ headers }) => headers.authorization)).toEqual([
      'Bearer first',
      'Bearer second',
    ]);
  });

  test('are fetched without the token if discovery points to another origin', async () => {
    const otherServer = await startMock(() => buildKeySet('a'));
    const issuer = await startMock(({ headers }) => ({
      issuer: `http://${headers.host}`,
      jwks_uri: otherServer.url,
    }));
    const keys = createIssuerKeySet({
      issuer: issuer.url,
      tokenFile: temporaryDirectory.write('token', 'secret'),
    });
    await keys.refresh(0);
    expect(getKeySet(keys)).toEqual(buildKeySet('a'));
    expect(issuer.requests[0]?.headers.authorization).toBe('Bearer secret');
    expect(JSON.stringify(otherServer.requests)).not.toContain('secret');
  });

  test('are not taken from a discovery document that names another issuer', async () => {
    const otherServer = await startMock(() => buildKeySet('a'));
    const { url } = await startMock(() => ({ issuer: otherServer.url, jwks_uri: otherServer.url }));
    const keys = createIssuerKeySet({ issuer: url });
    await keys.refresh(0);
    expect(keys.failure).toContain('names the issuer');
    expect(otherServer.requests).toEqual([]);
  });
});
