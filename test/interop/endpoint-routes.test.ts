import { Rollcall as Client } from 'a2a-rollcall/client';
import { useChildProcesses } from '../support/children.js';
import { PYTHON } from '../support/clients-python.js';
import { defineEndpointCases, type RegisterAgent } from '../support/endpoint-cases.js';
import { Child } from '../support/processes.js';
import { ADMIN_SECRET } from '../support/rollcall.js';
import { waitUntil } from '../support/wait.js';

/** Longer than the sidecar's timeout for a card, after which it retries. */
const REGISTRATION_TIMEOUT_MS = 25_000;
const trackChild = useChildProcesses();

defineEndpointCases((rollcall) => {
  /** `getArguments` returns the arguments of a program that prints the instance's id. */
  const createRoute =
    (program: string, getArguments: (url: string) => string[]): RegisterAgent =>
    async (url, env) => {
      const settings = { ROLLCALL_URL: rollcall.url, ROLLCALL_ADMIN_SECRET: ADMIN_SECRET, ...env };
      const child = trackChild(new Child(program, getArguments(url), settings));
      return waitForAgentId(child);
    };
  const getDriverArguments = (driver: string) => (url: string) => [
    `test/support/drivers/${driver}`,
    'announce',
    JSON.stringify(url),
    JSON.stringify({ probe: 'none' }),
  ];
  return {
    async cardUrl(cardUrl) {
      const client = new Client({ url: rollcall.url, token: rollcall.admin.token });
      const body = { cardUrl, probe: 'none' };
      return (await client.request<{ agent: { id: string } }>('POST', '/agents', { body })).agent
        .id;
    },
    sidecar: createRoute(process.execPath, (url) => [
      'bin/rollcall.js',
      'announce',
      url,
      '--probe',
      'none',
    ]),
    TypeScript: createRoute(process.execPath, getDriverArguments('driver.js')),
    Python: createRoute(PYTHON, getDriverArguments('driver.py')),
  };
});

function waitForAgentId(child: Child): Promise<string> {
  return waitUntil(() => {
    const [, agentId] = /([a-z\d-]+)-[\da-f]{12}\b/.exec(child.stdout) ?? [];
    if (!agentId) throw new Error(`No instance id was printed: ${child.stdout}${child.stderr}`);
    return agentId;
  }, REGISTRATION_TIMEOUT_MS);
}
