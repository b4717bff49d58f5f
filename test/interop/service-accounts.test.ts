import { Api } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { waitUntil } from '../support/wait.js';
import { KubeApiServer } from '../support/kube-apiserver.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const temporaryDirectory = useTemporaryDirectory();
const [cluster, rollcall] = [new KubeApiServer(), new Rollcall()];
const loginAsPod = async (namespace: string, ...audiences: string[]) =>
  new Api(rollcall.url, await cluster.createToken(namespace, 'app', ...audiences));

beforeAll(async () => {
  await cluster.start();
  for (const namespace of ['rollcall', 'retail', 'search'])
    await cluster.createServiceAccount(namespace, 'app');
  const issuer = {
    name: 'k8s',
    type: 'kubernetes',
    audience: 'rollcall',
    jwksUrl: `${cluster.url}/openid/v1/jwks`,
    caFile: temporaryDirectory.write('ca.crt', cluster.ca),
    tokenFile: temporaryDirectory.write('token', 'expired'),
    keyRefreshSeconds: 1,
    grants: [
      { scopes: ['agents:read'] },
      { when: { sub: 'system:serviceaccount:retail:*' }, scopes: ['agents:write'] },
    ],
  };
  await rollcall.start({
    ROLLCALL_IDENTITY_FILE: temporaryDirectory.write('identity.json', { issuers: [issuer] }),
  });
}, 120_000);
afterAll(async () => {
  await cluster.stop();
  await rollcall.stop();
});

describe('with a real Kubernetes API server', () => {
  test("the JWKS cannot be fetched until Rollcall's token file is renewed", async () => {
    const api = await loginAsPod('search', 'rollcall');
    expect((await api.get('/agents')).body.code).toBe('issuer_unavailable');
    await waitUntil(() => expect(rollcall.child.stdout).toContain('/openid/v1/jwks: HTTP 401'));

    temporaryDirectory.write('token', await cluster.createToken('rollcall', 'app'));
    await waitUntil(async () => expect((await api.get('/agents')).status).toBe(200));
  });

  test('a pod registers with no secret, and its namespace owns the agent', async () => {
    const { agent } = await (
      await loginAsPod('retail', 'rollcall')
    ).register({ card: buildCard('Till') });
    expect(agent.owner).toBe('k8s/retail');

    const reader = await loginAsPod('search', 'rollcall');
    expect(await reader.listAgentIds()).toEqual(['till']);
    expect((await reader.post('/agents', buildCard('Index'))).body.code).toBe('insufficient_scope');
  });

  test("a pod's default token, whose audience is the API server, is rejected", async () => {
    const { status, body } = await (await loginAsPod('retail')).get('/agents');
    expect([status, body.detail]).toEqual([401, expect.stringContaining('"aud"')]);
  });
});
