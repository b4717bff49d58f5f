// Memory, start-up and query times with a million agents. Needs 8 GB of memory and 10 GB of disk.
import assert from 'node:assert/strict';
import { assertSuccess } from '../test/support/api.js';
import { runSql } from '../test/support/databases.js';
import { DnsClient } from '../test/support/dns-client.js';
import type { Rollcall } from '../test/support/rollcall.js';
import { getPeakMegabytes, getPid, withEnvironment } from './support/environment.js';
import { buildLabelledRegistration, getCapabilityName, registerFleet } from './support/fleet.js';
import { printResult } from './support/report.js';
import { measureRestart, printRestart } from './support/restart.js';
import { assertAnswered, measureJobs } from './support/timing.js';

const AGENT_COUNT = Number(process.env.BENCH_AGENTS ?? 1_000_000);
/** These register through the API. The others are copies of their rows. */
const REGISTERED_COUNT = 10_000;
const ENV = {
  ROLLCALL_MAX_AGENTS: String(2 * AGENT_COUNT),
  ROLLCALL_MAX_MEMORY_MB: '20000',
  NODE_OPTIONS: '--max-old-space-size=12000',
};

const withSuffix = (column: string): string => `'${column}', "${column}" || '-' || copy`;
/** By table: the columns in which a copy differs. Each copy has capabilities of its own. */
const COPIED_COLUMNS = {
  agents: [withSuffix('id')],
  cards: [
    withSuffix('agentId'),
    `'profile', replace(profile::text, '"capability-', '"copy-' || copy || '-')::json`,
  ],
  instances: ['id', 'agentId'].map(withSuffix),
  leases: ['id', 'agentId', 'instanceId'].map(withSuffix),
};

export function run(): Promise<void> {
  return withEnvironment(async ({ rollcall, postgres }) => {
    const empty = await measureRestart(rollcall);
    await registerFleet(rollcall.admin, REGISTERED_COUNT, (index) =>
      buildLabelledRegistration(index, REGISTERED_COUNT),
    );
    await rollcall.child.kill();
    await copyAgents(postgres.url);
    printRestart(empty, await measureRestart(rollcall), AGENT_COUNT);
    const page = assertSuccess(await rollcall.admin.get('/agents?limit=1')) as { total: number };
    assert.equal(page.total, AGENT_COUNT);
    await measureQueries(rollcall);
    printResult('Peak memory since the restart', getPeakMegabytes(getPid(rollcall)), 'MB');
  }, ENV);
}

async function copyAgents(databaseUrl: string): Promise<void> {
  for (const [table, columns] of Object.entries(COPIED_COLUMNS)) {
    await runSql(
      databaseUrl,
      `SET session_replication_role = replica;
       INSERT INTO ${table} SELECT copied.*
       FROM generate_series(2, ${AGENT_COUNT / REGISTERED_COUNT}) AS copy, ${table} AS original,
         json_populate_record(original, json_build_object(${columns.join(', ')})) AS copied`,
    );
  }
  await runSql(databaseUrl, 'VACUUM ANALYZE');
  await runSql(databaseUrl, 'CHECKPOINT');
}

/** A registration precedes each run, and each run has another URL, so no response is cached. */
async function measureQueries(rollcall: Rollcall): Promise<void> {
  const reader = await rollcall.createClient('reader', ['agents:read', 'team:7']);
  const dns = new DnsClient(rollcall.dnsPort);
  const findAgents = async (query: string): Promise<void> =>
    assert.notEqual((await reader.listAgentIds(query)).length, 0);
  let registrationCount = 0;
  const register = (): Promise<unknown> =>
    rollcall.admin.register(
      buildLabelledRegistration(AGENT_COUNT + registrationCount++, 10 * AGENT_COUNT),
    );
  await measureJobs(
    rollcall.anonymous,
    {
      'Look up a rare capability': (run) => findAgents(`capability=${getCapabilityName(run)}`),
      'Look up one that all have': (run) => findAgents(`capability=everyone&limit=${50 + run}`),
      'New label and version filters': (run) =>
        findAgents(`label=region=region-${run}&version=^1.${run}`),
      'Search for words that all have': (run) => findAgents(`q=routine+batch&limit=${10 + run}`),
      'List capabilities': async () => assertSuccess(await reader.get('/capabilities')) as unknown,
      'DNS SRV for a rare capability': (run) =>
        assertAnswered(dns.queryUdp(`_a2a._tcp.${getCapabilityName(run)}`, 'SRV')),
      'DNS SRV for one that all have': () =>
        assertAnswered(dns.queryUdp('_a2a._tcp.everyone', 'SRV')),
      'Register an agent': register,
    },
    register,
  );
}
