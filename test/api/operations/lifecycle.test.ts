import { mkdtemp, readFile, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { runCli } from '../../support/command-host.js';
import { waitUntil, sleep } from '../../support/wait.js';
import { buildTaskNotFoundResponse, useMocks, useRollcall } from '../../support/fixtures.js';
import { findFreePort } from '../../support/ports.js';
import { spawnCli } from '../../support/processes.js';
import { Rollcall } from '../../support/rollcall.js';
import { Watcher } from '../../support/watcher.js';

describe('a first boot, in a new directory with a long path', () => {
  const rollcall = new Rollcall();
  let parentDirectory: string;
  let dataDirectory: string;

  beforeAll(async () => {
    parentDirectory = await mkdtemp(join(tmpdir(), 'rollcall-test-'));
    dataDirectory = join(
      parentDirectory,
      'a directory with a name that is too long for the path of a socket',
      'x'.repeat(40),
    );
    await rollcall.start({ ROLLCALL_DATA_DIR: dataDirectory, ROLLCALL_ADMIN_SECRET: undefined });
  });
  afterAll(async () => {
    await rollcall.stop();
    await rm(parentDirectory, { recursive: true });
  });

  test('creates a private admin secret, which `rollcall token` reads and the log omits', async () => {
    const path = join(dataDirectory, 'admin-secret');
    expect((await stat(path)).mode & 0o777).toBe(0o600);
    expect((await stat(join(dataDirectory, 'database'))).mode & 0o777).toBe(0o700);
    const { stdout } = await runCli(['token'], rollcall.env);
    expect((await new Api(rollcall.url, stdout.trim()).get('/clients')).status).toBe(200);
    expect(rollcall.child.stdout).not.toContain((await readFile(path, 'utf8')).trim());
  });

  test('rejects a second process, even while the first is suspended', async () => {
    const ports = {
      ROLLCALL_HTTP_PORT: String(await findFreePort()),
      ROLLCALL_DNS_PORT: String(await findFreePort()),
    };
    rollcall.child.process.kill('SIGSTOP');
    const second = await runCli(['serve'], { ...rollcall.env, ...ports });
    rollcall.child.process.kill('SIGCONT');
    expect(second).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`Another Rollcall is using ${dataDirectory}`),
    });
    expect((await rollcall.anonymous.get('/healthz')).status).toBe(200);
  });
});

describe('a restart', () => {
  const rollcall = useRollcall({ ROLLCALL_RATE_LIMIT: '0' });
  const mock = useMocks();

  test('after SIGKILL preserves every acknowledged write, and accepts the same token', async () => {
    const { admin } = rollcall;
    const acknowledged: string[] = [];
    const runWriter = async (writer: number) => {
      for (let n = 0; n < 50; n++)
        acknowledged.push((await admin.register({ card: buildCard(`w${writer}-${n}`) })).agent.id);
    };
    const writers = Promise.allSettled(Array.from({ length: 8 }, (_, writer) => runWriter(writer)));
    await waitUntil(() => expect(acknowledged.length).toBeGreaterThan(40));
    await rollcall.child.kill();
    await writers;

    await rollcall.boot();
    expect(await admin.listAgentIds('limit=500')).toEqual(expect.arrayContaining(acknowledged));
  });

  test('after a shutdown returns an identical response', async () => {
    const { admin } = rollcall;
    await admin.register({
      card: buildCard('same', { skills: ['same'] }),
      labels: { z: '1', a: '2' },
    });
    const before = await admin.get('/agents?capability=same');
    await rollcall.restart();
    expect((await admin.get('/agents?capability=same')).text).toBe(before.text);
  });

  test('after SIGTERM has completed in-flight requests and closed event streams', async () => {
    const { admin } = rollcall;
    const slowAgent = await mock(async (request) =>
      request.method === 'POST'
        ? buildTaskNotFoundResponse(request)
        : sleep(500, buildCard('in-flight')),
    );
    const watcher = await new Watcher().connect(admin, 'capability=same');
    const inFlight = admin.register({ cardUrl: slowAgent.url });
    await waitUntil(() => expect(slowAgent.requests).toHaveLength(1));

    expect(await rollcall.child.kill('SIGTERM')).toBe(0);
    expect((await inFlight).agent.id).toBe('in-flight');
    expect(watcher.isOpen).toBe(false);
    const lines = rollcall.child.stdout.trim().split('\n');
    expect(lines.map((line) => JSON.parse(line).msg).at(-1)).toBe('Rollcall has stopped');
    await rollcall.boot();
  });

  test('does not count the downtime toward lease expiry', async () => {
    const { admin } = rollcall;
    const { lease } = await admin.register({ card: buildCard('leased'), ttl: 4 });
    await rollcall.shutDown();
    await sleep(Date.parse(lease.expiresAt) - Date.now());
    await rollcall.boot();
    await sleep(1000);
    expect((await admin.put(`/leases/${lease.id}`)).status).toBe(200);
  });

  test('with a lower ROLLCALL_MAX_AGENTS keeps all agents, and rejects only new ones', async () => {
    await rollcall.restart({ ROLLCALL_MAX_AGENTS: '1' });
    const tryRegister = async (id: string) =>
      (await rollcall.admin.post('/agents', { card: buildCard(id), probe: 'none' })).status;
    expect([await tryRegister('same'), await tryRegister('one-more')]).toEqual([200, 409]);
  });

  test('fails and names the setting if the HTTP port is in use', async () => {
    const { port } = await mock(() => 'taken');
    await rollcall.shutDown();
    const { code, stderr } = await runCli(['serve'], {
      ...rollcall.env,
      ROLLCALL_HTTP_PORT: String(port),
    });
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(
        /^rollcall: Cannot listen on port \d+ .* it is in use. Check ROLLCALL_HTTP_PORT/,
      ),
    ]);
  });
});

test('a misspelt setting fails the startup', async () => {
  expect(await spawnCli(['serve'], { ROLLCALL_DNS_ZOEN: 'x' }).result()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Did you mean ROLLCALL_DNS_ZONE?'),
  });
});
