import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { assertSuccess, type Api } from './api.js';
import { buildCard } from './cards.js';
import { waitUntil } from './wait.js';
import { createTestKey } from './signing.js';

/** The name of the sample resource of each kind. */
export const SAMPLE = 'sample';

/** Has several kinds of line terminator, escapes, and whitespace that re-serialising would change. */
const EDGE_CASE_CARD = `${JSON.stringify(
  buildCard('awkward', {
    description: 'Revisión 代码 🙂 \u2028 \\N \t "quoted" {a,b}',
    skills: ['C++'],
  }),
  undefined,
  3,
).replaceAll('\n', '\r\n')}\r\n`;

export interface Sample {
  leaseId: string;
  instanceId: string;
  clientSecret: string;
}

/**
 * Stores one resource of each kind. Some refer to a peer that is then stopped, so set
 * `ROLLCALL_EGRESS_ALLOW=none` afterwards.
 */
export async function seedRegistry(admin: Api): Promise<Sample> {
  const createResource = async (path: string, body: object) =>
    assertSuccess(await admin.post(path, body));
  const key = await createTestKey();
  await createResource('/signers', { name: SAMPLE, jwks: key.jwks, domains: ['example.com'] });
  await createResource('/rules', { name: SAMPLE, type: 'require-approval', owners: ['interns'] });
  const client = await createResource('/clients', { id: SAMPLE, scopes: ['agents:read'] });
  const credential = { origin: 'https://agent.example.com', headers: { 'x-key': 'a-sample' } };
  assertSuccess(await admin.put(`/credentials/${SAMPLE}`, credential));

  await admin.register({ card: buildCard(SAMPLE, { skills: ['review'] }), ttl: undefined });
  const { agent, lease } = await admin.register({
    card: await key.sign(buildCard(SAMPLE, { version: '2.0.0', skills: ['review', 'lint'] })),
    labels: { zone: 'b', region: 'eu' },
  });
  assertSuccess(await admin.post('/agents', `{"probe":"none","card":${EDGE_CASE_CARD}}`));
  const released = await admin.register({ card: buildCard('gone') });
  assertSuccess(await admin.delete(`/leases/${released.lease.id}`));
  await admin.post('/agents', { id: 'refused', card: { name: 'No endpoint' }, probe: 'none' });
  await createResource('/namespaces', { name: SAMPLE, quotas: { agents: 10 } });
  await createResource(`/agents?namespace=${SAMPLE}`, {
    card: buildCard(SAMPLE, { skills: ['namespaced'] }),
    probe: 'none',
  });
  await admin.register({
    card: buildCard('canary'),
    capabilities: ['declared'],
    servedName: 'served',
    report: { health: 'unhealthy', message: 'The model fails.' },
  });
  const rollout = { trafficSplit: { '1.0.0': 10 }, deprecation: { successor: SAMPLE } };
  assertSuccess(await admin.patch('/agents/canary', rollout));
  await seedPeerData(admin);

  return { leaseId: lease.id, instanceId: agent.instances[0].id, clientSecret: client.secret };
}

/** Stores a source, a webhook's delivery state and an agent's probe history. */
async function seedPeerData(admin: Api): Promise<void> {
  const peer = createServer((_request, response) =>
    response
      .setHeader('content-type', 'application/json')
      .end('{"specVersion":"1.0","entries":[]}'),
  );
  await once(peer.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(peer.address() as AddressInfo).port}/`;
  try {
    assertSuccess(await admin.post('/webhooks', { name: SAMPLE, url }));
    assertSuccess(
      await admin.post('/sources', { name: SAMPLE, type: 'ard', url: `${url}ard.json` }),
    );
    await admin.register({ card: buildCard('probed', { url }), probe: { http: url } });
    await waitUntil(async () => {
      const [{ delivery }] = assertSuccess(await admin.get('/webhooks')).webhooks;
      const { status } = await admin.getAgent('probed');
      if (status !== 'healthy' || !delivery.lastDeliveredAt)
        throw new Error(
          `Agent "probed" is ${status}, and lastDeliveredAt is ${delivery.lastDeliveredAt}`,
        );
    });
  } finally {
    peer.close().closeAllConnections();
  }
}
