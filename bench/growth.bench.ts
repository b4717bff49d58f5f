// How memory, start-up and lookups hold up in a large fleet. Needs wrk on PATH.
import assert from 'node:assert/strict';
import type { Api } from '../test/support/api.js';
import { runSql } from '../test/support/databases.js';
import { sleep } from '../test/support/wait.js';
import type { Rollcall } from '../test/support/rollcall.js';
import { MockEndpoints } from './support/endpoints.js';
import {
  AGENTS_PER_CAPABILITY,
  assertProviders,
  buildLabelledRegistration,
  buildLookupPaths,
  createLightweightRegistrar,
  measureDuringChanges,
  registerFleet,
  TEAM_COUNT,
} from './support/fleet.js';
import { getMedian, printResult } from './support/report.js';
import {
  getPeakMegabytes,
  getPid,
  LOAD_CORE,
  pinToCore,
  SERVER_CORE,
  withEnvironment,
} from './support/environment.js';
import { measureRestart, printRestart } from './support/restart.js';
import { measureDurationMs, measureMaxStallMs } from './support/timing.js';
import { runWrk, type HttpRequest } from './support/wrk.js';

const AGENT_COUNT = Number(process.env.BENCH_AGENTS ?? 100_000);
const PROBED_COUNT = 10_000;
const PROBE_INTERVAL_SECONDS = 10;
const PAIR_COUNT = 3;
const LOOKUP_PATHS = buildLookupPaths(1000);
const COMMON_PATH = `/agents?capability=everyone&limit=${AGENTS_PER_CAPABILITY}`;
/** More than the response cache holds, and than one run requests. */
const UNIQUE_PATH_COUNT = 100_000;
const RELOAD_TIMEOUT_MS = 600_000;

type MeasureRate = () => Promise<number>;

const buildRegistration = (index: number): Record<string, unknown> =>
  buildLabelledRegistration(index, AGENT_COUNT);

export function run(): Promise<void> {
  const env = { ROLLCALL_MAX_AGENTS: String(2 * AGENT_COUNT) };
  return withEnvironment(async ({ rollcall, postgres }) => {
    const empty = await measureRestart(rollcall);
    await registerAgents(rollcall.admin);
    printRestart(empty, await measureRestart(rollcall), AGENT_COUNT);
    await measureQueries(rollcall);
    await measureProbing(rollcall);
    await measureReload(rollcall, postgres.url);
    printResult('Peak memory since the restart', getPeakMegabytes(getPid(rollcall)), 'MB');
  }, env);
}

async function registerAgents(admin: Api): Promise<void> {
  const { perSecond } = await registerFleet(admin, AGENT_COUNT, buildRegistration);
  printResult(`Durable registration of ${AGENT_COUNT}`, perSecond, 'per second');
  const searchMs = await measureDurationMs(() => admin.listAgentIds('q=routine&limit=1'));
  printResult('  a search just after it', searchMs, 'ms');
}

async function measureQueries(rollcall: Rollcall): Promise<void> {
  const { admin } = rollcall;
  assertProviders(await admin.listAgentIds(LOOKUP_PATHS[0]?.split('?')[1]), 0, AGENT_COUNT);
  const teams = await Promise.all(
    Array.from({ length: TEAM_COUNT }, (_, n) =>
      rollcall.createClient(`team-${n}`, ['agents:read', `team:${n}`]),
    ),
  );
  const oneTeam = teams.slice(0, 1);
  const load = (callers: Api[], paths: string[]): MeasureRate =>
    createLoad(rollcall, callers, paths);
  const underChanges = createChangeLoad(admin);
  const filterPaths = Array.from({ length: UNIQUE_PATH_COUNT }, (_, n) => buildFilterPath(n));
  assert.notEqual((await admin.listAgentIds(filterPaths[0]?.split('?')[1])).length, 0);
  const uniquePaths = Array.from({ length: UNIQUE_PATH_COUNT }, (_, n) => {
    const limit = 20 + Math.floor(n / LOOKUP_PATHS.length);
    return `${LOOKUP_PATHS[n % LOOKUP_PATHS.length]}&limit=${limit}`;
  });

  const cached = load(oneTeam, LOOKUP_PATHS);
  printResult('Cached lookups', await cached(), 'per second');
  await compareRates('Lookups with a new URL', load(oneTeam, uniquePaths), cached);
  await compareRates('New label and version filters', load(oneTeam, filterPaths), cached);
  await compareRates('Lookups by 500 teams', load(teams, LOOKUP_PATHS), cached);
  await compareRates(
    'A capability that all have, by 500 teams, under changes',
    underChanges(load(teams, [COMMON_PATH])),
    underChanges(load(oneTeam, [COMMON_PATH])),
  );
}

