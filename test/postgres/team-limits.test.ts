import { assertSuccess } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { Cluster } from '../support/cluster.js';
import type { Rollcall } from '../support/rollcall.js';
import { waitUntil } from '../support/wait.js';

const cluster = new Cluster();
const getAdmin = (index: number) => (cluster.replicas[index % 2] as Rollcall).admin;

beforeAll(() => cluster.start(2));
afterAll(() => cluster.stop());

const register = (index: number, namespace: string) =>
  getAdmin(index).post(`/agents?namespace=${namespace}`, {
    card: buildCard(`agent-${index}`),
    probe: 'none',
    ttl: 3600,
  });

test('concurrent registrations on two replicas cannot exceed a quota', async () => {
  assertSuccess(await getAdmin(0).post('/namespaces', { name: 'quota', quotas: { agents: 3 } }));
  const responses = await Promise.all(
    Array.from({ length: 20 }, (_, index) => register(index, 'quota')),
  );
  expect(responses.filter(({ status }) => status === 201)).toHaveLength(3);
  expect(responses.filter(({ status }) => status === 409)).toHaveLength(17);
});

test('two replicas delete an offline agent once', async () => {
  const namespace = { name: 'retention', offlineRetentionSeconds: 1 };
  assertSuccess(await getAdmin(0).post('/namespaces', namespace));
  const { lease } = assertSuccess(await register(0, 'retention'));
  assertSuccess(await getAdmin(0).delete(`/leases/${lease.id}?namespace=retention`));
  for (const index of [0, 1])
    await waitUntil(async () =>
      expect((await getAdmin(index).get('/agents/agent-0?namespace=retention')).status).toBe(404),
    );
  const { events } = assertSuccess(await getAdmin(1).get('/audit?action=agent.deleted'));
  expect(events).toMatchObject([{ subject: 'agent-0', actor: null }]);
});
