import { Rollcall as Client } from '../../clients/typescript/src/index.js';
import { buildCard } from '../support/cards.js';
import {
  createCertificateAuthority,
  LOOPBACK_NAMES,
  type CertificateAuthority,
} from '../support/certificates.js';
import { PYTHON } from '../support/clients-python.js';
import { runCli } from '../support/command-host.js';
import { createMigratedDatabase } from '../support/databases.js';
import { useMocks } from '../support/fixtures.js';
import { findFreePort } from '../support/ports.js';
import { Child, spawnCli } from '../support/processes.js';
import { ADMIN_SECRET } from '../support/rollcall.js';
import { ServerProcess } from '../support/server-process.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';
import { waitUntil } from '../support/wait.js';

const IDENTITIES = {
  certificates: { grants: [{ when: { ou: 'agents' }, scopes: ['agents:read', 'agents:write'] }] },
};

const temporaryDirectory = useTemporaryDirectory();
const startMock = useMocks();
let corp: CertificateAuthority;
let database: Awaited<ReturnType<typeof createMigratedDatabase>>;
let server: ServerProcess;
let baseEnv: Record<string, string>;
let observer: Client;

/** Writes a certificate for `subject` to the files of `name`, and returns a client's variables. */
async function writeClientFiles(name: string, subject = `CN=${name}, OU=agents`) {
  const { cert, key } = await corp.issue(subject);
  return {
    ...baseEnv,
    ROLLCALL_CLIENT_CERT_FILE: temporaryDirectory.write(`${name}.crt`, cert),
    ROLLCALL_CLIENT_KEY_FILE: temporaryDirectory.write(`${name}.key`, key),
  };
}

const countInstances = async (id: string): Promise<number> =>
  (await observer.request<{ instances: unknown[] }>('GET', `/agents/${id}`)).instances.length;
const waitForInstanceCount = (id: string, expected: number) =>
  waitUntil(async () => expect(await countInstances(id)).toBe(expected));

beforeAll(async () => {
  [corp, database] = [await createCertificateAuthority('corp'), await createMigratedDatabase()];
  const { cert, key } = await corp.issue('CN=rollcall', LOOPBACK_NAMES);
  const [port, caFile] = [await findFreePort(), temporaryDirectory.write('ca.crt', corp.ca)];
  // The settings of the mutual-tls component, which leaves ROLLCALL_TLS_CLIENT_AUTH at "required".
  server = new ServerProcess({
    ...database.env,
    ROLLCALL_HTTP_PORT: String(port),
    ROLLCALL_DNS_PORT: String(await findFreePort()),
    ROLLCALL_ADMIN_SECRET: ADMIN_SECRET,
    ROLLCALL_EGRESS_ALLOW: '127.0.0.1',
    ROLLCALL_TLS_CERT_FILE: temporaryDirectory.write('server.crt', cert),
    ROLLCALL_TLS_KEY_FILE: temporaryDirectory.write('server.key', key),
    ROLLCALL_TLS_CLIENT_CA_FILE: caFile,
    ROLLCALL_IDENTITY_FILE: temporaryDirectory.write('identity.json', IDENTITIES),
  });
  baseEnv = {
    ROLLCALL_URL: `https://127.0.0.1:${port}`,
    ROLLCALL_CA_FILE: caFile,
    ROLLCALL_DATA_DIR: `${caFile}.absent`,
  };
  observer = new Client({ env: await writeClientFiles('observer') });
  await waitUntil(() => observer.find(), 60_000);
});
afterAll(async () => {
  await server.stop();
  await database.remove();
});

describe('the TypeScript client', () => {
  test('presents a renewed certificate without a restart', async () => {
    const client = new Client({ env: await writeClientFiles('rotated') });
    expect(await client.request('GET', '/auth/me')).toMatchObject({ id: 'cert/cn:rotated' });
    await writeClientFiles('rotated', 'CN=renewed, OU=agents');
    expect(await client.request('GET', '/auth/me')).toMatchObject({ id: 'cert/cn:renewed' });
  });

  test('names the settings if the key is that of another certificate', async () => {
    const env = await writeClientFiles('first');
    const { ROLLCALL_CLIENT_KEY_FILE } = await writeClientFiles('second');
    await expect(
      new Client({ env: { ...env, ROLLCALL_CLIENT_KEY_FILE } }).find(),
    ).rejects.toMatchObject({
      code: 'invalid_settings',
      message: expect.stringContaining('ROLLCALL_CLIENT_KEY_FILE'),
    });
  });

  test('releases its lease on process.exit', async () => {
    const program = `
      import { announce } from 'a2a-rollcall/client';
      await announce(${JSON.stringify(buildCard('exiting'))}, { probe: 'none', ttl: 600 }).registered;
      process.exit(0);`;
    const env = await writeClientFiles('exiting');
    const child = new Child(process.execPath, ['--input-type=module', '-e', program], env);
    expect(await child.result()).toMatchObject({ code: 0 });
    expect(await countInstances('exiting')).toBe(0);
  });
});

test('the Python client announces, presents a renewed certificate, and releases its lease', async () => {
  const args = ['test/support/drivers/certificate.py', JSON.stringify(buildCard('python'))];
  const child = new Child(PYTHON, args, await writeClientFiles('python'), 'pipe');
  try {
    await waitForInstanceCount('python', 1);
    await writeClientFiles('python', 'CN=python, OU=no-grant');
    child.process.stdin?.write('\n');
    await waitUntil(() => expect(child.stdout).toBe('token_required\n'));
    await writeClientFiles('python');
    child.process.stdin?.end('\n');
    expect(await child.result()).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('cert/~cn:python'),
    });
    expect(await countInstances('python')).toBe(0);
  } finally {
    await child.kill();
  }
});

describe('the command line', () => {
  test('logs in with a secret over a connection that presents a certificate', async () => {
    const env = await writeClientFiles('operator', 'CN=operator');
    const result = await runCli(['whoami'], { ...env, ROLLCALL_ADMIN_SECRET: ADMIN_SECRET });
    expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('admin') });
  });

  test('names the settings if it has no certificate', async () => {
    expect((await runCli(['whoami'], baseEnv)).stderr).toContain('ROLLCALL_CLIENT_CERT_FILE');
  });

  test('names the identity file if its certificate lacks a scope', async () => {
    const { stderr } = await runCli(['clients', 'list'], await writeClientFiles('reader'));
    expect(stderr).toContain('ROLLCALL_IDENTITY_FILE');
    expect(stderr).not.toContain('clients update');
  });
});

test('the sidecar presents a certificate, and reads a protected card with a rotated header', async () => {
  const agent = await startMock(({ headers }, response) =>
    headers['x-api-key'] === 'current' ? buildCard('sidecar') : void response.writeHead(401).end(),
  );
  const headerFile = temporaryDirectory.write('headers', 'X-API-Key: expired\n');
  const args = ['announce', agent.url, '--header-file', headerFile, '--probe', 'none'];
  const child = spawnCli(args, await writeClientFiles('sidecar'));
  try {
    await waitUntil(() => expect(child.stderr).toContain('HTTP 401'));
    temporaryDirectory.write('headers', 'X-API-Key: current\n');
    await waitForInstanceCount('sidecar', 1);
  } finally {
    await child.kill('SIGTERM');
  }
  expect(await countInstances('sidecar')).toBe(0);
});
