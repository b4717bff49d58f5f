import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { cp, mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Api } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { useChildProcesses } from '../support/children.js';
import { runCommand } from '../support/commands.js';
import { createPostgresDatabase } from '../support/databases.js';
import { DnsClient } from '../support/dns-client.js';
import { buildImages, rebasePaths, type Image } from '../support/dockerfile.js';
import { waitUntil } from '../support/wait.js';
import { Child } from '../support/processes.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';
import { isEgressAllowed, ContainerPortMap } from '../support/container-port-map.js';

const BUILD_TIMEOUT_MS = 600_000;
const BOOT_TIMEOUT_MS = 50_000;
const SECRETS = { POSTGRES_PASSWORD: 'p@ss/word', ROLLCALL_ADMIN_SECRET: 'a-secret-for-this-test' };

const { directory } = useTemporaryDirectory();
const [source, project] = [join(directory, 'source'), join(directory, 'project')];
const trackChild = useChildProcesses();
let images: Map<string, Image>;

const installPackage = (specifier: string) =>
  runCommand(['npm', 'install', '--no-audit', '--no-fund', specifier], { cwd: project });
const getImage = (stage = 'default') => images.get(stage) as Image;
const spawnInDirectory = (cwd: string, command: string[], env: Record<string, string>) =>
  trackChild(new Child('env', ['--chdir', cwd, ...command], env));

/** Copies into a new git repository, so the builds include uncommitted changes and no ignored files. */
async function copySource() {
  const files = await runCommand([
    'git',
    'ls-files',
    '-z',
    '--cached',
    '--others',
    '--exclude-standard',
  ]);
  for (const file of files.split('\0').filter(existsSync)) await cp(file, join(source, file));
  const git = ['git', '-C', source, '-c', 'user.name=test', '-c', 'user.email=test@example.com'];
  for (const step of ['init', 'add --all', 'commit --message=test'])
    await runCommand([...git, ...step.split(' ')]);
}

function startContainer(image: Image, command: string[], env: Record<string, string>) {
  const variables = Object.entries(env).map(([name, value]) => [name, rebasePaths(image, value)]);
  return spawnInDirectory(
    rebasePaths(image, image.workdir),
    command.map((arg) => rebasePaths(image, arg)),
    {
      ...Object.fromEntries(variables),
      PATH: `${rebasePaths(image, '/usr/local/bin')}:${process.env.PATH}`,
    },
  );
}

async function waitUntilReady(server: Child, url: string) {
  await waitUntil(() => server.isRunning && fetch(`${url}/readyz`), BOOT_TIMEOUT_MS);
  if (!server.isRunning) throw new Error(`The server did not start: ${server.stderr}`);
}

/** Registers an agent and finds it over HTTP and DNS, then loads the dashboard with its script. */
async function runSmokeTest(server: Child, portMap: ContainerPortMap, getToken: () => Child) {
  await waitUntilReady(server, portMap.url);
  const api = new Api(portMap.url, (await getToken().result()).stdout.trim());
  await api.register({ card: buildCard('Packed', { skills: ['packing'] }) });
  expect(await api.listAgentIds('capability=packing')).toEqual(['packed']);
  expect(await new DnsClient(portMap.dnsPort).querySrv('packing')).toEqual([
    '10 1 443 agent.example.com',
  ]);
  expect((await api.get('/docs')).status).toBe(200);

  const page = await fetch(`${portMap.url}/ui`);
  const html = await page.text();
  const [, base = ''] = /<base href="([^"]+)"/.exec(html) ?? [];
  const [, script = ''] = /<script[^>]* src="([^"]+)"/.exec(html) ?? [];
  expect([page.status, script]).toEqual([200, expect.stringMatching(/\.js$/)]);
  const { headers } = await fetch(new URL(script, new URL(base, page.url)));
  expect(headers.get('content-type')).toContain('javascript');
  expect(await server.kill('SIGTERM')).toBe(0);
}

beforeAll(async () => {
  await copySource();
  await mkdir(project);
  await writeFile(join(project, 'package.json'), '{"private": true}');
  [images] = await Promise.all([
    buildImages(source, join(directory, 'images')),
    installPackage(`git+file://${source}`),
  ]);
}, BUILD_TIMEOUT_MS);

