import { execFile } from 'node:child_process';
import { Resolver } from 'node:dns/promises';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { buildCard } from '../../support/cards.js';
import { Daemon } from '../../support/daemon.js';
import { DnsClient, formatSrvRecord, ZONE } from '../../support/dns-client.js';
import { waitUntil } from '../../support/wait.js';
import { startNsd } from '../../support/nsd.js';
import { findFreePort } from '../../support/ports.js';
import { Rollcall } from '../../support/rollcall.js';

const execFileAsync = promisify(execFile);
const LARGE_SERVICE_SIZE = 100;

let rollcall: Rollcall;
let reviewer;
let nsdPorts: { internal: number; external: number };
const daemons: Daemon[] = [];

function registerAgent(id, url, skills, options = {}) {
  return rollcall.admin.register({ id, card: buildCard(id, { url, skills }), ...options });
}

beforeAll(async () => {
  nsdPorts = { internal: await findFreePort(), external: await findFreePort() };
  rollcall = await Rollcall.start({
    ROLLCALL_DNS_INTERNAL: '127.0.0.1',
    ROLLCALL_DNS_TRANSFER_ALLOW: '127.0.0.1,127.0.0.2',
    ROLLCALL_DNS_NOTIFY: `127.0.0.1:${nsdPorts.internal},127.0.0.1:${nsdPorts.external}`,
  });
  ({ agent: reviewer } = await registerAgent(
    'reviewer',
    'https://review.example.com:8443/a2a',
    ['code-review'],
    { visibility: 'public' },
  ));
  await registerAgent('secret', 'https://secret.example.com/', ['code-review'], {
    visibility: 'restricted',
  });
  await Promise.all(
    Array.from({ length: LARGE_SERVICE_SIZE }, (_, n) =>
      registerAgent(`crowd-${n}`, `http://192.0.2.${n}/`, ['crowding']),
    ),
  );
});
afterAll(async () => {
  await Promise.all(daemons.map((daemon) => daemon.stop()));
  await rollcall.stop();
});

describe('dig', () => {
  async function runDig(...args: string[]) {
    return (
      await execFileAsync('dig', ['-r', '@127.0.0.1', '-p', String(rollcall.dnsPort), ...args])
    ).stdout;
  }

  test('reads SRV and SVCB', async () => {
    expect(await runDig('+short', `_a2a._tcp.code-review.${ZONE}`, 'SRV')).toBe(
      '10 1 8443 review.example.com.\n',
    );
    expect(await runDig('+short', `reviewer.${ZONE}`, 'SVCB')).toContain(
      `1 review.example.com. mandatory=alpn,port alpn="a2a" port=8443 key65400="${reviewer.cardUrl}" key65401=`,
    );
  });

  test('falls back to TCP, and to EDNS version 0', async () => {
    const output = await runDig('+edns=1', `_a2a._tcp.crowding.${ZONE}`, 'SRV');
    expect(output).toContain('BADVERS, retrying with EDNS version 0');
    expect(output).toContain('Truncated, retrying in TCP mode');
    expect(output).toContain(`ANSWER: ${LARGE_SERVICE_SIZE},`);
    expect(output).not.toMatch(/malformed|extra bytes/);
  });
});

test("Node's resolver gets a complete large answer, and browses to an instance's URL", async () => {
  const resolver = new Resolver();
  resolver.setServers([`127.0.0.1:${rollcall.dnsPort}`]);
  expect(await resolver.resolveSrv(`_a2a._tcp.crowding.${ZONE}`)).toHaveLength(LARGE_SERVICE_SIZE);
  const [instance = ''] = await resolver.resolvePtr(`_a2a._tcp.code-review.${ZONE}`);
  expect((await resolver.resolveTxt(instance))[0]).toContain(`url=${reviewer.url}`);
});

