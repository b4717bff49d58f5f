// The embedded database's disk use. BENCH_SECONDS sets the duration of the workload. With
// BENCH_OLD_BUILD, the path of a built 0.1.0, that release bloats the directory in the second part.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { assertSuccess } from '../test/support/api.js';
import { buildCard } from '../test/support/cards.js';
import { createEmbeddedDatabase } from '../test/support/databases.js';
import {
  createBloatedDirectory,
  getClusterPath,
  getDiskUsageMebibytes,
} from '../test/support/embedded-cluster.js';
import { sleep } from '../test/support/wait.js';
import { ADMIN_SECRET, Rollcall } from '../test/support/rollcall.js';
import { MockEndpoints } from './support/endpoints.js';
import { registerFleet, buildFleetRegistration } from './support/fleet.js';
import { getMedian, getPercentile, printResult } from './support/report.js';
import { getPid, getResidentMegabytes } from './support/environment.js';
import { measureDurationMs } from './support/timing.js';

const AGENT_COUNT = Number(process.env.BENCH_AGENTS ?? 500);
const DURATION_SECONDS = Number(process.env.BENCH_SECONDS ?? 120);
const OLD_BUILD = process.env.BENCH_OLD_BUILD;
const SAMPLE_COUNT = 12;
const TTL_SECONDS = 30;
const RENEWAL_INTERVAL_MS = 10_000;
const CHURN_INTERVAL_MS = 100;
const CHURN_CARD_BYTES = 100_000;
const CHURN_LIFETIME_MS = 2000;
const LOOKUP_INTERVAL_MS = 50;
const BLOAT_MEBIBYTES = 300;
const BOOT_COUNT = 3;

const SETTINGS = {
  ROLLCALL_RATE_LIMIT: '0',
  ROLLCALL_LOG_RETENTION: '5',
  ROLLCALL_AUDIT_RETENTION: '5',
};

export async function run(): Promise<void> {
  const endpoints = await MockEndpoints.start();

  console.log('Under renewals, probes and card churn');
  await withDataDirectory(async (rollcall, dataDirectory) => {
    await rollcall.start({ ...SETTINGS, ROLLCALL_DATA_DIR: dataDirectory });
    await runWorkload(rollcall, dataDirectory, endpoints);
  });

  console.log(`\nA directory bloated by ${OLD_BUILD ?? 'PGlite with no maintenance'}`);
  await withDataDirectory(async (rollcall, dataDirectory) => {
    const env = { ...SETTINGS, ROLLCALL_DATA_DIR: dataDirectory };
    if (OLD_BUILD) {
      await withWorkingDirectory(OLD_BUILD, () => rollcall.start(env));
      await runWorkload(rollcall, dataDirectory, endpoints);
      await rollcall.child.kill();
    } else {
      await createBloatedDirectory(dataDirectory, BLOAT_MEBIBYTES, { shouldCrash: true });
    }
    printResult('Size after SIGKILL', getDiskUsageMebibytes(dataDirectory), 'MiB');
    printResult(
      'Boot, with WAL replay and compaction',
      await measureDurationMs(() => rollcall.start(env)),
      'ms',
    );
    printResult('Size when ready', getDiskUsageMebibytes(dataDirectory), 'MiB');
  });

  console.log('');
  await measureBoots();
}

async function withDataDirectory(
  work: (rollcall: Rollcall, dataDirectory: string) => Promise<void>,
): Promise<void> {
  const database = await createEmbeddedDatabase();
  const rollcall = new Rollcall();
  try {
    await work(rollcall, database.env.ROLLCALL_DATA_DIR as string);
  } finally {
    await rollcall.child?.kill();
    await database.remove();
  }
}

/** `Rollcall` runs the `bin/rollcall.js` of the working directory. */
async function withWorkingDirectory(path: string, work: () => Promise<unknown>): Promise<void> {
  const previous = process.cwd();
  process.chdir(path);
  await work().finally(() => process.chdir(previous));
}

