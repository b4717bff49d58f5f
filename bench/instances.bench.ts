import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import pMap from 'p-map';
import { assertSuccess } from '../test/support/api.js';
import { buildCard } from '../test/support/cards.js';
import type { Rollcall } from '../test/support/rollcall.js';
import { waitUntil } from '../test/support/wait.js';
import { Watcher } from '../test/support/watcher.js';
import { getPid, withEnvironment } from './support/environment.js';
import { printResult } from './support/report.js';

const [SMALL_COUNT, LARGE_COUNT] = [200, 2000];
/** The CPU time of one small agent is too close to the resolution of the clock. */
const SMALL_AGENT_COUNT = 5;
const CONCURRENCY = 8;
/** Linux reports process times in units of 10 ms. */
const MS_PER_CLOCK_TICK = 10;

export function run(): Promise<void> {
  return withEnvironment(async ({ rollcall }) => {
    await measureAgents(rollcall, 'warm-up', 2 * SMALL_AGENT_COUNT, SMALL_COUNT);
    const small = await measureAgents(rollcall, 'small', SMALL_AGENT_COUNT, SMALL_COUNT);
    const large = await measureAgents(rollcall, 'large', 1, LARGE_COUNT);
    printComparison('CPU to register', small.registerMs, large.registerMs, 'ms');
    printComparison('CPU to release', small.releaseMs, large.releaseMs, 'ms');
    printComparison(
      'granularity=instance, one change among',
      small.instanceBytes,
      large.instanceBytes,
      'bytes',
    );
    printComparison(
      'granularity=agent, one change among',
      small.agentBytes,
      large.agentBytes,
      'bytes',
    );
  });
}

function printComparison(label: string, small: number, large: number, unit: string): void {
  printResult(`${label} ${SMALL_COUNT} instances`, small, unit);
  printResult(`  ${LARGE_COUNT} instances`, large, unit);
  printResult('  ratio', large / small, 'x');
}

/** The CPU times are the server's, for each agent, with one watcher of `granularity=instance`. */
async function measureAgents(
  rollcall: Rollcall,
  prefix: string,
  agentCount: number,
  instanceCount: number,
): Promise<Record<'registerMs' | 'releaseMs' | 'instanceBytes' | 'agentBytes', number>> {
  const { admin } = rollcall;
  const watcher = await new Watcher().connect(admin, 'granularity=instance');
  const measureCpuMs = async (work: () => Promise<unknown>): Promise<number> => {
    const startMs = getCpuMs(rollcall);
    await work();
    return (getCpuMs(rollcall) - startMs) / agentCount;
  };
  const leaseIds: string[] = [];
  const registerMs = await measureCpuMs(async () => {
    for (let index = 0; index < agentCount; index++)
      leaseIds.push(...(await registerInstances(rollcall, `${prefix}-${index}`, instanceCount)));
  });
  const instanceBytes = await measureEventBytes(rollcall, `${prefix}-0`, 'instance');
  const agentBytes = await measureEventBytes(rollcall, `${prefix}-0`, 'agent');
  const releaseMs = await measureCpuMs(() =>
    pMap(leaseIds, async (id) => void assertSuccess(await admin.delete(`/leases/${id}`)), {
      concurrency: CONCURRENCY,
    }),
  );
  watcher.close();
  return { registerMs, releaseMs, instanceBytes, agentBytes };
}

/** The size of the event for one more instance of the agent `id`. */
async function measureEventBytes(
  { admin }: Rollcall,
  id: string,
  granularity: string,
): Promise<number> {
  const watcher = await new Watcher().connect(admin, `capability=${id}&granularity=${granularity}`);
  let byteCount = 0;
  watcher.response?.on('data', (chunk: Buffer) => (byteCount += chunk.length));
  const card = buildCard(id, { skills: [id] });
  await admin.register({ id, card, endpoint: `https://${granularity}.example.com/` });
  await waitUntil(() => assert.match(watcher.summary.at(-1) ?? '', /put /));
  watcher.close();
  return byteCount;
}

/** Returns the lease ids. */
function registerInstances(
  { admin }: Rollcall,
  id: string,
  instanceCount: number,
): Promise<string[]> {
  const card = buildCard(id, { skills: [id] });
  const registerInstance = async (index: number): Promise<string> => {
    const body = { id, card, endpoint: `https://i${index}.example.com/` };
    return ((await admin.register(body)) as { lease: { id: string } }).lease.id;
  };
  return pMap(Array.from({ length: instanceCount }).keys(), registerInstance, {
    concurrency: CONCURRENCY,
  });
}

/** The user and system time of the server process: fields 14 and 15 of proc_pid_stat(5). */
function getCpuMs(rollcall: Rollcall): number {
  const stat = readFileSync(`/proc/${getPid(rollcall)}/stat`, 'utf8');
  const [userTicks, systemTicks] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11, 13);
  return (Number(userTicks) + Number(systemTicks)) * MS_PER_CLOCK_TICK;
}