describe('the package', () => {
  async function serveInstalled() {
    const portMap = await ContainerPortMap.create();
    const env = portMap.rewriteEnv({
      ROLLCALL_DATA_DIR: join(directory, `data-${portMap.dnsPort}`),
    });
    const spawnRollcall = (command: string) =>
      spawnInDirectory(project, ['node_modules/.bin/rollcall', command], env);
    await runSmokeTest(spawnRollcall('serve'), portMap, () => spawnRollcall('token'));
    const script = 'console.log(typeof (await import("a2a-rollcall/client")).announce)';
    expect(
      await runCommand(['node', '--input-type=module', '-e', script], { cwd: project }),
    ).toMatch('function');
    return JSON.parse(readFileSync(join(project, 'package.json'), 'utf8')).dependencies;
  }

  test('works when installed from a git URL', async () => {
    expect(await serveInstalled()).toEqual({ 'a2a-rollcall': expect.stringMatching(/^git\+/) });
  });

  test('works when installed from the tarball of `npm pack`', async () => {
    const packed = rebasePaths(getImage('build'), '/app');
    await installPackage(
      join(packed, readdirSync(packed).find((name) => name.endsWith('.tgz')) ?? ''),
    );
    expect(await serveInstalled()).toEqual({ 'a2a-rollcall': expect.stringMatching(/\.tgz$/) });
  }, 180_000);
});

describe('the image', () => {
  test('runs as a non-root user, and has no sources or build tools', () => {
    expect([getImage().user, getImage('example').user]).toEqual(['1000:1000', '1000:1000']);
    for (const path of ['/app/src', '/app/node_modules/typescript', '/app/node_modules/prisma'])
      expect([path, existsSync(rebasePaths(getImage(), path))]).toEqual([path, false]);
  });

  test('serves with no settings, on the embedded database', async () => {
    const [image, portMap] = [getImage(), await ContainerPortMap.create()];
    const spawnRollcall = (command: string[]) =>
      startContainer(image, [...image.entrypoint, ...command], portMap.rewriteEnv(image.env));
    await runSmokeTest(spawnRollcall(image.cmd), portMap, () => spawnRollcall(['token']));
    expect(existsSync(rebasePaths(image, '/data/admin-secret'))).toBe(true);
  });
});

describe('docker-compose.yml', () => {
  const loadComposeConfig = async (secrets: object) => {
    const env = { PATH: process.env.PATH, ...secrets };
    return JSON.parse(
      await runCommand(['docker-compose', 'config', '--format=json'], { cwd: source, env }),
    );
  };

  test.each(Object.keys(SECRETS))('has no built-in %s', async (name) => {
    await expect(loadComposeConfig({ ...SECRETS, [name]: '' })).rejects.toThrow(
      `${name} is missing`,
    );
  });

  test('publishes on loopback only, and lets Rollcall probe the example', async () => {
    const { rollcall: server, 'code-reviewer': agent } = (await loadComposeConfig(SECRETS))
      .services;
    expect(server.ports).toMatchObject(Array(3).fill({ host_ip: '127.0.0.1' }));
    expect(isEgressAllowed(server.environment, agent.environment.AGENT_URL)).toBe(true);
  });

  test('makes the example discoverable over HTTP and DNS', async () => {
    const { services } = await loadComposeConfig(SECRETS);
    const [portMap, database] = [await ContainerPortMap.create(), await createPostgresDatabase()];
    Object.assign(services.rollcall.environment, database.env);
    const startService = (name: string, commandOverride?: string[]) => {
      const { build, entrypoint, command, environment } = services[name];
      const image = getImage(build.target);
      const defaultCommand = [
        ...(entrypoint ?? image.entrypoint),
        ...(command ?? (entrypoint ? [] : image.cmd)),
      ];
      const args = (commandOverride ?? defaultCommand).map((arg) => portMap.rewriteAddresses(arg));
      return startContainer(image, args, portMap.rewriteEnv({ ...image.env, ...environment }));
    };
    const waitUntilHealthy = (name: string) =>
      waitUntil(async () => {
        expect(await startService(name, services[name].healthcheck.test.slice(1)).exited).toBe(0);
      }, BOOT_TIMEOUT_MS);

    try {
      startService('rollcall');
      await waitUntilHealthy('rollcall');
      // Twice, as a second `docker compose up` does.
      for (const _ of [1, 2]) expect(await startService('example-credential').exited).toBe(0);
      await cp(
        rebasePaths(getImage(), '/data/example.env'),
        rebasePaths(getImage('example'), '/data/example.env'),
      );
      startService('code-reviewer');
      await waitUntilHealthy('code-reviewer');

      const { stdout: token } = await startService('rollcall', ['rollcall', 'token']).result();
      await waitUntil(async () => {
        const { body } = await new Api(portMap.url, token.trim()).get(
          '/agents?capability=code-review',
        );
        expect(body.agents).toMatchObject([{ owner: 'example', status: 'healthy' }]);
      });
      expect(await new DnsClient(portMap.dnsPort).querySrv('code-review')).toEqual([
        expect.stringContaining(` ${portMap.agentPort} `),
      ]);
    } finally {
      await database.remove();
    }
  }, 120_000);
});
