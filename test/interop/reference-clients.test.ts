import { waitUntil } from '../support/wait.js';
import { buildTaskNotFoundResponse, useMocks, useRollcall } from '../support/fixtures.js';
import { findFreePort } from '../support/ports.js';
import { Child } from '../support/processes.js';

const rollcall = useRollcall();
const startMock = useMocks();
const spawnPython = (...args: (string | number)[]) =>
  new Child(`${process.env.CI_TOOLS}/reference-clients/bin/python`, [
    'test/interop/reference_clients.py',
    ...args.map(String),
  ]);

test('a hand-written Python orchestrator gets a token, finds an agent over HTTP and DNS, and calls it', async () => {
  const servedCard = {
    name: 'Reviewer',
    version: '1.0.0',
    capabilities: {},
    skills: [{ id: 'code-review', name: 'Code Review' }],
    authentication: { schemes: ['Bearer'] },
  };
  const agent = await startMock((request, response) => {
    if (request.method === 'GET')
      return request.path === '/.well-known/agent.json'
        ? servedCard
        : response.writeHead(404).end();
    return request.body.includes('tasks/send')
      ? { jsonrpc: '2.0', result: 'done' }
      : buildTaskNotFoundResponse(request);
  });
  await rollcall.admin.post('/agents', { cardUrl: agent.url });
  await waitUntil(async () =>
    expect(await rollcall.admin.listAgentIds('status=healthy')).toEqual(['reviewer']),
  );
  const { secret } = (
    await rollcall.admin.post('/clients', {
      id: 'orchestrator',
      scopes: ['agents:read', 'agents:write'],
    })
  ).body;

  const { stdout, stderr } = await spawnPython(
    'call',
    rollcall.url,
    rollcall.dnsPort,
    secret,
  ).result();
  expect(stderr).toBe('');
  expect(JSON.parse(stdout)).toMatchObject({
    response: { result: 'done' },
    found: [{ priority: 10, weight: 1, card: servedCard }],
    absent: [],
  });

  // The orchestrator forwards its token to the agent, so the token must not permit writes.
  const { authorization = '' } =
    agent.requests.find(({ body }) => body.includes('tasks/send'))?.headers ?? {};
  expect((await rollcall.anonymous.post('/agents', {}, { authorization })).body.code).toBe(
    'insufficient_scope',
  );
});

test("an agent on Python's bare HTTP server registers by URL and becomes healthy", async () => {
  const port = await findFreePort();
  const server = spawnPython('serve', port);
  try {
    await waitUntil(() => expect(server.stdout).toContain('listening'));
    expect(
      (await rollcall.admin.post('/agents', { cardUrl: `http://127.0.0.1:${port}` })).status,
    ).toBe(201);
    await waitUntil(async () =>
      expect(await rollcall.admin.listAgentIds('capability=echo&status=healthy')).toEqual([
        'mock-agent',
      ]),
    );
  } finally {
    await server.kill();
  }
});
