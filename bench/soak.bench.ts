// A fleet of constant size with continuous churn, on both cores. BENCH_MINUTES sets the duration.
import { randomUUID } from 'node:crypto';
import { assertSuccess, type Api } from '../test/support/api.js';
import { DnsClient } from '../test/support/dns-client.js';
import { sleep } from '../test/support/wait.js';
import { scrapeMetrics } from '../test/support/metrics.js';
import { ADMIN_SECRET, type Rollcall } from '../test/support/rollcall.js';
import { Watcher } from '../test/support/watcher.js';
import { MockEndpoints } from './support/endpoints.js';
import { measureDuringChanges, registerFleet, waitForSearchIndex } from './support/fleet.js';
import { getMedian, printResult } from './support/report.js';
import {
  getPid,
  getResidentMegabytes,
  LOAD_CORE,
  pinToCore,
  SERVER_CORE,
  withEnvironment,
} from './support/environment.js';
import { getStallMs } from './support/timing.js';
import { buildVariedRegistration, generateWord } from './support/varied-fleet.js';

const AGENT_COUNT = Number(process.env.BENCH_AGENTS ?? 10_000);
const DURATION_MINUTES = Number(process.env.BENCH_MINUTES ?? 20);
const READER_COUNT = 4;
const READS_PER_TOKEN = 100;
const SAMPLES_PER_MINUTE = 60;

export async function run(): Promise<void> {
  const endpoints = await MockEndpoints.start();
  const buildRegistration = (n: number): Record<string, unknown> => ({
    ...buildVariedRegistration(n),
    ...(n % 10 === 0 && { endpoint: endpoints.getUrl(n), probe: 'a2a' }),
  });

  await withEnvironment(async ({ rollcall }) => {
    pinToCore(getPid(rollcall), `${SERVER_CORE},${LOAD_CORE}`);
    await registerFleet(rollcall.admin, AGENT_COUNT, buildRegistration);
    await waitForSearchIndex(rollcall.admin);
    const endsAt = performance.now() + DURATION_MINUTES * 60_000;
    const watcher = await new Watcher().connect(rollcall.admin, 'label=region=region-0');
    let readCount = 0;
    const runReadLoop = async (_: unknown, teamIndex: number): Promise<void> => {
      const client = { id: `team-${teamIndex}`, scopes: ['agents:read', `team:${teamIndex}`] };
      const { secret } = assertSuccess(await rollcall.admin.post('/clients', client)) as {
        secret: string;
      };
      const dns = new DnsClient(rollcall.dnsPort);
      while (performance.now() < endsAt) {
        const reader = await rollcall.anonymous.login(client.id, secret);
        for (let n = 0; n < READS_PER_TOKEN; n++) await sendReads(reader, dns, readCount++);
        rollcall.admin = await rollcall.anonymous.login('admin', ADMIN_SECRET);
      }
    };
    await measureDuringChanges(
      (count) => applyChange(rollcall.admin, count, buildRegistration),
      () =>
        Promise.all([sampleMemory(rollcall), ...Array.from({ length: READER_COUNT }, runReadLoop)]),
    );
    printResult('Events to one watcher', watcher.events.length, '');
    watcher.close();
    printResult('Total reads', readCount, '');
    printResult('Total probes', endpoints.probeCount, '');
  });
}

/**
 * Cycles through four changes: register an agent, delete the oldest, add an instance with another
 * card, and add a lease that expires.
 */
async function applyChange(
  admin: Api,
  count: number,
  buildRegistration: (n: number) => Record<string, unknown>,
): Promise<void> {
  const oldest = Math.floor(count / 4);
  const middle = oldest + AGENT_COUNT / 2;
  const steps = [
    () => admin.post('/agents', buildRegistration(oldest + AGENT_COUNT)),
    () => admin.delete(`/agents/agent-${oldest}?force=true`),
    () =>
      admin.post('/agents', {
        ...buildRegistration(middle + 3 * AGENT_COUNT),
        id: `agent-${middle}`,
      }),
    () => admin.post('/agents', { ...buildRegistration(middle + 100), ttl: 5 }),
  ];
  assertSuccess(await (steps[count % steps.length] as (typeof steps)[0])());
}

/** Names and tokens keep changing, so that every cache has to evict. */
async function sendReads(reader: Api, dns: DnsClient, count: number): Promise<void> {
  const name = generateWord(count % 5000);
  await reader.listAgentIds(`capability=${name}&limit=${1 + (count % 47)}`);
  await dns.queryUdp(`_a2a._tcp.${count % 2 ? name : randomUUID()}`, 'SRV');
  if (count % 10 === 0)
    await reader.listAgentIds(`q=${name}+${generateWord(count % 777)}&limit=10`);
  if (count % 50 === 0)
    (
      await new Watcher().connect(reader, `capability=${generateWord(500 + (count % 4001))}`)
    ).close();
  await sleep(10);
}

/** The minimum heap size in a minute approximates the live heap; the excess is garbage. */
async function sampleMemory(rollcall: Rollcall): Promise<void> {
  console.log('Minute  Resident MB  Lowest heap MB  Maximum stall ms');
  const minHeapMegabytes: number[] = [];
  for (let minute = 1; minute <= DURATION_MINUTES; minute++) {
    let [heapBytes, maxStallMs] = [Infinity, 0];
    for (let sample = 0; sample < SAMPLES_PER_MINUTE; sample++) {
      const [metrics] = await Promise.all([
        scrapeMetrics(rollcall.anonymous),
        sleep(60_000 / SAMPLES_PER_MINUTE),
      ]);
      heapBytes = Math.min(heapBytes, metrics.nodejs_heap_size_used_bytes ?? NaN);
      maxStallMs = Math.max(maxStallMs, getStallMs(metrics));
    }
    minHeapMegabytes.push(heapBytes / 2 ** 20);
    const values = [
      minute,
      getResidentMegabytes(getPid(rollcall)),
      heapBytes / 2 ** 20,
      maxStallMs,
    ];
    console.log(
      values
        .map((value, column) => value.toFixed(0).padStart([6, 13, 16, 18][column] ?? 0))
        .join(''),
    );
  }
  if (DURATION_MINUTES < 3) return;
  // Skips the first third of the run, in which every agent is replaced once.
  const [middle = [], last = []] = [1, 2].map((third) =>
    minHeapMegabytes.slice((third * DURATION_MINUTES) / 3, ((third + 1) * DURATION_MINUTES) / 3),
  );
  printResult(
    'Heap in the last third, relative to the middle third',
    getMedian(last) / getMedian(middle),
    'x',
  );
}
