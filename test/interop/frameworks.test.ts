import { once } from 'node:events';
import { cpSync, readFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Api } from '../support/api.js';
import { LANGGRAPH, PYTHON, STRANDS_PYTHON } from '../support/clients-python.js';
import { useRollcall } from '../support/fixtures.js';
import { findFreePort } from '../support/ports.js';
import { Child } from '../support/processes.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';
import { waitUntil } from '../support/wait.js';

/** Six programs import their frameworks at once, which is slow on a busy machine. */
const BOOT_TIMEOUT_MS = 240_000;

const TELEMETRY_OFF = {
  OTEL_SDK_DISABLED: 'true',
  LANGSMITH_TRACING: 'false',
  LANGGRAPH_CLI_NO_ANALYTICS: '1',
  LANGGRAPH_NO_VERSION_CHECK: 'true',
  PYDANTIC_AI_NO_VERSION_CHECK: '1',
  AWS_EC2_METADATA_DISABLED: 'true',
};

const FRAMEWORKS = [
  {
    name: 'the JavaScript SDK',
    command: [process.execPath, '--import', 'tsx'],
    path: 'examples/code-review-agent.ts',
    id: 'code-reviewer',
    capability: 'code-review',
    message: 'let a',
    response: 'Reviewed 1 line(s).',
  },
  {
    name: 'the Python SDK',
    command: [PYTHON],
    path: 'examples/python/summary_agent.py',
    id: 'summariser',
    capability: 'summarise',
    message: 'One. Two.\n\nThree! Four.',
    response: 'One.\nThree!',
  },
  {
    name: 'Google ADK',
    command: [PYTHON],
    path: 'examples/python/adk_agent.py',
    id: 'word-sorter',
    capability: 'sort-words',
    message: 'pear apple fig',
    response: 'apple fig pear',
  },
  {
    name: 'Strands',
    command: [STRANDS_PYTHON],
    path: 'examples/python/strands_agent.py',
    id: 'word-reverser',
    capability: 'reverse-words',
    message: 'pear apple fig',
    response: 'fig apple pear',
  },
  {
    name: 'Pydantic AI',
    command: [PYTHON],
    path: 'examples/python/pydantic_ai_agent.py',
    id: 'capitaliser',
    capability: 'upper-case',
    message: 'pear',
    response: 'PEAR',
  },
  {
    name: 'the LangGraph server',
    path: 'examples/python/langgraph_agent/agent.py',
    id: 'character-counter',
    capability: 'count-characters',
    message: 'pear',
    response: '4 characters',
  },
];

const rollcall = useRollcall({ ROLLCALL_PROBE_INTERVAL: '1' });
const { directory } = useTemporaryDirectory();
const agents = new Map<string, Child>();
let agentEnv: Record<string, string | undefined>;
let langGraph: Api;

// The agents' HTTP proxy for every host but loopback. It records requests and forwards none.
const externalRequests: string[] = [];
const proxy = createServer((socket) =>
  socket
    .on('error', () => undefined)
    .once('data', (data) => {
      externalRequests.push(String(data));
      socket.destroy();
    }),
);

const getAgentProcess = (id: string) => agents.get(id) as Child;
const findHealthyIds = (capability: string) =>
  rollcall.admin.listAgentIds(`capability=${capability}&status=healthy`);
const waitForAgent = (id: string, expected: object) =>
  waitUntil(async () => expect(await rollcall.admin.getAgent(id)).toMatchObject(expected));

/** Runs in a copy of the example, because the server writes to its working directory. */
async function startLangGraph(): Promise<Child> {
  cpSync('examples/python/langgraph_agent', join(directory, 'project'), { recursive: true });
  const port = String(await findFreePort());
  langGraph = new Api(`http://127.0.0.1:${port}`);
  const command = [LANGGRAPH, 'dev', '--no-browser', '--no-reload', '--port', port];
  return new Child('env', ['-C', join(directory, 'project'), ...command], agentEnv);
}

