import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buildCard } from '../../support/cards.js';
import { createCertificateAuthority, LOOPBACK_NAMES } from '../../support/certificates.js';
import { parseJsonLines, useChildProcesses } from '../../support/children.js';
import { runCli } from '../../support/command-host.js';
import { waitUntil } from '../../support/wait.js';
import { buildTaskNotFoundResponse, useMocks, useRollcall } from '../../support/fixtures.js';
import { findFreePort } from '../../support/ports.js';
import { Child, spawnCli } from '../../support/processes.js';
import { useTlsMocks } from '../../support/tls.js';

const rollcall = useRollcall();
const mock = useMocks();
const tlsMock = useTlsMocks();
const trackProcess = useChildProcesses();
let directory: string;
beforeAll(async () => (directory = await mkdtemp(join(tmpdir(), 'rollcall-cli-'))));
afterAll(() => rm(directory, { recursive: true }));

/** Runs with the server's environment. `commandLine` is split on spaces. */
const startCli = (commandLine: string) =>
  trackProcess(spawnCli(commandLine.split(' '), rollcall.env));
const runCommand = (commandLine: string, env = {}) =>
  runCli(commandLine.split(' '), { ...rollcall.env, ...env });
const runCliJson = async (commandLine: string) =>
  JSON.parse((await runCommand(`${commandLine} --json`)).stdout);
const getOutcomes = async (commandLine: string) =>
  (await runCliJson(commandLine)).map(
    ({ id, outcome }: Record<string, string>) => `${id ?? '?'} ${outcome}`,
  );

async function writeInputFile(name: string, content: string | object) {
  const path = join(directory, name);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
}

describe('reading', () => {
  const name = 'Evil\x1b[2J\x9b\u202e\nname';
  beforeAll(async () => {
    const skills = ['lint', 'format'];
    await rollcall.admin.register({ card: buildCard(name, { skills, version: name }), id: 'evil' });
    await rollcall.admin.register({ card: buildCard('Idle', { skills }), ttl: undefined });
  });

  it('find returns healthy agents, and list includes the others', async () => {
    const found = await runCommand('find Lint format');
    expect(found.stdout).toMatch(
      /^ID +STATUS.*\nevil +healthy .*https:\/\/agent.example.com\/.*\n$/,
    );
    expect(await runCliJson('list --skill lint')).toMatchObject([
      { id: 'evil', name },
      { id: 'idle' },
    ]);
    expect(await runCliJson('list --skill lint --version ^1')).toMatchObject([{ id: 'idle' }]);
    expect((await runCommand('capabilities')).stdout).toMatch(/lint +2 +1 +_a2a._tcp.lint/);
  });

  it.each(['list', 'show evil', 'show evil --card'])(
    'prints no control characters from a card in %s',
    async (commandLine) => {
      const { stdout } = await runCommand(commandLine);
      expect(stdout).toContain('Evil');
      expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
      expect(stdout).not.toMatch(/^name/m);
    },
  );

  it('watch prints a snapshot and then each change', async () => {
    const child = startCli('watch lint --json');
    await waitUntil(() => expect(parseJsonLines(child)).toMatchObject([{ type: 'snapshot' }]));
    await rollcall.admin.register({ card: buildCard('Late', { skills: ['lint'] }) });
    await waitUntil(() =>
      expect(parseJsonLines(child)[1]).toMatchObject({ agent: { id: 'late' } }),
    );
  });

  it('reaches a registry over TLS only if it trusts the certificate', async () => {
    const authority = await createCertificateAuthority('corp');
    const registry = await tlsMock(
      await authority.issue('CN=registry', LOOPBACK_NAMES),
      (_, response) =>
        response.writeHead(200, { 'content-type': 'application/json' }).end('{"agents": []}'),
    );
    const env = { ROLLCALL_URL: registry.url, ROLLCALL_TOKEN: 'token' };
    expect(await runCommand('list', env)).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('certificate'),
    });
    const NODE_EXTRA_CA_CERTS = await writeInputFile('ca.crt', authority.ca);
    expect((await runCommand('list', { ...env, NODE_EXTRA_CA_CERTS })).code).toBe(0);
  });

  it.each(['list', 'apply --probe none -f'])(
    '%s starts without importing large dependencies',
    async (commandLine) => {
      const log = await writeInputFile(
        'loaded.mjs',
        `export function resolve(specifier, context, next) {
      if (/^(@nestjs|@prisma|zod|jose|yaml)/.test(specifier)) throw new Error(specifier);
      return next(specifier, context);
    }`,
      );
      const hook = `data:text/javascript,(await import('node:module')).register('file://${log}')`;
      // The compiler's output, since the bundle does not import libraries by name.
      const args = ['--import', hook, 'build/cli/main.js', ...commandLine.split(' ')];
      if (commandLine !== 'list') args.push(await writeInputFile('light.json', buildCard('Light')));
      expect((await new Child(process.execPath, args, rollcall.env).result()).code).toBe(0);
    },
  );
});

