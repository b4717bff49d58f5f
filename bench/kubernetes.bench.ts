import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempDisposableSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pMap from 'p-map';
import type { Api } from '../test/support/api.js';
import { buildCard } from '../test/support/cards.js';
import { MockPods, type MockPod } from '../test/support/kubernetes/mock-pods.js';
import { DISCOVERY_ENV, TestCluster } from '../test/support/kubernetes/test-cluster.js';
import type { Rollcall } from '../test/support/rollcall.js';
import { sleep, waitUntil } from '../test/support/wait.js';
import {
  getPeakMegabytes,
  getPid,
  getResidentMegabytes,
  LOAD_CORE,
  pinToCore,
  withEnvironment,
} from './support/environment.js';
import { getMedian, printResult } from './support/report.js';

const SERVICE_COUNT = Number(process.env.BENCH_SERVICES ?? 1000);
const PODS_PER_SERVICE = 2;
const NAMESPACE_COUNT = 10;
const CHANGE_COUNT = Math.min(SERVICE_COUNT, 30);
const STEADY_WINDOW_MS = 20_000;
const SYNC_TIMEOUT_MS = 300_000;
const POLL_INTERVAL_MS = 5;
const CLOCK_TICKS_PER_SECOND = 100;

interface BenchService {
  id: string;
  key: string;
  pods: MockPod[];
}

export async function run(): Promise<void> {
  if (!process.env.TEST_POD_NETWORK) return runInPodNetwork();
  // The API server and etcd inherit this core.
  pinToCore(process.pid, LOAD_CORE);
  const [cluster, pods] = [new TestCluster(), new MockPods()];
  using directory = mkdtempDisposableSync(join(tmpdir(), 'rollcall-bench-'));
  try {
    await Promise.all([cluster.start(), pods.start()]);
    const token = await cluster.createRollcallAccount();
    await cluster.grantDiscoveryRole();
    const services = await createServices(cluster, pods);
    const kubeconfig = cluster.writeKubeconfig(join(directory.path, 'config'), token);
    await withEnvironment(
      async ({ rollcall }) => {
        await measureFullSync(rollcall);
        await measureChanges(rollcall.admin, cluster, services);
        await measureSteadyState(getPid(rollcall));
      },
      { ...DISCOVERY_ENV, KUBECONFIG: kubeconfig },
    );
  } finally {
    pods.stop();
    await cluster.stop();
  }
}

function runInPodNetwork(): void {
  const script = `await (await import(${JSON.stringify(import.meta.url)})).run()`;
  const command = [process.execPath, '--import', 'tsx', '--input-type=module', '--eval', script];
  execFileSync('test/support/kubernetes/in-pod-network.sh', command, { stdio: 'inherit' });
}

async function createServices(cluster: TestCluster, pods: MockPods): Promise<BenchService[]> {
  for (let index = 0; index < NAMESPACE_COUNT; index++)
    await cluster.createNamespace(`team-${index}`);
  const services = Array.from({ length: SERVICE_COUNT }, (_, index) => {
    const id = `agent-${index}`;
    const card = buildCard(id, { skills: [`skill-${index % 100}`] });
    const key = `team-${index % NAMESPACE_COUNT}/${id}`;
    return { id, key, pods: Array.from({ length: PODS_PER_SERVICE }, () => pods.addPod(card)) };
  });
  // The test cluster has too few addresses for these Services to have one each.
  const options = { spec: { clusterIP: 'None' } };
  await pMap(services, ({ key, pods }) => cluster.createService(key, pods, options), {
    concurrency: 8,
  });
  return services;
}

async function measureFullSync(rollcall: Rollcall): Promise<void> {
  const [startedAt, cpuBefore] = [performance.now(), getCpuSeconds(getPid(rollcall))];
  const getElapsedSeconds = (): number => (performance.now() - startedAt) / 1000;
  const countAgents = async (status: string): Promise<number> =>
    ((await rollcall.admin.get(`/agents?status=${status}&limit=1`)).body as { total: number })
      .total;

  await waitUntil(async () => {
    const { probing } = (await rollcall.admin.get('/status')).body as {
      probing: { instances: number };
    };
    assert.equal(probing.instances, SERVICE_COUNT * PODS_PER_SERVICE);
  }, SYNC_TIMEOUT_MS);
  printResult(
    `${SERVICE_COUNT} Services of ${PODS_PER_SERVICE} pods: all registered`,
    getElapsedSeconds(),
    's',
  );
  await waitUntil(async () => {
    assert.equal(await countAgents('unknown,unhealthy'), 0);
    assert.equal(await countAgents('healthy'), SERVICE_COUNT);
  }, SYNC_TIMEOUT_MS);
  printResult('  all healthy', getElapsedSeconds(), 's');
  printResult("  Rollcall's CPU time", getCpuSeconds(getPid(rollcall)) - cpuBefore, 's');
}

async function measureChanges(
  admin: Api,
  cluster: TestCluster,
  services: BenchService[],
): Promise<void> {
  const timeChange = async ({ id, key }: BenchService, pods: MockPod[]): Promise<number> => {
    const startedAt = performance.now();
    await cluster.setEndpoints(key, pods);
    while (
      ((await admin.getAgent(id)) as { instances: unknown[] }).instances.length !== pods.length
    ) {
      assert(performance.now() - startedAt < SYNC_TIMEOUT_MS, `Agent "${id}" did not change.`);
      await sleep(POLL_INTERVAL_MS);
    }
    return performance.now() - startedAt;
  };
  const durationsMs = { removed: [] as number[], registered: [] as number[] };
  for (const service of services.slice(0, CHANGE_COUNT)) {
    durationsMs.removed.push(await timeChange(service, service.pods.slice(1)));
    durationsMs.registered.push(await timeChange(service, service.pods));
  }
  for (const [outcome, values] of Object.entries(durationsMs)) {
    printResult(
      `From an EndpointSlice update until the pod is ${outcome}: median`,
      getMedian(values),
      'ms',
    );
    printResult(`  maximum of ${values.length}`, Math.max(...values), 'ms');
  }
}

async function measureSteadyState(pid: number): Promise<void> {
  const cpuBefore = getCpuSeconds(pid);
  await sleep(STEADY_WINDOW_MS);
  const cores = (getCpuSeconds(pid) - cpuBefore) / (STEADY_WINDOW_MS / 1000);
  printResult("With no changes: Rollcall's CPU, with probes and refreshes", cores, 'cores');
  printResult('  resident memory', getResidentMegabytes(pid), 'MB');
  printResult('  peak resident memory', getPeakMegabytes(pid), 'MB');
}

/** The sum of `utime` and `stime`, which are fields 14 and 15 in proc_pid_stat(5). */
function getCpuSeconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .replace(/^.*\) /, '')
    .split(' ');
  return (Number(fields[11]) + Number(fields[12])) / CLOCK_TICKS_PER_SECOND;
}