/** The server gets both cores, one of which it shares with the load and the probed endpoints. */
async function measureProbing(rollcall: Rollcall): Promise<void> {
  const { admin } = rollcall;
  pinToCore(getPid(rollcall), `${SERVER_CORE},${LOAD_CORE}`);
  const lookups = createLoad(rollcall, [admin], LOOKUP_PATHS);
  const measureMedian = async (measure: MeasureRate): Promise<number> =>
    getMedian([await measure(), await measure(), await measure()]);
  const baseline = await measureMedian(lookups);

  const endpoints = await MockEndpoints.start();
  // Spread over one probe interval: otherwise probes would run in bursts that the median omits.
  const batchSize = PROBED_COUNT / PROBE_INTERVAL_SECONDS;
  for (let start = 0; start < PROBED_COUNT; start += batchSize) {
    const buildProbed = (n: number): object => ({
      ...buildRegistration(AGENT_COUNT - 1 - start - n),
      endpoint: endpoints.getUrl(start + n),
      probe: 'a2a',
    });
    await Promise.all([registerFleet(admin, batchSize, buildProbed), sleep(1000)]);
  }
  await sleep(PROBE_INTERVAL_SECONDS * 1000);
  await measureMaxStallMs(rollcall.anonymous);
  const [startMs, initialProbeCount] = [performance.now(), endpoints.probeCount];
  const rate = await measureMedian(createChangeLoad(admin)(lookups));
  const seconds = (performance.now() - startMs) / 1000;
  printRate(`Lookups under changes, probing ${PROBED_COUNT}`, rate, rate / baseline);
  printResult('  probes', (endpoints.probeCount - initialProbeCount) / seconds, 'per second');
  printResult('  longest stall', await measureMaxStallMs(rollcall.anonymous), 'ms');
}

/** A replica reloads when its last change has another commit id, as after a restore. */
async function measureReload({ anonymous, child }: Rollcall, databaseUrl: string): Promise<void> {
  const reloadMs = await measureDurationMs(async () => {
    await runSql(
      databaseUrl,
      "UPDATE changes SET stamp = 'other' WHERE seq > (SELECT seq - 1000 FROM log_head)",
    );
    const deadline = performance.now() + RELOAD_TIMEOUT_MS;
    while (!(child.stdout + child.stderr).includes('Reloaded the snapshot')) {
      assert(performance.now() < deadline, 'The replica did not reload');
      await sleep(100);
    }
  });
  printResult('A reload after a restore', reloadMs / 1000, 's');
  printResult('  longest stall', await measureMaxStallMs(anonymous), 'ms');
}

/** Each has another version range, and matches about a fiftieth of the fleet. */
function buildFilterPath(n: number): string {
  const range = `^${1 + (n % 3)}.${n % 17}.${n}`;
  return `/agents?label=region=region-${n % 7}&version=${range}&limit=${AGENTS_PER_CAPABILITY}`;
}

/** Each run continues with other requests, so that unique paths are not repeated. */
function createLoad({ url }: Rollcall, callers: Api[], paths: string[]): MeasureRate {
  const requests = Array.from(
    { length: Math.max(callers.length, paths.length) },
    (_, index): HttpRequest => ({
      path: paths[index % paths.length] as string,
      token: callers[index % callers.length]?.token,
    }),
  );
  return async () => {
    requests.push(...requests.splice(0, Math.floor(requests.length / PAIR_COUNT)));
    const isUnique = paths.length === UNIQUE_PATH_COUNT;
    return (await runWrk(url, requests, { runCount: 1, warmUpSeconds: isUnique ? 0 : 1 }))
      .perSecond;
  };
}

/** Returns a decorator that runs a measurement under 100 changes a second. */
function createChangeLoad(admin: Api): (measure: MeasureRate) => MeasureRate {
  const register = createLightweightRegistrar(admin);
  let changeCount = 0;
  // Alternates a change to an existing agent with a new agent, which changes every broad total.
  const change = (): Promise<void> => {
    const existing = buildRegistration((++changeCount * 7919) % (0.9 * AGENT_COUNT));
    const isNew = changeCount % 2 === 0;
    return register({
      ...existing,
      weight: 2,
      id: isNew ? `new-${Date.now()}-${changeCount}` : undefined,
    });
  };
  return (measure) => () => measureDuringChanges(change, measure);
}

/** Alternates the two loads, since the machine's speed drifts, and prints the median ratio. */
async function compareRates(
  label: string,
  measure: MeasureRate,
  measureBaseline: MeasureRate,
): Promise<void> {
  const pairs: [rate: number, baseline: number][] = [];
  while (pairs.length < PAIR_COUNT) pairs.push([await measure(), await measureBaseline()]);
  const ratio = getMedian(pairs.map(([rate, baseline]) => rate / baseline));
  printRate(label, getMedian(pairs.map(([rate]) => rate)), ratio);
}

function printRate(label: string, rate: number, ratio: number): void {
  printResult(label, rate, `per second, ${(100 * ratio).toFixed(1)}% of its baseline`);
}