describe('failures', () => {
  it.each([
    ['find nothing', {}, 3, 'rollcall capabilities'],
    ['show nobody', {}, 3, 'nobody'],
    ['find x --status fine', {}, 1, 'status'],
    ['list --limit many', {}, 2, 'non-negative integer'],
    ['clients rotate', {}, 2, 'missing required argument'],
    ['lsit', {}, 2, 'Did you mean list?'],
    ['remove ..', {}, 1, 'not a valid id'],
    ['apply -f absent.json', {}, 1, 'no such file'],
    ['list', { ROLLCALL_URL: 'localhost:7400' }, 2, 'ROLLCALL_URL'],
    ['list', { ROLLCALL_ADMIN_SECRET: 'wrong' }, 1, 'ROLLCALL_CLIENT_SECRET'],
  ])('%s %j exits with %i', async (commandLine, env, code, message) => {
    const result = await runCommand(commandLine, env);
    expect(result).toEqual({ code, stdout: '', stderr: expect.stringContaining(message) });
    expect(result.stderr).not.toMatch(/^ +at /m);
  });

  it.each(['list', 'watch'])(
    '%s suggests `rollcall serve` when the registry is unreachable',
    async (commandLine) => {
      const env = { ...rollcall.env, ROLLCALL_HTTP_PORT: String(await findFreePort()) };
      const result = await trackProcess(spawnCli([commandLine], env)).result();
      expect(result).toMatchObject({ code: 4, stderr: expect.stringContaining('rollcall serve') });
    },
  );
});

describe('managing', () => {
  it('drains and removes instances, and deletes an agent', async () => {
    for (const host of ['a', 'b']) {
      await rollcall.admin.register({
        card: buildCard('Pair'),
        endpoint: `https://${host}.example.com`,
      });
    }
    const getInstanceStates = async (commandLine: string) => {
      expect((await runCommand(commandLine)).code).toBe(0);
      const { instances } = await rollcall.admin.getAgent('pair');
      return instances
        .map(({ url, status }: { url: string; status: string }) => `${url[8]} ${status}`)
        .sort();
    };
    expect(await getInstanceStates('drain pair https://a.example.com')).toEqual([
      'a draining',
      'b healthy',
    ]);
    expect(await getInstanceStates('drain pair --undo')).toEqual(['a healthy', 'b healthy']);
    expect(await getInstanceStates('remove pair https://b.example.com')).toEqual(['a healthy']);
    expect(await runCommand('remove pair')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--force'),
    });
    expect((await runCommand('remove pair --force')).code).toBe(0);
    expect((await rollcall.admin.get('/agents/pair')).status).toBe(404);
  });

  it('probes and refreshes an agent that was applied by URL', async () => {
    let version = '1.0.0';
    const agent = await mock((request) =>
      request.method === 'GET'
        ? buildCard('Live', { url: '/', version })
        : buildTaskNotFoundResponse(request),
    );
    const path = await writeInputFile('live.json', { cardUrl: agent.url, probeInterval: 3600 });
    expect(await getOutcomes(`apply -f ${path}`)).toEqual(['live created']);
    expect(await runCliJson('probe live')).toMatchObject([{ lastProbe: { passed: true } }]);
    version = '1.1.0';
    expect(await runCliJson('refresh live')).toMatchObject([{ result: 'updated' }]);
    await agent.close();
    expect([
      (await runCommand('probe live')).code,
      (await runCommand('refresh live')).code,
    ]).toEqual([1, 1]);
    expect((await runCommand('show live')).stdout).toMatch(/probe failed.*\n.*cannot be fetched/);
  });

  it('creates, updates, rotates and deletes a client', async () => {
    const { stdout } = await runCommand('clients create ci --scope agents:read');
    const env = Object.fromEntries(stdout.split('\n').map((commandLine) => commandLine.split('=')));
    const token = (await runCommand('token', env)).stdout.trim();
    expect((await runCommand('list', { ROLLCALL_TOKEN: token })).code).toBe(0);
    expect(await runCliJson('clients update ci --owner build')).toMatchObject({
      scopes: ['agents:read'],
    });
    expect((await runCommand('clients')).stdout).toMatch(/^ci +build +agents:read$/m);
    expect(await runCliJson('clients rotate ci --grace 0')).toHaveProperty('secret');
    expect((await runCommand('token', env)).code).toBe(1);
    await runCommand('clients delete ci');
    expect(await runCliJson('clients')).not.toContainEqual(expect.objectContaining({ id: 'ci' }));
  });
});

