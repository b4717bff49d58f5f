// Every kind of request, in a small and a large fleet. A change before each run invalidates the
// cached responses that could include the changed agent.
import assert from 'node:assert/strict';
import { assertSuccess, type Api, type ApiResponse } from '../test/support/api.js';
import { DnsClient } from '../test/support/dns-client.js';
import { connectMcpClient, sendA2aMessage } from '../test/support/protocols.js';
import type { Rollcall } from '../test/support/rollcall.js';
import { Watcher } from '../test/support/watcher.js';
import { registerFleet, waitForSearchIndex } from './support/fleet.js';
import { withEnvironment } from './support/environment.js';
import { assertAnswered, measureJobs, type Jobs } from './support/timing.js';
import { buildVariedRegistration, generateWord } from './support/varied-fleet.js';

const FLEET_SIZES = [100, Number(process.env.BENCH_AGENTS ?? 100_000)];

const awaitSuccess = async (response: Promise<ApiResponse>): Promise<unknown> =>
  assertSuccess(await response);
const buildQueryText = (run: number): string =>
  [3, 40, 700].map((n) => generateWord(n + run)).join(' ');

export async function run(): Promise<void> {
  for (const size of FLEET_SIZES) {
    console.log(`\nWith ${size} agents`);
    await withEnvironment(async ({ rollcall }) => {
      await registerFleet(rollcall.admin, size, buildVariedRegistration);
      await measureRoutes(rollcall);
    });
  }
}

export async function measureRoutes(rollcall: Rollcall): Promise<void> {
  const { admin, anonymous } = rollcall;
  const reader = await rollcall.createClient(`reader-${Date.now()}`, ['agents:read', 'team:7']);
  await waitForSearchIndex(admin);
  const mcp = await connectMcpClient(reader);
  const callTool = async (name: string, input: Record<string, unknown>): Promise<void> =>
    assert(!(await mcp.callTool({ name, arguments: input })).isError);

  let weight = 1;
  await measureJobs(
    anonymous,
    {
      ...buildLookupJobs(reader),
      ...buildDnsJobs(new DnsClient(rollcall.dnsPort)),
      ...buildArdJobs(reader),
      'MCP find_agents': (run) => callTool('find_agents', { query: buildQueryText(run) }),
      'MCP get_agent_card': () => callTool('get_agent_card', { id: 'rollcall-bench' }),
      'MCP list_capabilities': () => callTool('list_capabilities', {}),
      'A2A SendMessage': (run) =>
        awaitSuccess(sendA2aMessage(reader, [{ text: buildQueryText(run) }])),
      ...buildAdminJobs(admin),
    },
    () =>
      admin.register({
        ...buildVariedRegistration(0),
        id: 'rollcall-bench',
        visibility: 'public',
        weight: weight++,
      }),
  );
  await mcp.close();
}

function buildLookupJobs(reader: Api): Jobs {
  const get = (path: string): Promise<unknown> => awaitSuccess(reader.get(path));
  const readSnapshot = async (query: string): Promise<void> =>
    (await new Watcher().connect(reader, query)).close();
  const deepCursor = Buffer.from(JSON.stringify([0, 0, 20, 'agent-9'])).toString('base64url');
  return {
    'Look up a rare capability': (run) => get(`/agents?capability=${generateWord(900 + run)}`),
    'Look up one that all have': () => get('/agents?capability=everyone'),
    '  its last pages': () => get(`/agents?capability=everyone&cursor=${deepCursor}`),
    '  500 results, with their cards': () =>
      get('/agents?capability=everyone&limit=500&include=card'),
    'Look up a misspelt one': (run) =>
      get(`/agents?capability=${generateWord(30 + run)}-${generateWord(9)}x`),
    'A filter that is new each time': (run) => get(`/agents?version=^${run}.1&label=region`),
    Search: (run) => get(`/agents?q=${buildQueryText(run)}`),
    '  with a filter that is new each time': (run) =>
      get(`/agents?q=${buildQueryText(run)}&version=~1.${run}`),
    'List capabilities': () => get('/capabilities'),
    "An agent's detail": () => get('/agents/rollcall-bench'),
    '  its card': () => get('/agents/rollcall-bench/card'),
    '  its revisions': () => get('/agents/rollcall-bench/revisions'),
    '  its health': () => get('/agents/rollcall-bench/health'),
    'Watch a rare capability, to the end of its snapshot': (run) =>
      readSnapshot(`capability=${generateWord(900 + run)}`),
    'Watch a label of an eighth of the fleet': (run) => readSnapshot(`label=region=region-${run}`),
  };
}

function buildDnsJobs(dns: DnsClient): Jobs {
  return {
    'DNS SRV for a common capability': (run) =>
      assertAnswered(dns.queryUdp(`_a2a._tcp.${generateWord(1 + run)}`, 'SRV')),
    'DNS SRV for one that all have': () =>
      assertAnswered(dns.queryUdp('_a2a._tcp.everyone', 'SRV')),
    'DNS PTR for every instance, over TCP': () => assertAnswered(dns.queryTcp('_a2a._tcp', 'PTR')),
  };
}

function buildArdJobs(reader: Api): Jobs {
  const facets = ['tags', 'metadata.provider', 'version'].map((field) => ({ field }));
  return {
    'ARD search': (run) =>
      awaitSuccess(reader.post('/ard/search', { query: { text: buildQueryText(run) } })),
    'ARD explore, three facets': () =>
      awaitSuccess(reader.post('/ard/explore', { resultType: { facets } })),
    'ARD list, by name': () => awaitSuccess(reader.get('/ard/agents?orderBy=displayName')),
    'ARD manifest': () => awaitSuccess(reader.get('/.well-known/ard.json')),
  };
}

function buildAdminJobs(admin: Api): Jobs {
  const get = (path: string) => () => awaitSuccess(admin.get(path));
  return {
    'Preview a registration': (run) =>
      awaitSuccess(admin.post('/agents/preview', buildVariedRegistration(run))),
    'Change an agent': (run) =>
      awaitSuccess(admin.patch('/agents/agent-1', { scopes: [`scope-${run}`] })),
    'Add and remove a rule': async () => {
      const rule = {
        name: 'rule',
        type: 'require-scope',
        capability: generateWord(900),
        scope: 'rare',
      };
      await awaitSuccess(admin.post('/rules', rule));
      await awaitSuccess(admin.delete('/rules/rule'));
    },
    'The approval queue': get('/approvals'),
    'The audit trail': get('/audit'),
    Status: get('/status'),
    'The OpenAPI document': get('/openapi.json'),
  };
}
