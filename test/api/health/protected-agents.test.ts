import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { createCertificateAuthority, LOOPBACK_NAMES } from '../../support/certificates.js';
import { waitUntil } from '../../support/wait.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { useTlsMocks } from '../../support/tls.js';

const rollcall = useRollcall({ ROLLCALL_PROBE_INTERVAL: '0.5' });
const [startMock, startTlsMock] = [useMocks(), useTlsMocks()];
const headers = { 'x-api-key': 'secret' };

test('a credential is sent only with the card fetches and probes of its owner', async () => {
  const { ca, issue } = await createCertificateAuthority('corp');
  const tlsOptions = { ca, rejectUnauthorized: true, ...(await issue('CN=till', LOOPBACK_NAMES)) };
  const agent = await startTlsMock(tlsOptions, (_, response) =>
    response.end(JSON.stringify(buildCard('Till', { url: agent.url }))),
  );
  const credential = { origin: agent.url, owner: 'retail', headers, ca, ...(await issue('CN=me')) };
  assertSuccess(await rollcall.admin.put('/credentials/till', credential));

  const otherOwner = await rollcall.createClient('other-owner');
  expect((await otherOwner.post('/agents', { cardUrl: agent.url })).body.code).toBe(
    'card_not_found',
  );
  expect(agent.requests).toEqual([]);

  const retail = await rollcall.createClient('retail');
  for (const probe of ['card', 'a2a', { http: `${agent.url}/up` }]) {
    await retail.register({ cardUrl: agent.url, probe });
    const initialRequestCount = agent.requests.length;
    assertSuccess(await retail.post('/agents/till/probe'));
    expect(agent.requests.length).toBeGreaterThan(initialRequestCount);
  }
  expect((await retail.post('/agents/till/refresh')).body.instances[0].result).toBe('unchanged');
  for (const request of agent.requests) expect(request).toMatchObject({ client: 'me', headers });
});

test("after an ownership transfer, probes do not send the new owner's credential", async () => {
  const { url, requests } = await startMock(() => ({}));
  assertSuccess(
    await rollcall.admin.put('/credentials/vault', { origin: url, owner: 'corp/bank', headers }),
  );
  const previousOwner = await rollcall.createClient('previous-owner');
  await previousOwner.register({
    card: buildCard('Transferred'),
    probe: { http: `${url}/set-by-previous-owner` },
  });
  expect((await rollcall.admin.patch('/agents/transferred', { owner: 'corp/bank' })).status).toBe(
    200,
  );

  const initialRequestCount = requests.length;
  await waitUntil(() => expect(requests.length).toBeGreaterThan(initialRequestCount + 1));
  expect(JSON.stringify(requests)).not.toContain('secret');
});