describe('apply', () => {
  const buildCatalogue = (version: string) => `project: "tienda"
version: "1.0.0"

agents:
  - name: "Análisis"
    description: "Analiza ventas"
    version: ${version}
    url: "https://analisis.example.com"
    capabilities:
      - name: "analizar_ventas"
  - name: "informes"
    description: "Redacta informes"
    url: "https://informes.example.com"
    capabilities: [{ name: redactar }]
`;

  it('plans and registers a catalogue, and ignores BOM and line ending changes', async () => {
    const apply = `apply --probe none -f ${await writeInputFile('a2a_agent_cards.yaml', buildCatalogue('1.10'))}`;
    expect(await getOutcomes(`${apply} --dry-run`)).toEqual([
      'analisis created',
      'informes created',
    ]);
    expect(await rollcall.admin.listAgentIds('capability=analizar-ventas')).toEqual([]);
    expect(await getOutcomes(apply)).toEqual(['analisis created', 'informes created']);
    expect(await rollcall.admin.getAgent('analisis')).toMatchObject({
      version: '1.10',
      instances: [{ permanent: true, probe: 'none' }],
    });

    await writeInputFile(
      'a2a_agent_cards.yaml',
      `\uFEFF${buildCatalogue('1.10').replaceAll('\n', '\r\n')}`,
    );
    expect(await getOutcomes(apply)).toEqual(['analisis unchanged', 'informes unchanged']);
    await writeInputFile('a2a_agent_cards.yaml', buildCatalogue('2.0.0'));
    expect(await getOutcomes(apply)).toEqual(['analisis updated', 'informes unchanged']);
    expect(await getOutcomes(`${apply} --label a=b`)).toEqual([
      'analisis updated',
      'informes updated',
    ]);
  });

  it('applies a directory, in which an invalid file does not affect the others', async () => {
    await writeInputFile('fleet/a.JSON', buildCard('Good'));
    await writeInputFile('fleet/b.json', '{"name": ');
    await writeInputFile('fleet/c.json', buildCard('Good', { version: '2.0.0' }));
    await writeInputFile('fleet/d.json', { card: buildCard('Typo'), wieght: 2 });
    await writeInputFile('fleet/deep/e.yml', { card: buildCard('Heavy'), weight: 5 });
    await writeInputFile('fleet/notes.txt', 'Not a card.');
    await writeInputFile('fleet/.git/f.json', buildCard('Hidden'));
    const { code, stdout, stderr } = await runCommand(
      `apply -f ${directory}/fleet --probe none --weight 2`,
    );
    expect(code).toBe(1);
    expect(stdout).toMatch(/good +created.*a\.JSON/);
    expect(stderr).toMatch(/b\.json: .*not valid JSON/);
    expect(stderr).toMatch(/c\.json: .*overwrite.*a\.JSON/);
    expect(stderr).toMatch(/d\.json: .*wieght/);
    expect(stderr).toContain('3 failed, 2 created.');
    expect((await rollcall.admin.getAgent('heavy')).instances).toMatchObject([{ weight: 5 }]);
  });

  it.each(['', ' --dry-run'])('reports an invalid flag%s', async (flag) => {
    const path = await writeInputFile('flagged.json', buildCard('Flagged'));
    expect(
      await runCommand(`apply -f ${path} --probe none --visibility secret${flag}`),
    ).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/flagged\.json: visibility/),
    });
  });

  it('reads standard input, and keeps a bare card byte for byte', async () => {
    const agent = await mock(buildTaskNotFoundResponse);
    const text = `${JSON.stringify(buildCard('Piped', { url: agent.url }), null, '\t')}\r\n`;
    for (const outcome of ['created', 'unchanged']) {
      const child = startCli('apply -f - --json');
      child.process.stdin?.end(text);
      expect(parseJsonLines(await child.result())).toMatchObject([[{ outcome }]]);
    }
    expect((await rollcall.admin.get('/agents/piped/card')).text).toBe(text);
    await rollcall.admin.delete('/agents/piped');
  });
});

describe('the sidecar', () => {
  it('announces an agent that starts later, and withdraws it on SIGTERM', async () => {
    const port = await findFreePort();
    const child = startCli(`announce 127.0.0.1:${port} --ttl 4 --probe none`);
    await waitUntil(() => expect(child.stderr).toContain('Retrying'));
    await mock(() => buildCard('Beside', { url: 'http://0.0.0.0:8000/a2a' }), { port });
    await waitUntil(() => expect(child.stdout).toContain('Registered beside'));
    expect((await rollcall.admin.getAgent('beside')).url).toBe(`http://127.0.0.1:${port}/a2a`);
    expect(await child.kill('SIGTERM')).toBe(0);
    expect((await rollcall.admin.getAgent('beside')).reason).toBe('lease_released');
  });

  it('announces a card file, and exits if the first registration is rejected', async () => {
    const path = await writeInputFile(
      'filed.yaml',
      'name: Filed\r\nurl: https://filed.example.com\r\n',
    );
    const rejected = await runCommand(`announce ${path} --probe none --ttl 1`);
    expect(rejected).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^rollcall: ttl.*\n$/),
    });
    const child = startCli(`announce ${path} --probe none --label a=b --json`);
    await waitUntil(() =>
      expect(parseJsonLines(child)).toMatchObject([
        { agent: { instances: [{ labels: { a: 'b' } }] } },
      ]),
    );
  });
});
