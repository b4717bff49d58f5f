import { Agent, request } from 'undici';
import { Api, type ApiResponse } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil, sleep } from '../../support/wait.js';
import { useRollcall } from '../../support/fixtures.js';

const sendConcurrently = (count: number, send: () => Promise<ApiResponse>) =>
  Promise.all(Array.from({ length: count }, send));

async function registerAgentPerVisibility(api: Api) {
  for (const visibility of ['public', 'internal', 'restricted'])
    await api.register({ card: buildCard(visibility), visibility });
}

describe('with a low rate limit and anonymous reads of public agents', () => {
  const rollcall = useRollcall({ ROLLCALL_RATE_LIMIT: '5', ROLLCALL_ANONYMOUS_READS: 'public' });

  test('an anonymous caller lists only public agents', async () => {
    await registerAgentPerVisibility(rollcall.admin);
    expect(await rollcall.anonymous.listAgentIds()).toEqual(['public']);
  });

  test('an anonymous caller cannot register an agent', async () => {
    expect((await rollcall.anonymous.post('/agents', buildCard('New'))).status).toBe(401);
  });

  test('an invalid token is rejected, not treated as anonymous', async () => {
    expect((await new Api(rollcall.url, 'stale').get('/agents')).status).toBe(401);
  });

  test('a rate-limited caller gets Retry-After, and other callers are unaffected', async () => {
    const [limitedClient, otherClient] = [
      await rollcall.createClient('limited'),
      await rollcall.createClient('other'),
    ];
    const responses = await sendConcurrently(100, () => limitedClient.get('/agents'));
    const rejected = responses.find(({ status }) => status === 429);

    expect(responses.filter(({ status }) => status === 200).length).toBeGreaterThanOrEqual(10);
    expect(rejected?.body.code).toBe('rate_limited');
    expect((await otherClient.get('/agents')).status).toBe(200);
    await sleep(Number(rejected?.headers.get('retry-after')) * 1000);
    expect((await limitedClient.get('/agents')).status).toBe(200);
  });

  test('anonymous callers are limited too, but health checks are not', async () => {
    const collectStatuses = async (path: string) =>
      new Set(
        (await sendConcurrently(100, () => rollcall.anonymous.get(path))).map(
          ({ status }) => status,
        ),
      );
    expect(await collectStatuses('/agents')).toContain(429);
    expect(await collectStatuses('/readyz')).toEqual(new Set([200]));
  });

  test('a rate-limited caller can still log in and renew its active leases', async () => {
    const scopes = ['agents:read', 'agents:write'];
    const { secret } = (await rollcall.admin.post('/clients', { id: 'busy', scopes })).body;
    const busy = await rollcall.anonymous.login('busy', secret);
    const { lease } = await busy.register({ card: buildCard('Busy') });

    const unknownRenewals = await sendConcurrently(100, () => busy.put('/leases/unknown'));
    const secondLogin = await rollcall.anonymous.login('busy', secret);
    const renewals = await sendConcurrently(50, () => secondLogin.put(`/leases/${lease.id}`));
    expect(unknownRenewals.map(({ status }) => status)).toContain(429);
    expect(renewals.filter(({ status }) => status !== 200)).toEqual([]);
  });
});

describe('behind proxies, with anonymous reads of internal agents and a short admin secret', () => {
  const rollcall = useRollcall({
    ROLLCALL_ANONYMOUS_READS: 'internal',
    ROLLCALL_ADMIN_SECRET: 'short',
    ROLLCALL_TRUSTED_PROXIES: '127.0.0.2,198.51.100.0/24',
    ROLLCALL_SHUTDOWN_DELAY: '0',
  });

  test('an anonymous caller lists all but restricted agents', async () => {
    await registerAgentPerVisibility(rollcall.admin);
    expect((await rollcall.anonymous.listAgentIds()).toSorted()).toEqual(['internal', 'public']);
  });

  /**
   * Sends a login without a secret as `id`, from the loopback address `peer`. Returns the status.
   */
  async function sendFailedLogin(peer: string, id: string, forwardedFor: string): Promise<number> {
    const dispatcher = new Agent({ localAddress: peer });
    const { statusCode } = await request(`${rollcall.url}/oauth2/token`, {
      dispatcher,
      method: 'POST',
      headers: { 'x-forwarded-for': forwardedFor },
      body: `grant_type=client_credentials&client_id=${id}`,
    });
    await dispatcher.destroy();
    return statusCode;
  }

  test.each([
    ['a', '127.0.0.2', '192.0.2.1', '192.0.2.1'],
    ['b', '127.0.0.2', '192.0.2.9, 192.0.2.1, 198.51.100.7', '192.0.2.1'],
    ['c', '127.0.0.1', '192.0.2.1', '127.0.0.1'],
  ])('%s: from %s, forwarded for %s, the caller is %s', async (id, peer, forwardedFor, ip) => {
    await rollcall.createClient(id);
    await sendFailedLogin(peer, id, forwardedFor);
    await waitUntil(() => expect(rollcall.child.stdout).toContain(`"ip":"${ip}","client":"${id}"`));
  });

  test('callers behind one proxy are throttled separately, regardless of spoofed addresses', async () => {
    const statuses = await Promise.all(
      Array.from({ length: 30 }, (_, index) =>
        sendFailedLogin('127.0.0.2', 'x', `10.0.0.${index}, 192.0.2.1`),
      ),
    );
    expect(statuses).toContain(429);
    expect(await sendFailedLogin('127.0.0.2', 'x', '192.0.2.2')).toBe(401);
  });

  test('generated links ignore forwarded hosts', async () => {
    const { body } = await rollcall.admin.post(
      '/agents',
      { card: buildCard('Linked'), probe: 'none' },
      { 'x-forwarded-host': 'elsewhere.example.com', 'x-forwarded-proto': 'https' },
    );
    expect(body.agent.cardUrl).toContain(`${rollcall.url}/agents/linked`);
  });

  test('a throttled caller gets 429 for a correct short secret too', async () => {
    const login = (secret: string) =>
      rollcall.anonymous.post(
        '/oauth2/token',
        `grant_type=client_credentials&client_id=admin&client_secret=${secret}`,
      );
    await sendConcurrently(12, () => login('wrong'));
    expect((await login('short')).status).toBe(429);
  });
});
