import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { DnsClient } from '../../support/dns-client.js';
import { useRollcall } from '../../support/fixtures.js';
import { scrapeMetrics } from '../../support/metrics.js';
import { connectMcpClient, NamespacedApi, sendA2aMessage } from '../../support/protocols.js';
import { waitUntil } from '../../support/wait.js';

const rollcall = useRollcall({
  ROLLCALL_ARD_PUBLISHER: 'example.com',
  ROLLCALL_METRICS_CAPABILITIES: 'paying',
});
const selectNamespace = (namespace: string) => new NamespacedApi(rollcall.admin, namespace);

beforeAll(async () => {
  for (const name of ['dev', 'prod'])
    assertSuccess(await rollcall.admin.post('/namespaces', { name }));
  for (const [namespace, skill] of Object.entries({ default: 'invoicing', dev: 'paying' })) {
    const card = buildCard(`${namespace} billing`, { skills: [skill] });
    await selectNamespace(namespace).register({ id: 'billing', card });
  }
});

test('ARD identifiers are unique across namespaces', async () => {
  const { items } = assertSuccess(await selectNamespace('*').get('/ard/agents'));
  expect(items.map(({ identifier, metadata }) => [identifier, metadata.namespace])).toEqual([
    ['urn:air:example.com:billing', undefined],
    ['urn:air:example.com:dev/billing', 'dev'],
  ]);
});

test('A2A shows the namespace of each agent', async () => {
  const { result } = assertSuccess(await sendA2aMessage(selectNamespace('*'), [{ data: {} }]));
  expect(result.message.parts[1].data.agents).toMatchObject([
    { id: 'billing', namespace: 'default' },
    { id: 'billing', namespace: 'dev' },
  ]);
});

test.each([
  ['dev', { id: 'billing' }, 'dev billing'],
  ['*', { id: 'billing', namespace: '' }, 'default billing'],
  ['*', { id: 'billing', namespace: 'dev' }, 'dev billing'],
  ['*', { id: 'dev/billing' }, undefined],
  ['prod', { id: 'billing', namespace: 'dev' }, undefined],
])('in %s, get_agent_card of %j returns the card %s', async (namespace, input, expected) => {
  const client = await connectMcpClient(selectNamespace(namespace));
  const result = await client
    .callTool({ name: 'get_agent_card', arguments: input })
    .finally(() => client.close());
  expect(result).toMatchObject(
    expected ? { structuredContent: { card: { name: expected } } } : { isError: true },
  );
});

test('metrics count the providers of each namespace separately', async () => {
  expect(await scrapeMetrics(rollcall.admin)).toMatchObject({
    'rollcall_agents{status="healthy",trust="unsigned"}': 2,
    'rollcall_namespace_agents{agent_namespace="dev",status="healthy",trust="unsigned"}': 1,
    'rollcall_capability_healthy_providers{capability="paying"}': 0,
    'rollcall_namespace_healthy_providers{agent_namespace="dev",capability="paying"}': 1,
    'rollcall_namespace_healthy_providers{agent_namespace="prod",capability="paying"}': 0,
  });
});

test('a change of dnsNetworks advances the zone serial', async () => {
  const dns = new DnsClient(rollcall.dnsPort);
  const serial = await dns.getSerial();
  assertSuccess(await rollcall.admin.patch('/namespaces/dev', { dnsNetworks: [] }));
  expect(await dns.querySrv('paying.dev._ns')).toEqual([]);
  await waitUntil(async () => expect(await dns.getSerial()).toBeGreaterThan(serial));
});
