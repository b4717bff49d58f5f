import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import type { Daemon } from '../../support/daemon.js';
import { DnsClient, ZONE } from '../../support/dns-client.js';
import { startKnot } from '../../support/knot.js';
import { startNsd } from '../../support/nsd.js';
import { findFreePort } from '../../support/ports.js';
import { Rollcall } from '../../support/rollcall.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';
import { waitUntil } from '../../support/wait.js';

const execFileAsync = promisify(execFile);
const SECRET = randomBytes(32).toString('base64');
const KEY = `hmac-sha256:rollcall:${SECRET}`;
const OTHER_KEYS = ['sha1', 'sha224', 'sha384', 'sha512'].map(
  (hash) => `hmac-${hash}:${hash}.${ZONE}:${SECRET}`,
);
/** Enough for a transfer of several messages. */
const AGENT_COUNT = 100;

const { directory: temporaryDirectory } = useTemporaryDirectory();
const ports = { nsd: 0, knot: 0, signer: 0 };
const daemons: Partial<Record<keyof typeof ports, Daemon>> = {};
let rollcall: Rollcall;

function registerAgent(id: string, url: string, skills: string[]) {
  return rollcall.admin.register({ id, card: buildCard(id, { url, skills }), probe: 'none' });
}

/** Returns the block of docs/dns-secondaries.md that starts with `# ${title}`, adapted to this test. */
function readDocumentedConfig(title: string): string {
  const block = readFileSync('docs/dns-secondaries.md', 'utf8')
    .split(`\n# ${title}\n`)[1]
    ?.split('```')[0];
  if (!block) throw new Error(`docs/dns-secondaries.md has no block "# ${title}"`);
  return block
    .replaceAll('192.0.2.1@7453', `127.0.0.1@${rollcall.dnsPort}`)
    .replaceAll('192.0.2.1', '127.0.0.1')
    .replaceAll('agents.example.com', ZONE)
    .replaceAll('<secret>', SECRET);
}

async function runDig(port: number, ...args: string[]): Promise<string> {
  const { stdout, stderr } = await execFileAsync(
    'dig',
    ['-r', '@127.0.0.1', '-p', String(port), ...args],
    { maxBuffer: 16 * 1024 * 1024 },
  );
  return stdout + stderr;
}

