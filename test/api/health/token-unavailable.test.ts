import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { buildTaskNotFoundResponse, useMocks, useRollcall } from '../../support/fixtures.js';
import { waitUntil } from '../../support/wait.js';

const rollcall = useRollcall({ ROLLCALL_PROBE_INTERVAL: '0.1' });
const startMock = useMocks();

test('an agent is unknown while its credential persistently has no token', async () => {
  const provider = await startMock(({ body }, response) => {
    if (body.includes('client_secret=valid')) return { access_token: 'token' };
    return void response.writeHead(401).end('{"error": "invalid_client"}');
  });
  const agent = await startMock((request, response) => {
    if (!request.headers.authorization) return void response.writeHead(401).end();
    return request.method === 'GET' ? card : buildTaskNotFoundResponse(request);
  });
  const card: object = buildCard('protected', { url: agent.url });
  const retail = await rollcall.createClient('retail');
  const putCredential = async (clientSecret: string) => {
    const authMethod = 'client_secret_post';
    const oauth = { tokenUrl: provider.url, clientId: 'probes', clientSecret, authMethod };
    const credential = { origin: agent.url, owner: 'retail', oauth };
    assertSuccess(await rollcall.admin.put('/credentials/protected', credential));
  };
  const waitForStatus = (status: string, reason: string) =>
    waitUntil(async () =>
      expect((await retail.getAgent('protected')).instances).toMatchObject([{ status, reason }]),
    );

  await putCredential('valid');
  await retail.register({ cardUrl: agent.url, probe: 'a2a' });
  await waitForStatus('healthy', 'a2a_reply');
  await putCredential('revoked');
  await waitForStatus('unknown', 'token_unavailable');
  await putCredential('valid');
  await waitForStatus('healthy', 'a2a_reply');
});