beforeAll(async () => {
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const proxyUrl = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  agentEnv = {
    ...TELEMETRY_OFF,
    http_proxy: proxyUrl,
    https_proxy: proxyUrl,
    no_proxy: '127.0.0.1,localhost',
    NODE_USE_ENV_PROXY: '1',
    ROLLCALL_URL: rollcall.url,
    ROLLCALL_TOKEN: rollcall.admin.token,
  };
  for (const { id, command, path } of FRAMEWORKS) {
    const [program, ...args] = command ?? [];
    agents.set(
      id,
      program ? new Child(program, [...args, path], agentEnv) : await startLangGraph(),
    );
  }
  await waitUntil(() => {
    for (const [id, { isRunning, stdout, stderr }] of agents) {
      if (isRunning && !(stdout + stderr).includes('rollcall: '))
        throw new Error(`Agent "${id}" has logged no registration: ${stdout}${stderr}`);
    }
  }, BOOT_TIMEOUT_MS);
}, BOOT_TIMEOUT_MS + 10_000);

afterAll(async () => {
  await Promise.all([...agents.values()].map((child) => child.kill()));
  await once(proxy.close(), 'close');
});

describe.each(FRAMEWORKS)('an agent on $name', ({ path, id, capability, message, response }) => {
  it('joins with the line that the documentation shows', () => {
    const lines = readFileSync(path, 'utf8').match(/^(announce|app\.add_middleware)\(.*$/gm) ?? [];
    expect(lines).toHaveLength(1);
    expect(readFileSync('docs/frameworks.md', 'utf8').split('\n')).toContain(lines[0]);
  });

  it('logs its registration, and no warning', () => {
    const { stdout, stderr } = getAgentProcess(id);
    expect((stdout + stderr).match(/rollcall: .*/g) ?? stderr).toEqual([
      expect.stringContaining(`Registered ${id} as instance`),
    ]);
  });

  it('turns healthy, and is found by capability', async () => {
    await waitForAgent(id, { status: 'healthy', instances: [{ probe: 'a2a' }] });
    expect(await findHealthyIds(capability)).toEqual([id]);
  });

  it('responds to a message at the URL that discovery returns', async () => {
    const { url } = await rollcall.admin.getAgent(id);
    const args = ['--import', 'tsx', 'examples/orchestrator.ts', capability, message];
    const { stdout, stderr } = await new Child(process.execPath, args, rollcall.env).result();
    expect(stderr).toBe('');
    expect(stdout).toContain(`${response}\n`);
    expect(stdout).toContain(`(answered by ${id} at ${url})`);
  });

  it('responds to the Python orchestrator', async () => {
    const args = ['examples/python/orchestrator.py', capability, message];
    const { stdout, stderr } = await new Child(PYTHON, args, rollcall.env).result();
    expect(stderr).toBe('');
    expect(stdout).toContain(`${response}\n`);
  });
});

test('a LangGraph assistant turns unhealthy when it is deleted', async () => {
  const assistant = { graph_id: 'character_counter', name: 'Temporary' };
  const { assistant_id: assistantId } = (await langGraph.post('/assistants', assistant)).body;
  const cardUrl = `${langGraph.url}/a2a/${assistantId}`;
  expect((await rollcall.admin.post('/agents', { cardUrl })).status).toBe(201);
  await waitForAgent('temporary', { status: 'healthy' });
  expect((await langGraph.delete(`/assistants/${assistantId}`)).status).toBe(204);
  await rollcall.admin.post('/agents/temporary/probe');
  await waitForAgent('temporary', { status: 'unhealthy', reason: 'card_not_found' });
});

test.each(FRAMEWORKS)('an agent on $name leaves on SIGTERM', async ({ id, capability }) => {
  await getAgentProcess(id).kill('SIGTERM');
  await waitForAgent(id, { status: 'offline', reason: 'lease_released' });
  expect(await findHealthyIds(capability)).toEqual([]);
});

test('an agent leaves on SIGKILL, before its lease expires', async () => {
  const agent = new Child(PYTHON, ['examples/python/summary_agent.py'], agentEnv);
  agents.set('summariser', agent);
  await waitForAgent('summariser', { status: 'healthy' });
  await agent.kill('SIGKILL');
  await waitForAgent('summariser', { status: 'unhealthy', reason: 'connection_refused' });
  expect(await findHealthyIds('summarise')).toEqual([]);
});

test('no framework sent a request beyond loopback', () => {
  expect(externalRequests).toEqual([]);
});
