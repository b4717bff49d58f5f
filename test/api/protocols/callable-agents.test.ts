import type { Client } from '@modelcontextprotocol/client';
import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useRollcall } from '../../support/fixtures.js';
import { findAgentIds } from '../../support/mcp.js';
import { connectMcpClient, sendA2aMessage } from '../../support/protocols.js';

const WILDCARD_URL = 'http://0.0.0.0:9000/';
const HEALTHY_URL = 'https://b.example.com/';
const query = 'reconcile ledgers';

const rollcall = useRollcall();
let client: Client;

async function findIdsViaA2a(data: object): Promise<string[]> {
  const { result } = assertSuccess(await sendA2aMessage(rollcall.admin, [{ data }]));
  return result.message.parts[1].data.agents.map(({ id }: { id: string }) => id);
}

async function registerUnhealthy(registration: object): Promise<void> {
  const { lease } = await rollcall.admin.register(registration);
  assertSuccess(await rollcall.admin.put(`/leases/${lease.id}`, { health: 'unhealthy' }));
}

async function getAgentCard(id: string): Promise<unknown> {
  return (await client.callTool({ name: 'get_agent_card', arguments: { id } })).structuredContent;
}

beforeAll(async () => {
  await registerUnhealthy({ id: 'down', card: buildCard(query, { description: query }) });
  const card = buildCard('up', { url: WILDCARD_URL, description: 'Prints ledgers and more.' });
  await registerUnhealthy({ card, endpoint: 'https://a.example.com/' });
  await rollcall.admin.register({ card, endpoint: HEALTHY_URL });
  const { lease } = await rollcall.admin.register({ card: buildCard('gone') });
  assertSuccess(await rollcall.admin.delete(`/leases/${lease.id}`));
  client = await connectMcpClient(rollcall.admin);
});
afterAll(() => client.close());

describe.each([
  ['MCP', (input: object) => findAgentIds(client, input)],
  ['A2A', findIdsViaA2a],
])('%s', (_, findIds) => {
  test.each([
    [{}, ['up']],
    [{ query }, ['up']],
    [{ query, status: '' }, ['up']],
    [{ query, status: [] }, ['up']],
    [{ query, status: ['healthy', 'unhealthy'] }, ['down', 'up']],
    [{ status: 'offline' }, ['gone']],
  ])('%j finds %j', async (input, expectedIds) => {
    expect(await findIds(input)).toEqual(expectedIds);
  });
});

describe('get_agent_card', () => {
  test("returns the healthy instance's URL beside the unchanged card", async () => {
    expect(await getAgentCard('up')).toMatchObject({
      url: HEALTHY_URL,
      binding: 'JSONRPC',
      protocolVersion: '1.0',
      status: 'healthy',
      card: { supportedInterfaces: [{ url: WILDCARD_URL }] },
    });
  });

  test('returns no URL for an offline agent', async () => {
    const result = await getAgentCard('gone');
    expect(result).toMatchObject({ status: 'offline', card: { name: 'gone' } });
    expect(result).not.toHaveProperty('url');
  });
});
