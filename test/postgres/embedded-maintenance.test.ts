import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { assertSuccess } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { createEmbeddedDatabase, type TestDatabase } from '../support/databases.js';
import {
  createBloatedDirectory,
  extractReleasedDirectory,
  getClusterPath,
  getDiskUsageMebibytes,
  runOffline,
} from '../support/embedded-cluster.js';
import { waitUntil } from '../support/wait.js';
import { Child } from '../support/processes.js';
import { Rollcall } from '../support/rollcall.js';
import { SAMPLE } from '../support/sample-registry.js';

let database: TestDatabase;
let dataDirectory: string;
let rollcall: Rollcall | undefined;

beforeEach(async () => {
  database = await createEmbeddedDatabase();
  dataDirectory = database.env.ROLLCALL_DATA_DIR as string;
});
afterEach(async () => {
  await rollcall?.stop();
  await database.remove();
});

async function startServer(env: Record<string, string> = {}): Promise<Rollcall> {
  rollcall = await Rollcall.start({ ...database.env, ROLLCALL_EGRESS_ALLOW: 'none', ...env });
  return rollcall;
}

function getClusterUsage(subdirectory: string): number {
  return getDiskUsageMebibytes(getClusterPath(dataDirectory, subdirectory));
}

test('a running server recycles its WAL and reclaims deleted cards', async () => {
  const { admin } = await startServer({
    ROLLCALL_LOG_RETENTION: '1',
    ROLLCALL_AUDIT_RETENTION: '1',
  });
  // 80 MB in total, in TOAST.
  for (let index = 0; index < 100; index++) {
    const padding = randomBytes(400_000).toString('hex');
    await admin.register({ card: buildCard('churn', { 'x-padding': padding }) });
    assertSuccess(await admin.delete('/agents/churn?force=true'));
  }
  await waitUntil(() => {
    expect(getClusterUsage('pg_wal')).toBeLessThan(65);
    expect(getClusterUsage('base')).toBeLessThan(20);
  });
}, 180_000);

test.each([
  ['a clean shutdown', false],
  ['a crash', true],
])('a bloated 0.1.0 directory shrinks at startup after %s', async (_, shouldCrash) => {
  const { liveRowCount } = await createBloatedDirectory(dataDirectory, 60, { shouldCrash });
  expect(getDiskUsageMebibytes(dataDirectory)).toBeGreaterThan(140);

  const { admin, child } = await startServer();
  expect(getClusterUsage('base')).toBeLessThan(12);
  expect(getClusterUsage('pg_wal')).toBeLessThan(49);
  expect(await admin.listAgentIds()).toContain(SAMPLE);
  await child.kill();
  expect(await runOffline(dataDirectory, ['SELECT count(*)::int FROM bloat'])).toEqual([
    { count: liveRowCount },
  ]);
});

test('rows stay visible and pg_xact is truncated across a transaction id wraparound', async () => {
  extractReleasedDirectory(dataDirectory);
  // Three rounds pass 2^32. A row that is not frozen becomes invisible at an age of 2^31.
  for (let round = 0; round < 3; round++) {
    await runOffline(dataDirectory, [], { skippedXidCount: 1_500_000_000 });
    const { admin, child } = await startServer();
    expect(await admin.listAgentIds()).toContain(SAMPLE);
    await child.kill('SIGTERM');
  }
  expect(readdirSync(getClusterPath(dataDirectory, 'pg_xact'))).toHaveLength(1);
  expect(readdirSync(getClusterPath(dataDirectory, 'pg_subtrans'))).toHaveLength(1);
  const query = `
    SELECT pg_current_xact_id() > '${2 ** 32}' AS "hasWrapped", max(age(datfrozenxid)) < 200000 AS "isFrozen"
    FROM pg_database`;
  expect(await runOffline(dataDirectory, [query])).toEqual([{ hasWrapped: true, isFrozen: true }]);
}, 120_000);

test('the cluster template contains no table, and so no secret or signing key', async () => {
  const script = `
    import { createClusterFromTemplate } from './build/platform/database/embedded/cluster-template.js';
    await createClusterFromTemplate(${JSON.stringify(getClusterPath(dataDirectory))});`;
  const unpacking = new Child(process.execPath, ['--input-type=module', '--eval', script]);
  expect(await unpacking.result()).toMatchObject({ code: 0 });
  const query = `
    SELECT (SELECT count(*)::int FROM pg_stat_user_tables) AS "tableCount",
      (SELECT count(rolpassword)::int FROM pg_authid) AS "passwordCount"`;
  expect(await runOffline(dataDirectory, [query])).toEqual([{ tableCount: 0, passwordCount: 0 }]);
});
