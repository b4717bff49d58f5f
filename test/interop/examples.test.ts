import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { Api } from '../support/api.js';
import { useChildProcesses } from '../support/children.js';
import { PYTHON } from '../support/clients-python.js';
import { waitUntil } from '../support/wait.js';
import { useRollcall } from '../support/fixtures.js';
import { findFreePort } from '../support/ports.js';
import { Child } from '../support/processes.js';

/** The demo creates a database and starts six programs, which is slow on a busy machine. */
const BOOT_TIMEOUT_MS = 180_000;
jest.setTimeout(2 * BOOT_TIMEOUT_MS);

const trackChild = useChildProcesses();
const spawnExample = (name: string, args: string[], env = {}) =>
  new Child(process.execPath, ['--import', 'tsx', `examples/${name}.ts`, ...args], env);

describe('the examples', () => {
  // With this probe interval, a killed replica is still healthy at the next call.
  const rollcall = useRollcall({ ROLLCALL_PROBE_INTERVAL: '3600' });
  const waitForHealthyUrls = async (id: string, count: number): Promise<string[]> =>
    waitUntil(async () => {
      const { instances } = await rollcall.admin.getAgent(id);
      expect(instances).toMatchObject(Array(count).fill({ status: 'healthy', probe: 'a2a' }));
      return instances.map(({ url }: { url: string }) => url);
    }, BOOT_TIMEOUT_MS);

  it.each([
    ['TypeScript', () => spawnExample('orchestrator', ['code-review'], rollcall.env)],
    ['Python', () => new Child(PYTHON, ['examples/python/orchestrator.py'], rollcall.env)],
  ])(
    'gets a review in %s, and fails over when the serving replica is killed',
    async (_, spawnOrchestrator) => {
      await rollcall.admin.delete('/agents/code-reviewer?force=true');
      const firstReplica = trackChild(spawnExample('code-review-agent', [], rollcall.env));
      await waitForHealthyUrls('code-reviewer', 1);
      const orchestrator = trackChild(spawnOrchestrator());
      orchestrator.process.stdin?.write('var a = 1\n');
      await waitUntil(() => expect(orchestrator.stdout).toContain('answered by code-reviewer'));
      expect(orchestrator.stdout).toMatch(/^Line 1: var .*\nReviewed 1 line/);

      const [first] = (await rollcall.admin.getAgent('code-reviewer')).instances;
      await rollcall.admin.patch(`/agents/code-reviewer/instances/${first.id}`, { priority: 0 });
      const secondReplica = trackChild(spawnExample('code-review-agent', [], rollcall.env));
      const [, secondReplicaUrl] = await waitForHealthyUrls('code-reviewer', 2);
      await firstReplica.kill();
      orchestrator.process.stdin?.end('eval(b)\n');
      const { code, stdout } = await orchestrator.result();
      expect(stdout).toContain(
        `as code.\nReviewed 1 line(s).\n(answered by code-reviewer at ${secondReplicaUrl})`,
      );
      expect(code).toBe(0);

      await secondReplica.kill('SIGINT');
      expect((await rollcall.admin.get('/agents/code-reviewer')).text).not.toContain(
        secondReplicaUrl,
      );
    },
  );
});

it('runs the demo, which stops its processes and deletes its data directory', async () => {
  const port = await findFreePort();
  const demo = spawnExample('demo', [], {
    ROLLCALL_HTTP_PORT: String(port),
    ROLLCALL_DNS_PORT: String(await findFreePort()),
    PATH: `${dirname(PYTHON)}:${process.env.PATH}`,
  });
  try {
    const expectedIds = [
      'code-reviewer',
      'link-finder',
      'summariser',
      'word-counter',
      'word-sorter',
    ];
    const anonymous = new Api(`http://127.0.0.1:${port}`);
    await waitUntil(
      async () =>
        expect((await anonymous.listAgentIds('status=healthy')).sort()).toEqual(expectedIds),
      BOOT_TIMEOUT_MS,
    );
  } finally {
    // The demo's children inherit its stdout, so this resolves only when all have exited.
    await demo.kill('SIGTERM');
  }
  expect(await demo.exited).toBe(0);
  const [, dataDirectory = '.'] = /ROLLCALL_DATA_DIR=(\S+)/.exec(demo.stdout) ?? [];
  expect(existsSync(dataDirectory)).toBe(false);
});