async function runWorkload(
  rollcall: Rollcall,
  dataDirectory: string,
  endpoints: MockEndpoints,
): Promise<void> {
  const { leases } = await registerFleet(rollcall.admin, AGENT_COUNT, (index) => ({
    ...buildFleetRegistration(index, AGENT_COUNT),
    endpoint: endpoints.getUrl(index),
    probe: 'a2a',
    // Extended by the time that registering the fleet may take.
    ttl: TTL_SECONDS + Math.floor(AGENT_COUNT / 100),
  }));
  const getListeningSince = async (): Promise<unknown> =>
    (assertSuccess(await rollcall.admin.get('/status')) as { listeningSince: string })
      .listeningSince;
  const listeningSince = await getListeningSince();

  // A renewal of an expired lease gets 404, which fails the benchmark.
  const [renewalMs, lookupMs] = await Promise.all([
    runAtInterval(RENEWAL_INTERVAL_MS / AGENT_COUNT, async (count) => {
      assertSuccess(await rollcall.admin.put(`/leases/${leases[count % AGENT_COUNT]}`));
    }),
    runAtInterval(LOOKUP_INTERVAL_MS, () => rollcall.admin.listAgentIds('limit=10')),
    runAtInterval(CHURN_INTERVAL_MS, (count) => registerAndDeleteAgent(rollcall, count)),
    printSamples(rollcall, dataDirectory),
  ]);
  printResult('Renewal latency, median', getMedian(renewalMs), 'ms');
  printResult('Renewal latency, p99', getPercentile(renewalMs, 0.99), 'ms');
  printResult('Renewal latency, maximum', getPercentile(renewalMs, 1), 'ms');
  printResult('Lookup latency, maximum', getPercentile(lookupMs, 1), 'ms');
  const hadOutage = (await getListeningSince()) !== listeningSince;
  console.log(`The server recorded ${hadOutage ? 'an' : 'no'} outage.`);
}

async function registerAndDeleteAgent({ admin }: Rollcall, count: number): Promise<void> {
  const padding = randomBytes(CHURN_CARD_BYTES / 2).toString('hex');
  await admin.register({ card: buildCard(`churn-${count}`, { 'x-padding': padding }) });
  await sleep(CHURN_LIFETIME_MS);
  assertSuccess(await admin.delete(`/agents/churn-${count}?force=true`));
}

/** Starts `request` on a fixed schedule, without waiting for responses. Returns each latency in ms. */
async function runAtInterval(
  intervalMs: number,
  request: (count: number) => Promise<unknown>,
): Promise<number[]> {
  const latencies: Promise<number>[] = [];
  const failures: unknown[] = [];
  const startedAt = performance.now();
  for (let count = 0; count * intervalMs < DURATION_SECONDS * 1000; count++) {
    const delayMs = startedAt + count * intervalMs - performance.now();
    if (delayMs > 0) await sleep(delayMs);
    latencies.push(
      measureDurationMs(() => request(count).catch((error: unknown) => failures.push(error))),
    );
  }
  const results = await Promise.all(latencies);
  assert.ifError(failures[0]);
  return results;
}

async function printSamples(rollcall: Rollcall, dataDirectory: string): Promise<void> {
  const printRow = (cells: string[]): void =>
    console.log(cells.map((cell) => cell.padStart(14)).join(''));
  printRow(['Second', 'Total MiB', 'WAL MiB', 'Tables MiB', 'Resident MiB']);
  const intervalSeconds = DURATION_SECONDS / SAMPLE_COUNT;
  for (let sample = 1; sample <= SAMPLE_COUNT; sample++) {
    await sleep(intervalSeconds * 1000);
    rollcall.admin = await rollcall.anonymous.login('admin', ADMIN_SECRET);
    const values = [
      sample * intervalSeconds,
      getDiskUsageMebibytes(dataDirectory),
      getDiskUsageMebibytes(getClusterPath(dataDirectory, 'pg_wal')),
      getDiskUsageMebibytes(getClusterPath(dataDirectory, 'base')),
      getResidentMegabytes(getPid(rollcall)),
    ];
    printRow(values.map((value) => value.toFixed(0)));
  }
}

async function measureBoots(): Promise<void> {
  const firstBootMs: number[] = [];
  const laterBootMs: number[] = [];
  for (let count = 0; count < BOOT_COUNT; count++) {
    await withDataDirectory(async (rollcall, dataDirectory) => {
      firstBootMs.push(
        await measureDurationMs(() => rollcall.start({ ROLLCALL_DATA_DIR: dataDirectory })),
      );
      await rollcall.child.kill('SIGTERM');
      laterBootMs.push(await measureDurationMs(() => rollcall.boot()));
    });
  }
  printResult('First boot, median', getMedian(firstBootMs), 'ms');
  printResult('Later boot, median', getMedian(laterBootMs), 'ms');
  printResult('Ratio', getMedian(firstBootMs) / getMedian(laterBootMs), 'x');
}
