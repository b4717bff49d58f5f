import assert from 'node:assert/strict';
import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createCertificateAuthority, LOOPBACK_NAMES } from '../../test/support/certificates.js';
import { sleep, waitUntil } from '../../test/support/wait.js';
import { Consul } from './consul.js';
import {
  getCpuMs,
  getPid,
  getProcessTreeCpuMs,
  LOAD_CORE,
  pinToCore,
  SERVER_CORE,
  withEnvironment,
  type BenchEnvironment,
} from './environment.js';
import { buildFleetRegistration, registerFleet } from './fleet.js';
import { CONSUL_CHECK_PATH, HttpsEndpoints } from './https-endpoints.js';
import { getMedian, printResult } from './report.js';

const ORIGIN_COUNT = 500;
const PROBE_INTERVAL_MS = 10_000;
const ROUND_COUNT = 3;
const WINDOW_MS = 5000;
const CATALOG_SYNC_TIMEOUT_MS = 90_000;
/**
 * The servers' key exchange groups. Node's default makes a client without ML-KEM, such as Consul,
 * use P-384. Consul then needs a longer interval, or its unfinished checks would inflate its cost.
 */
const CASES = [
  { name: "Node's groups", groups: 'auto', consulInterval: '40s' },
  { name: "OpenSSL's groups", groups: 'DEFAULT', consulInterval: '10s' },
];

/** Compares the CPU time of an HTTPS probe, with Postgres, to that of a Consul check. */
export async function compareHttpsProbes(): Promise<void> {
  const authority = await createCertificateAuthority('Benchmark CA');
  await using directory = await mkdtempDisposable(join(tmpdir(), 'rollcall-bench-'));
  const caFile = join(directory.path, 'ca.pem');
  await writeFile(caFile, authority.ca);
  const keyPair = await authority.issue('CN=localhost', LOOPBACK_NAMES);
  const endpoints = await HttpsEndpoints.start(ORIGIN_COUNT, keyPair);

  const measure = async (environment: BenchEnvironment): Promise<void> => {
    await registerEndpoints(environment, endpoints);
    for (const { name, groups, consulInterval } of CASES) {
      endpoints.setGroups(groups);
      const pairs = await Consul.with(
        (consul) => measurePairs(environment, consul, endpoints),
        buildConsulConfig(endpoints, consulInterval, caFile),
      );
      const ratio = getMedian(pairs.map(([rollcallMs, consulMs]) => consulMs / rollcallMs));
      printResult(`${ORIGIN_COUNT} HTTPS origins with ${name}: checks per core`, ratio, 'x Consul');
      printResult('  CPU per probe, with Postgres', getMedian(pairs.map(([ms]) => ms)), 'ms');
      printResult('  CPU per Consul check', getMedian(pairs.map(([, ms]) => ms)), 'ms');
    }
    const { probes, resumedProbes } = endpoints.counts;
    printResult('Probes that resumed a TLS session', (100 * resumedProbes) / probes, '%');
  };
  await withEnvironment(measure, { NODE_EXTRA_CA_CERTS: caFile });
}

/** Spreads the probes over the interval, as Consul spreads its checks. */
async function registerEndpoints(
  { rollcall }: BenchEnvironment,
  { urls }: HttpsEndpoints,
): Promise<void> {
  for (const [index, endpoint] of urls.entries()) {
    const body = { ...buildFleetRegistration(index, ORIGIN_COUNT), endpoint, probe: 'a2a' };
    await Promise.all([
      registerFleet(rollcall.admin, 1, () => body),
      sleep(PROBE_INTERVAL_MS / ORIGIN_COUNT),
    ]);
  }
}

function buildConsulConfig({ urls }: HttpsEndpoints, interval: string, caFile: string): object {
  const checks = urls.map((url, index) => ({
    name: `agent-${index}`,
    http: url + CONSUL_CHECK_PATH,
    interval,
    // Avoids a Raft commit for the first result.
    status: 'passing',
  }));
  return { checks, ca_file: caFile, server_name: 'localhost', enable_agent_tls_for_checks: true };
}

/** Both servers keep running. The one that is measured has `SERVER_CORE`. */
async function measurePairs(
  { rollcall, postgres }: BenchEnvironment,
  consul: Consul,
  { counts }: HttpsEndpoints,
): Promise<[rollcallMs: number, consulMs: number][]> {
  const [rollcallPid, consulPid] = [getPid(rollcall), consul.daemon.child.process.pid as number];
  const assertAllHealthy = async (): Promise<void> => {
    const checks = (await consul.api.get('/v1/health/state/passing')).body as unknown[];
    // The catalog also has the node's own check.
    assert.equal(checks.length, ORIGIN_COUNT + 1);
    const agents = await rollcall.admin.get('/agents?status=healthy&limit=1');
    assert.equal((agents.body as { total: number }).total, ORIGIN_COUNT);
  };
  await waitUntil(() => sleep(1000).then(assertAllHealthy), CATALOG_SYNC_TIMEOUT_MS);

  const pairs: [number, number][] = [];
  while (pairs.length < ROUND_COUNT) {
    pinToCore(rollcallPid, LOAD_CORE);
    pinToCore(consulPid, SERVER_CORE);
    const consulMs = await measureCostMs(
      () => getCpuMs(consulPid),
      () => counts.consulChecks,
    );
    pinToCore(consulPid, LOAD_CORE);
    pinToCore(rollcallPid, SERVER_CORE);
    const rollcallMs = await measureCostMs(
      () => getCpuMs(rollcallPid) + getProcessTreeCpuMs(postgres.pid),
      () => counts.probes,
    );
    pairs.push([rollcallMs, consulMs]);
  }
  await assertAllHealthy();
  return pairs;
}

/** Returns the CPU time for each request in one window. It includes the server's other work. */
async function measureCostMs(readCpuMs: () => number, readCount: () => number): Promise<number> {
  const [cpuMsBefore, countBefore] = [readCpuMs(), readCount()];
  await sleep(WINDOW_MS);
  return (readCpuMs() - cpuMsBefore) / (readCount() - countBefore);
}
