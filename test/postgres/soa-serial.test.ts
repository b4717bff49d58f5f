import { execFileSync } from 'node:child_process';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { isNewerSerial } from '../../src/dns/server/transfers.js';
import { buildCard } from '../support/cards.js';
import { createEmbeddedDatabase, createPostgresDatabase, runSql } from '../support/databases.js';
import { DnsClient } from '../support/dns-client.js';
import { waitUntil } from '../support/wait.js';
import { runCliCommand } from '../support/exports.js';
import { FakeClock } from '../support/fake-clock.js';
import { PostgresServer } from '../support/postgres-server.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

type Variables = Record<string, string | undefined>;

const YEAR_SECONDS = 365 * 86_400;
const { directory: temporaryDirectory } = useTemporaryDirectory();
const clock = new FakeClock();
const cleanups: (() => unknown)[] = [];
let postgres: PostgresServer;
let agentCount = 0;

beforeAll(async () => {
  postgres = await PostgresServer.create(clock.launcher);
});
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).toReversed()) await cleanup();
  clock.setOffset(0);
});
afterAll(async () => {
  await postgres.remove();
  clock.remove();
});

async function createDatabaseEnv(): Promise<Variables> {
  const database = await createPostgresDatabase(postgres.url);
  cleanups.push(() => database.remove());
  return database.env;
}

async function startReplica(env: Variables): Promise<Rollcall> {
  const replica = await Rollcall.start({ ROLLCALL_RATE_LIMIT: '0', ...env });
  cleanups.push(() => replica.stop());
  return replica;
}

function getSerial({ dnsPort }: Rollcall): Promise<number> {
  return new DnsClient(dnsPort).getSerial();
}

function waitForSerialAfter(replica: Rollcall, previous: number): Promise<number> {
  return waitUntil(async () => {
    const serial = await getSerial(replica);
    expect(isNewerSerial(serial, previous)).toBe(true);
    return serial;
  });
}

/** Registers `count` agents concurrently, and returns the serial once it has advanced. */
async function changeZone(replica: Rollcall, count = 1): Promise<number> {
  const previous = await getSerial(replica);
  await Promise.all(
    Array.from({ length: count }, () =>
      replica.admin.register({ card: buildCard(`a-${agentCount++}`) }),
    ),
  );
  return waitForSerialAfter(replica, previous);
}

function dumpDatabase({ DATABASE_URL = '' }: Variables): Buffer {
  return execFileSync('pg_dump', ['-Fc', DATABASE_URL]);
}

async function restoreDump(dump: Buffer): Promise<Variables> {
  const env = await createDatabaseEnv();
  execFileSync('pg_restore', ['-d', env.DATABASE_URL ?? ''], { input: dump });
  return env;
}

/**
 * Changes the zone, kills `replica`, and starts a replica on the database that `restore` returns.
 * Returns the difference between its first serial and the last one before, modulo 2^32 and signed.
 */
async function measureIncrementAcrossRestore(
  replica: Rollcall,
  restore: () => Variables | Promise<Variables>,
  changeCount = 3,
): Promise<number> {
  await changeZone(replica, changeCount);
  const lastSerial = await changeZone(replica);
  await replica.child.kill();
  const restored = await startReplica(await restore());
  return ((await getSerial(restored)) - lastSerial) | 0;
}

describe('the serial advances across a restore with all replicas stopped', () => {
  test('by pg_restore, after a burst of changes', async () => {
    const env = await createDatabaseEnv();
    const replica = await startReplica(env);
    const dump = dumpDatabase(env);
    const increment = await measureIncrementAcrossRestore(replica, () => restoreDump(dump), 300);
    expect(increment).toBeGreaterThan(0);
  });

  test('by import into an empty database, after a temporary forward clock step', async () => {
    const env = await createDatabaseEnv();
    const replica = await startReplica(env);
    const exportPath = join(temporaryDirectory, 'export');
    await runCliCommand(['export', exportPath], env);
    clock.setOffset(YEAR_SECONDS);
    await changeZone(replica);
    clock.setOffset(0);
    const increment = await measureIncrementAcrossRestore(replica, async () => {
      const emptyEnv = await createDatabaseEnv();
      await runCliCommand(['import', exportPath], emptyEnv);
      return emptyEnv;
    });
    expect(increment).toBeGreaterThan(0);
  });

  test('of a backup that was taken after a backward clock step', async () => {
    const env = await createDatabaseEnv();
    const replica = await startReplica(env);
    clock.setOffset(-YEAR_SECONDS);
    await changeZone(replica);
    await changeZone(replica);
    const dump = dumpDatabase(env);
    const increment = await measureIncrementAcrossRestore(replica, () => restoreDump(dump));
    expect(increment).toBeGreaterThan(0);
  });

  test('by copying the embedded directory back', async () => {
    const database = await createEmbeddedDatabase();
    cleanups.push(() => database.remove());
    const dataDirectory = database.env.ROLLCALL_DATA_DIR ?? '';
    const backupDirectory = join(temporaryDirectory, 'embedded');
    const replica = await startReplica(database.env);
    await replica.child.kill('SIGTERM');
    cpSync(dataDirectory, backupDirectory, { recursive: true });
    await replica.boot();
    const increment = await measureIncrementAcrossRestore(replica, () => {
      rmSync(dataDirectory, { recursive: true });
      return { ROLLCALL_DATA_DIR: backupDirectory };
    });
    expect(increment).toBeGreaterThan(0);
  }, 150_000);
});

test('the serial advances across the upgrade from 0.1.0, also after 2038', async () => {
  const env = await createDatabaseEnv();
  const url = env.DATABASE_URL ?? '';
  const dumpPath = 'test/fixtures/stored-data/0.1.0/postgres.dump';
  execFileSync('pg_restore', ['--no-owner', '-d', url, dumpPath]);
  const [{ seq }] = await runSql(url, 'SELECT seq::int FROM log_head');
  clock.setOffset(20 * YEAR_SECONDS);
  const replica = await startReplica({ ...env, ROLLCALL_EGRESS_ALLOW: 'none' });
  expect(isNewerSerial(await getSerial(replica), seq)).toBe(true);
});

test('the serial advances when a replica with new DNS settings starts', async () => {
  const env = await createDatabaseEnv();
  const oldReplica = await startReplica(env);
  const initialSerial = await getSerial(oldReplica);
  const newReplica = await startReplica({ ...env, ROLLCALL_DNS_TTL: '60' });
  const sharedSerial = await waitForSerialAfter(newReplica, initialSerial);
  await waitUntil(async () => expect(await getSerial(oldReplica)).toBe(sharedSerial));
});

test('the serial advances when its creator stops, if that replica had other DNS settings', async () => {
  const env = { ...(await createDatabaseEnv()), ROLLCALL_DNS_TRANSFER_ALLOW: '127.0.0.1' };
  const survivor = await startReplica(env);
  const otherReplica = await startReplica({ ...env, ROLLCALL_DNS_TTL: '60' });
  // Only the replica that has stopped can have served the latest serial.
  const latestSerial = await waitUntil(async () => {
    await changeZone(otherReplica);
    for (const { dnsPort } of [survivor, otherReplica])
      await new DnsClient(dnsPort).queryTcpStream('', 'AXFR');
    const serial = await getSerial(otherReplica);
    expect(isNewerSerial(serial, await getSerial(survivor))).toBe(true);
    return serial;
  }, 40_000);
  await otherReplica.child.kill('SIGTERM');
  await waitForSerialAfter(survivor, latestSerial);
});
