import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ApiResponse } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { DnsClient } from '../support/dns-client.js';
import {
  createBloatedDirectory,
  getClusterPath,
  getDiskUsageMebibytes,
  MEBIBYTE,
} from '../support/embedded-cluster.js';
import { waitUntil } from '../support/wait.js';
import { runCliCommand } from '../support/exports.js';
import { spawnCli } from '../support/processes.js';
import { ADMIN_SECRET, Rollcall } from '../support/rollcall.js';
import { SAMPLE } from '../support/sample-registry.js';

const DISK_FULL = { status: 503, body: { detail: expect.stringContaining('disk is full') } };

const mountPoint = mkdtempSync(join(tmpdir(), 'rollcall-disk-'));
const filler = join(mountPoint, 'filler');
const dataDirectory = join(mountPoint, 'data');
const env = { ROLLCALL_DATA_DIR: dataDirectory };
let isMounted = false;
let rollcall: Rollcall;

beforeAll(() => {
  const { status, stderr, error } = spawnSync(
    'mount',
    ['-t', 'tmpfs', '-o', 'size=192m', 'tmpfs', mountPoint],
    { encoding: 'utf8' },
  );
  isMounted = status === 0;
  if (!isMounted) {
    throw new Error(
      `Cannot mount a tmpfs at ${mountPoint}. These tests need Linux and root with CAP_SYS_ADMIN: ${error?.message ?? stderr}`,
    );
  }
});
afterAll(() => {
  if (isMounted) execFileSync('umount', [mountPoint]);
  rmSync(mountPoint, { recursive: true });
});

function setFreeBytes(freeBytes: number): void {
  rmSync(filler, { force: true });
  const { bavail, bsize } = statfsSync(mountPoint);
  writeFileSync(filler, Buffer.alloc(bavail * bsize - freeBytes));
}

async function clearDisk(): Promise<void> {
  await rollcall?.stop();
  for (const name of readdirSync(mountPoint)) rmSync(join(mountPoint, name), { recursive: true });
}

describe('a running server', () => {
  const acknowledgedIds: string[] = [];
  let leaseId: string;

  beforeAll(async () => {
    if (!isMounted) return;
    rollcall = await Rollcall.start(env);
    const { lease } = await rollcall.admin.register({
      card: buildCard('reviewer', { skills: ['review'] }),
    });
    leaseId = lease.id;
  });
  afterAll(clearDisk);

  async function registerLargeCard(id: string): Promise<ApiResponse> {
    const padded = buildCard(id, { 'x-padding': randomBytes(200_000).toString('hex') });
    const response = await rollcall.admin.post('/agents', { card: padded, probe: 'none' });
    if (response.status < 300) acknowledgedIds.push(id);
    return response;
  }

  async function expectReadsToSucceed(): Promise<void> {
    const admin = await rollcall.anonymous.login('admin', ADMIN_SECRET);
    expect(await admin.listAgentIds('capability=review')).toEqual(['reviewer']);
    expect(await new DnsClient(rollcall.dnsPort).querySrv('review')).toHaveLength(1);
  }

  test('an export that does not fit leaves the previous file intact', async () => {
    await registerLargeCard('before');
    const backup = join(mountPoint, 'backup.gz');
    writeFileSync(backup, 'the last one');
    setFreeBytes(MEBIBYTE / 8);

    expect(await spawnCli(['export', backup, '--force'], env).result()).toMatchObject({
      code: 1,
      stderr: `rollcall: Cannot write ${backup}: its disk is full.\n`,
    });
    expect(readFileSync(backup, 'utf8')).toBe('the last one');
    expect(readdirSync(mountPoint).toSorted()).toEqual(['backup.gz', 'data', 'filler']);
  });

  test('a write that extends a table fails, and the response and the log name the cause', async () => {
    setFreeBytes(0);
    expect(await registerLargeCard('refused')).toMatchObject(DISK_FULL);
    await waitUntil(() => expect(rollcall.child.stdout).toContain('No space left on device'));
  });

  test('token issuance, HTTP and DNS reads, and renewals succeed with no free space', async () => {
    setFreeBytes(0);
    await expectReadsToSucceed();
    expect((await rollcall.admin.put(`/leases/${leaseId}`)).status).toBe(200);
  });

  test('it starts after a crash with no free space', async () => {
    await rollcall.child.kill();
    setFreeBytes(0);
    await rollcall.boot();
    await expectReadsToSucceed();
    expect((await rollcall.admin.put(`/leases/${leaseId}`)).status).toBe(200);
  });

  test('it recovers by itself when a WAL segment cannot be allocated', async () => {
    // Without the spare segment, 15 MiB holds the rows that fill the current one, but not the next.
    const walDirectory = getClusterPath(dataDirectory, 'pg_wal');
    const segments = readdirSync(walDirectory).filter((name) => name.startsWith('0'));
    for (const name of segments.toSorted().slice(1)) rmSync(join(walDirectory, name));
    setFreeBytes(15 * MEBIBYTE + MEBIBYTE / 2);
    for (let index = 0; (await registerLargeCard(`agent-${index}`)).status === 201; index++);

    await waitUntil(async () =>
      expect(await rollcall.admin.put(`/leases/${leaseId}`)).toMatchObject(DISK_FULL),
    );
    await expectReadsToSucceed();
    await waitUntil(async () =>
      expect((await rollcall.admin.put(`/leases/${leaseId}`)).status).toBe(200),
    );
  });

  test('writes resume once space is freed, and no acknowledged write is lost', async () => {
    rmSync(filler);
    await waitUntil(async () => expect((await registerLargeCard('after')).status).toBe(201));
    await rollcall.child.kill();
    await rollcall.boot();
    expect(await rollcall.admin.listAgentIds('limit=500')).toEqual(
      expect.arrayContaining(acknowledgedIds),
    );
  });

  test('an export whose snapshot does not fit names the cause, and succeeds once space is freed', async () => {
    setFreeBytes(0);
    await expect(runCliCommand(['export', '-'], env)).rejects.toThrow(
      /Cannot export .* its disk is full/,
    );
    rmSync(filler);
    await waitUntil(() => runCliCommand(['export', join(mountPoint, 'retry.gz')], env));
    expect(readdirSync(mountPoint)).toContain('retry.gz');
  });
});

describe('a stopped server', () => {
  afterEach(clearDisk);

  test.each([
    ['a clean shutdown', false],
    ['a crash', true],
  ])('a bloated 0.1.0 directory shrinks with no free space, after %s', async (_, shouldCrash) => {
    await createBloatedDirectory(dataDirectory, 60, { shouldCrash });
    setFreeBytes(0);
    rollcall = await Rollcall.start({ ...env, ROLLCALL_EGRESS_ALLOW: 'none' });
    expect(await rollcall.admin.listAgentIds()).toContain(SAMPLE);
    expect(getDiskUsageMebibytes(dataDirectory)).toBeLessThan(65);
  });

  test('a first boot names the cause, and succeeds once space is freed', async () => {
    setFreeBytes(5 * MEBIBYTE);
    expect(await spawnCli(['serve'], env).result()).toMatchObject({
      code: 1,
      stderr: `rollcall: Cannot open the database in ${dataDirectory}: its disk is full. Free some space, and try again.\n`,
    });
    rmSync(filler);
    rollcall = await Rollcall.start(env);
    expect(await rollcall.admin.listAgentIds()).toEqual([]);
  });
});
