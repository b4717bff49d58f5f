import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useChildProcesses } from '../../support/children.js';
import { useRollcall } from '../../support/fixtures.js';
import { useGateways } from '../../support/gateway.js';
import { findAgentIds, useMcpClients } from '../../support/mcp.js';
import { NODE_FLAGS, spawnCli } from '../../support/processes.js';
import { connectMcpClient, NamespacedApi } from '../../support/protocols.js';
import { waitUntil } from '../../support/wait.js';

const rollcall = useRollcall();
const openGateway = useGateways(rollcall);
const trackChild = useChildProcesses();
const { connect } = useMcpClients();
let secret: string;

const buildEnvironment = (url = rollcall.url) => ({
  ROLLCALL_URL: url,
  ROLLCALL_CLIENT_ID: 'ide',
  ROLLCALL_CLIENT_SECRET: secret,
});

function createTransport(url?: string, flags: string[] = []): StdioClientTransport {
  const args = [...NODE_FLAGS, 'bin/rollcall.js', 'mcp', ...flags];
  return new StdioClientTransport({ command: process.execPath, args, env: buildEnvironment(url) });
}

beforeAll(async () => {
  const { admin } = rollcall;
  assertSuccess(await admin.post('/namespaces', { name: 'prod' }));
  const client = { id: 'ide', scopes: ['agents:read'], readNamespaces: ['prod'] };
  ({ secret } = assertSuccess(await admin.post('/clients', client)));
  const card = buildCard('till', { url: 'http://0.0.0.0:9000/', skills: ['pay', 'C++'] });
  await admin.register({ card, endpoint: 'https://till.example.com/' });
  await admin.register({ card: buildCard('secret'), visibility: 'restricted' });
  await new NamespacedApi(admin, 'prod').register({
    card: buildCard('till', { version: '2.0.0' }),
  });
});

test.each([undefined, 'prod', '*'])(
  'has the same tools and results as /mcp, with the namespace %s',
  async (namespace) => {
    const api = await rollcall.anonymous.login('ide', secret);
    const httpClient = await connectMcpClient(namespace ? new NamespacedApi(api, namespace) : api);
    const stdioClient = await connect(
      createTransport(undefined, namespace ? ['-n', namespace] : []),
    );
    try {
      expect(await stdioClient.listTools()).toEqual(await httpClient.listTools());
      expect(await findAgentIds(stdioClient)).toContain('till');
      for (const [name, input] of [
        ['find_agents', { query: 'till', limit: 1 }],
        ['find_agents', { capability: ['pay', 'C++'], cursor: '' }],
        ['find_agents', { status: 'up' }],
        ['get_agent_card', { id: 'till' }],
        ['get_agent_card', { id: 'till', namespace: 'prod' }],
        ['get_agent_card', { id: 'till', namespace: 'default' }],
        ['list_capabilities', { limit: 1 }],
      ] as const) {
        const call = { name, arguments: input };
        expect([call, await stdioClient.callTool(call)]).toEqual([
          call,
          await httpClient.callTool(call),
        ]);
      }
      expect(
        await stdioClient.callTool({ name: 'get_agent_card', arguments: { id: 'secret' } }),
      ).toMatchObject({
        isError: true,
        content: [{ text: expect.stringContaining('There is no agent') }],
      });
    } finally {
      await httpClient.close();
    }
  },
);

test('requests a new token when its token is rejected, in the 2026 revision', async () => {
  const gateway = await openGateway();
  const client = await connect(createTransport(gateway.url), {
    versionNegotiation: { mode: { pin: '2026-07-28' } },
  });
  await findAgentIds(client);
  gateway.failOnce('GET /agents', 401, 'invalid_token');
  expect(await findAgentIds(client)).toEqual(['till']);
  expect(gateway.getRequests('POST /oauth2/token')).toHaveLength(2);
});

test('starts while the registry is unreachable, and reports that in a tool result', async () => {
  const gateway = await openGateway();
  await gateway.close();
  const client = await connect(createTransport(gateway.url));
  await expect(findAgentIds(client)).rejects.toThrow(/Cannot reach .* Start `rollcall serve`/);
  await gateway.open();
  expect(await findAgentIds(client)).toEqual(['till']);
});

test('exits with 0 when its standard input closes, and has printed only JSON-RPC', async () => {
  const child = trackChild(spawnCli(['mcp'], buildEnvironment()));
  const params = { name: 'find_agents', arguments: {} };
  child.process.stdin?.write(
    `${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params })}\n`,
  );
  await waitUntil(() => expect(child.stdout).toContain('\n'));
  child.process.stdin?.end();
  const { code, stdout, stderr } = await child.result();
  expect([code, stderr]).toEqual([0, '']);
  expect(JSON.parse(stdout)).toMatchObject({ id: 1, result: { structuredContent: { total: 1 } } });
});

test('survives a restart of the registry', async () => {
  const client = await connect(createTransport());
  expect(await findAgentIds(client)).toEqual(['till']);
  await rollcall.restart();
  expect(await findAgentIds(client)).toEqual(['till']);
});
