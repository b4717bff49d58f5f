import { once } from 'node:events';
import { createServer, type Server, type ServerOptions } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { runInThisContext } from 'node:vm';
import { Settings } from '../../../src/platform/config/settings.js';
import { MAX_CONNECTION_AGE_MS } from '../../../src/platform/outbound/connection-pools.js';
import { EgressGuard } from '../../../src/platform/outbound/egress-guard.js';
import { HttpTransport } from '../../../src/platform/outbound/http-transport.js';
import { MAX_SESSION_AGE_MS } from '../../../src/platform/outbound/tls-session-cache.js';
import {
  createCertificateAuthority,
  LOOPBACK_NAMES,
  type CertificateAuthority,
} from '../../support/certificates.js';

/** undici is loaded outside Jest's sandbox, and uses this `Date`. */
const LibraryDate = runInThisContext('Date') as DateConstructor;
const TICKET_KEYS = Buffer.alloc(48, 1);
let authority: CertificateAuthority;
let server: Server;
let transport: HttpTransport;
let handshakes: ('full' | 'resumed')[];

beforeAll(async () => void (authority = await createCertificateAuthority('Test CA')));
beforeEach(() => {
  handshakes = [];
  const guard = new EgressGuard(new Settings({ ROLLCALL_EGRESS_ALLOW: '127.0.0.1' }));
  transport = new HttpTransport({ guard, keepAliveOriginCount: 10, isForPolling: true });
});
afterEach(async () => {
  jest.restoreAllMocks();
  await transport.destroy();
  server.close().closeAllConnections();
});

async function startServer(options: ServerOptions = {}): Promise<void> {
  const keyPair = await authority.issue('CN=server', LOOPBACK_NAMES);
  const usedSockets = new WeakSet<object>();
  server = createServer(
    { ...keyPair, ticketKeys: TICKET_KEYS, ...options },
    ({ url, socket }, response) => {
      if (url === '/drop' || (url === '/drop-reused' && usedSockets.has(socket)))
        return socket.destroy();
      usedSockets.add(socket);
      response.shouldKeepAlive = url !== '/close';
      return response.end();
    },
  ).on('secureConnection', (socket: TLSSocket) =>
    handshakes.push(socket.isSessionReused() ? 'resumed' : 'full'),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
}

/** Returns the status, or the failure. */
async function sendRequest(path: string, ca = authority.ca): Promise<number | string> {
  const url = `https://localhost:${(server.address() as AddressInfo).port}${path}`;
  const limits = { timeoutMs: 20_000, elapsedMs: 0, maxBytes: 100 };
  const result = await transport.send({ url, headers: {}, tls: { ca }, isHttp2: false, ...limits });
  // undici frees a connection in the next event loop iteration.
  await new Promise(setImmediate);
  return 'failure' in result ? result.failure : result.response.status;
}

function advanceClock(clock: { now(): number }, offsetMs: number): void {
  const nowMs = clock.now() + offsetMs;
  jest.spyOn(clock, 'now').mockReturnValue(nowMs);
}

test.each([
  'X25519MLKEM768',
  'SecP256r1MLKEM768',
  'SecP384r1MLKEM1024',
  'X25519',
  'X448',
  'P-256',
  'P-384',
  'P-521',
])('a server that has only the group %s connects', async (ecdhCurve) => {
  await startServer({ ecdhCurve });
  expect(await sendRequest('/')).toBe(200);
});

describe.each(['TLSv1.2', 'TLSv1.3'] as const)('a %s session', (maxVersion) => {
  beforeEach(async () => {
    await startServer({ maxVersion });
    await sendRequest('/close');
  });

  test('is resumed', async () => {
    await sendRequest('/close');
    await sendRequest('/close');
    expect(handshakes).toEqual(['full', 'resumed', 'resumed']);
  });

  test('is not resumed for other TLS material', async () => {
    const other = await createCertificateAuthority('Other CA');
    expect(await sendRequest('/close', other.ca)).toBe('tls_error');
  });

  test('hides an expired certificate for at most MAX_SESSION_AGE_MS, however often it is resumed', async () => {
    const expired = await authority.issue('CN=server', LOOPBACK_NAMES, -60_000);
    server.setSecureContext({ ...expired, maxVersion, ticketKeys: TICKET_KEYS });
    advanceClock(performance, MAX_SESSION_AGE_MS / 2);
    expect(await sendRequest('/close')).toBe(200);
    advanceClock(performance, MAX_SESSION_AGE_MS / 2);
    expect(await sendRequest('/close')).toBe('tls_error');
    expect(await sendRequest('/close')).toBe('tls_error');
  });
});

test('a connection is reused until MAX_CONNECTION_AGE_MS', async () => {
  await startServer();
  await sendRequest('/');
  await sendRequest('/');
  expect(handshakes).toHaveLength(1);
  advanceClock(LibraryDate, MAX_CONNECTION_AGE_MS + 1);
  expect(await sendRequest('/')).toBe(200);
  expect(handshakes).toHaveLength(2);
});

test.each([
  ['is repeated on a new connection', '/drop-reused', 200],
  ['is repeated only once', '/drop', 'connection_closed'],
])('a request whose idle connection closes %s', async (_title, path, expected) => {
  await startServer();
  await sendRequest('/');
  expect(await sendRequest(path)).toBe(expected);
  expect(handshakes).toHaveLength(2);
});