async function listZoneRecords(port: number): Promise<string[]> {
  const output = await runDig(port, '-y', KEY, ZONE, 'AXFR');
  expect(output).not.toMatch(/Couldn't verify|failed/);
  return output
    .split('\n')
    .filter((line) => /\sIN\s/.test(line))
    .sort();
}

function getLog(name: keyof typeof ports): string {
  return `${daemons[name]?.child.stdout}${daemons[name]?.child.stderr}`;
}

beforeAll(async () => {
  for (const name of ['nsd', 'knot', 'signer'] as const) ports[name] = await findFreePort();
  rollcall = await Rollcall.start({
    ROLLCALL_DNS_TRANSFER_ALLOW: '127.0.0.1',
    ROLLCALL_DNS_NOTIFY: Object.values(ports)
      .map((port) => `127.0.0.1:${port}`)
      .join(),
    ROLLCALL_DNS_TSIG_KEYS: [KEY, ...OTHER_KEYS].join(),
  });
  await Promise.all(
    Array.from({ length: AGENT_COUNT }, (_, n) =>
      registerAgent(`agent-${n}`, `http://192.0.2.${n}/`, ['sorting']),
    ),
  );

  const knotConfig = readDocumentedConfig('knot.conf');
  // The test reads each secondary's copy with a transfer.
  const readableKnotConfig = knotConfig.replace('action: notify', 'action: [notify, transfer]');
  const nsdConfig = `${readDocumentedConfig('nsd.conf')}  provide-xfr: 127.0.0.1 rollcall\n`;
  daemons.nsd = await startNsd(ports.nsd, { zoneConfig: nsdConfig });
  daemons.knot = await startKnot(ports.knot, readableKnotConfig);
  const signingOptions = readDocumentedConfig('knot.conf, in the entry of the zone');
  daemons.signer = await startKnot(ports.signer, knotConfig + signingOptions);
});
afterAll(async () => {
  await Promise.all(Object.values(daemons).map((daemon) => daemon.stop()));
  await rollcall.stop();
});

describe('dig', () => {
  test.each([KEY, ...OTHER_KEYS].map((key) => [key.split(':')[0], key]))(
    'verifies every message of a transfer signed with %s',
    async (_, key) => {
      const output = await runDig(rollcall.dnsPort, '-y', key, ZONE, 'AXFR');
      const messageCount = Number(/messages (\d+)/.exec(output)?.[1]);
      expect(messageCount).toBeGreaterThan(1);
      expect(output.match(/\sTSIG\s.*NOERROR/g)).toHaveLength(messageCount);
      expect(output).not.toMatch(/Couldn't verify|WARNING|failed/);
    },
  );

  test.each(['+notcp', '+tcp'])('verifies the response to an SOA query with %s', async (option) => {
    const output = await runDig(rollcall.dnsPort, '-y', KEY, option, ZONE, 'SOA');
    expect(output).toMatch(/status: NOERROR.*\sSOA\s.*\sTSIG\s.*NOERROR/s);
    expect(output).not.toMatch(/Couldn't verify|could not be validated/);
  });

  test.each([
    ['BADKEY', `hmac-sha256:unknown:${SECRET}`],
    ['BADSIG', `hmac-sha256:rollcall:${randomBytes(32).toString('base64')}`],
    ['BADTRUNC', `hmac-sha256-128:rollcall:${SECRET}`],
  ])('reports %s', async (error, key) => {
    const output = await runDig(rollcall.dnsPort, '-y', key, ZONE, 'SOA');
    expect(output).toMatch(new RegExp(`status: NOTAUTH.*\\sTSIG\\s.*${error}`, 's'));
  });

  test('gets no transfer without a key', async () => {
    expect(await runDig(rollcall.dnsPort, ZONE, 'AXFR')).toContain('Transfer failed');
  });
});

test('dnspython reports BADTIME if its clock is an hour ahead', async () => {
  const args = ['test/interop/dns/clients.py', 'skew', String(rollcall.dnsPort), SECRET];
  const { stdout } = await execFileAsync(process.env.DNS_PYTHON ?? 'python3', args);
  expect(JSON.parse(stdout)).toBe('PeerBadTime');
});

test('NSD and Knot follow signed NOTIFYs with incremental transfers, to exactly the same zone', async () => {
  const changes = [
    () => registerAgent('visitor', 'http://[2001:db8::7]/', ['sorting', 'visiting']),
    () => registerAgent('agent-1', 'http://192.0.2.1/', ['counting']),
    async () => assertSuccess(await rollcall.admin.delete('/agents/agent-2?force=true')),
  ];
  for (const applyChange of changes) {
    await applyChange();
    const expectedRecords = await listZoneRecords(rollcall.dnsPort);
    const serial = await new DnsClient(rollcall.dnsPort).getSerial();
    for (const port of [ports.nsd, ports.knot]) {
      await waitUntil(async () => expect(await new DnsClient(port).getSerial()).toBe(serial));
      expect(await listZoneRecords(port)).toEqual(expectedRecords);
    }
  }

  expect(getLog('knot').match(/ IXFR, incoming, .*finished/g)).toHaveLength(changes.length);
  expect(getLog('knot').match(/ AXFR, incoming, .*finished/g)).toHaveLength(1);
  const nsdTransferBytes = Array.from(
    getLog('nsd').matchAll(/received update to serial .* of (\d+) bytes/g),
    ([, bytes]) => Number(bytes),
  );
  expect(nsdTransferBytes.map((bytes) => bytes < 5000)).toEqual([false, true, true, true]);
  expect(rollcall.child.stdout + rollcall.child.stderr).not.toMatch(/response code|signature/);
});

describe('through a signing Knot secondary, delv validates', () => {
  async function runDelv(name: string, type: string): Promise<string> {
    const keys = await runDig(ports.signer, '+short', ZONE, 'DNSKEY');
    const [, algorithm, publicKey] = /^257 3 (\d+) (.+)$/m.exec(keys) ?? [];
    const anchorPath = join(temporaryDirectory, 'anchor.conf');
    const anchor = `trust-anchors { ${ZONE}. static-key 257 3 ${algorithm} "${publicKey}"; };`;
    writeFileSync(anchorPath, anchor);
    const server = ['@127.0.0.1', '-p', String(ports.signer)];
    const args = [...server, '-a', anchorPath, `+root=${ZONE}`, `${name}.${ZONE}`, type];
    const { stdout, stderr } = await execFileAsync('delv', args);
    return stdout + stderr;
  }

  test('a large SRV set and an SVCB record', async () => {
    expect(await runDelv('_a2a._tcp.sorting', 'SRV')).toMatch(/^; fully validated\n/);
    expect(await runDelv('agent-0', 'SVCB')).toMatch(/^; fully validated\n/);
  });

  test('a new capability, and its absence after the agent leaves', async () => {
    const { lease } = await registerAgent('signed', 'https://signed.example.com/', ['signing']);
    await waitUntil(async () =>
      expect(await runDelv('_a2a._tcp.signing', 'SRV')).toMatch(
        /^; fully validated\n.*signed\.example\.com/,
      ),
    );
    await rollcall.admin.delete(`/leases/${lease.id}`);
    await waitUntil(async () =>
      expect(await runDelv('_a2a._tcp.signing', 'SRV')).toMatch(
        /negative response, fully validated.*NXDOMAIN/s,
      ),
    );
    expect(getLog('signer').match(/ AXFR, incoming, .*finished/g)).toHaveLength(1);
  });
});
