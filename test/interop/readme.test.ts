import { readFileSync, statSync } from 'node:fs';
import { createEmbeddedDatabase } from '../support/databases.js';
import { waitUntil } from '../support/wait.js';
import { findFreePort } from '../support/ports.js';
import { Child } from '../support/processes.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const blocks = [...readFileSync('README.md', 'utf8').matchAll(/```sh\n(.*?)```/gs)].map(
  ([, block = '']) => block,
);
const { directory } = useTemporaryDirectory();
const getBuildTime = () => statSync('dist/server/main.js').mtimeMs;

test("the README's first screen finds the example agent, until it is killed", async () => {
  const database = await createEmbeddedDatabase();
  const env = {
    ...database.env,
    // Empty, so that this is the first use of npx, which links the package.
    npm_config_cache: directory,
    ROLLCALL_HTTP_PORT: String(await findFreePort()),
    ROLLCALL_DNS_PORT: String(await findFreePort()),
  };
  const replacePorts = (script: string) =>
    script.replace('7400', env.ROLLCALL_HTTP_PORT).replace('7453', env.ROLLCALL_DNS_PORT);
  // In a new process group, as in a terminal, so that a signal reaches npm's child processes.
  const spawnShell = (script = '') =>
    new Child('setsid', ['bash', '-c', replacePorts(script)], env);
  const signalProcessGroup = ({ process: { pid = 0 }, exited }: Child, name: string) =>
    process.kill(-pid, name) && exited;

  const initialBuildTime = getBuildTime();
  const [startScript, exampleScript, findScript] = blocks;
  const server = spawnShell(startScript?.replace('npm install && ', ''));
  try {
    const agent = spawnShell(exampleScript);
    try {
      await waitUntil(async () => {
        const { stdout } = await spawnShell(findScript).result();
        expect(stdout).toMatch(/"id":"code-reviewer".*"status":"healthy"/);
        expect(stdout).toMatch(/IN\s+SRV\s+10 1 \d+ /);
        expect(stdout).toMatch(/^code-reviewer +healthy/m);
      }, 45_000);
    } finally {
      await signalProcessGroup(agent, 'SIGKILL');
    }
    await waitUntil(async () => {
      const { stdout, stderr } = await spawnShell(findScript).result();
      expect(stdout).toMatch(/"agents":\[\].*NXDOMAIN/s);
      expect(stderr).toContain('No agent matches');
    });
  } finally {
    await signalProcessGroup(server, 'SIGINT');
    await database.remove();
  }
  expect(server.stdout).toContain('Rollcall has stopped');
  expect(getBuildTime()).toBe(initialBuildTime);
}, 90_000);