describe('Python', () => {
  async function runPythonClient(command: string, ...args: string[]) {
    const script = ['test/interop/dns/clients.py', command, String(rollcall.dnsPort), ...args];
    const { stdout } = await execFileAsync(process.env.DNS_PYTHON ?? 'python3', script);
    return JSON.parse(stdout.trim().split('\n').at(-1) ?? '');
  }

  test('dnspython resolves small, large and missing sets', async () => {
    expect(await runPythonClient('srv', 'code-review')).toEqual([
      'https://review.example.com:8443',
    ]);
    expect(await runPythonClient('srv', 'crowding')).toHaveLength(LARGE_SERVICE_SIZE);
    expect(await runPythonClient('srv', 'unheard-of')).toBe('NXDOMAIN');
  });

  test('dnspython transfers a valid zone that omits a restricted agent', async () => {
    const names = await runPythonClient('transfer');
    expect(names).toEqual(
      expect.arrayContaining(['@', 'reviewer', '_a2a._tcp.crowding', '192-0-2-7.ip.hosts']),
    );
    expect(names.join()).not.toContain('secret');
  });

  test('dns-aid finds an agent by its name', async () => {
    expect(await runPythonClient('aid', 'reviewer')).toMatchObject([
      {
        protocol: 'a2a',
        target_host: 'review.example.com',
        port: 8443,
        capabilities: ['code-review'],
        cap_uri: reviewer.cardUrl,
      },
    ]);
  });
});

test('Unbound resolves through the documented stub zone, with strict minimisation and 0x20', async () => {
  const documentedConfig = /```text\n(# unbound\.conf\n.*?)```/s.exec(
    readFileSync('docs/dns.md', 'utf8'),
  )?.[1];
  const unbound = new DnsClient(await findFreePort());
  const buildConfig = (directory: string) => `
    ${documentedConfig?.replace('@7453', `@${rollcall.dnsPort}`)}
    server:
      interface: 127.0.0.1@${unbound.port}
      outgoing-interface: 127.0.0.1
      do-ip6: no
      username: ""
      chroot: ""
      pidfile: ""
      directory: "${directory}"
      use-syslog: no
      module-config: iterator
      qname-minimisation-strict: yes
      harden-below-nxdomain: yes
      use-caps-for-id: yes
      # Unbound must query no server except Rollcall.
      local-zone: "." refuse
      local-zone: "${ZONE}." transparent
    stub-zone:
      name: "."
      stub-addr: 127.0.0.1@${rollcall.dnsPort}
  `;
  daemons.push(
    await Daemon.start({
      files: (directory) => ({ 'unbound.conf': buildConfig(directory) }),
      command: (directory) => ['unbound', '-d', '-c', `${directory}/unbound.conf`],
      check: () => unbound.getSerial(),
    }),
  );

  const instance = await unbound.queryUdp(
    `${reviewer.instances[0].id}._a2a._tcp.code-review`,
    'SRV',
  );
  expect(instance.answers.map(formatSrvRecord)).toEqual(['10 1 8443 review.example.com']);
  expect(await unbound.querySrv('crowding')).toHaveLength(LARGE_SERVICE_SIZE);
  expect((await unbound.queryUdp('192-0-2-7.ip.hosts', 'A')).answers).toMatchObject([
    { address: '192.0.2.7' },
  ]);
  expect((await unbound.queryUdp('_a2a._tcp.unheard-of', 'SRV')).code).toBe('NXDOMAIN');
});

test('NSD secondaries serve the records visible to their address, and refresh on NOTIFY', async () => {
  const primaryPort = rollcall.dnsPort;
  daemons.push(await startNsd(nsdPorts.internal, { primaryPort, from: '127.0.0.1' }));
  daemons.push(await startNsd(nsdPorts.external, { primaryPort, from: '127.0.0.2' }));
  const [internal, external] = [new DnsClient(nsdPorts.internal), new DnsClient(nsdPorts.external)];
  expect(await internal.querySrv('crowding')).toHaveLength(LARGE_SERVICE_SIZE);
  expect(await external.querySrv('crowding')).toEqual([]);
  expect(await external.querySrv('code-review')).toEqual(['10 1 8443 review.example.com']);

  const { lease } = await registerAgent('visitor', 'https://visitor.example.com/', ['visiting']);
  await waitUntil(async () => expect(await internal.querySrv('visiting')).toHaveLength(1));
  await rollcall.admin.delete(`/leases/${lease.id}`);
  await waitUntil(async () => expect(await internal.querySrv('visiting')).toEqual([]));
  await waitUntil(async () =>
    expect(await internal.getSerial()).toBe(await new DnsClient(primaryPort).getSerial()),
  );
});
