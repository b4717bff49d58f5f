// Rollcall and Consul side by side. Needs wrk, dnsperf and consul on PATH.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { DnsClient, ZONE } from '../test/support/dns-client.js';
import { Consul } from './support/consul.js';
import { runDnsperf } from './support/dnsperf.js';
import {
  AGENTS_PER_CAPABILITY,
  assertProviders,
  buildFleetRegistration,
  buildLookupPaths,
  createLightweightRegistrar,
  getCapabilityName,
  measureDuringChanges,
  registerFleet,
  waitForSearchIndex,
} from './support/fleet.js';
import { getMedian, printResult } from './support/report.js';
import {
  getPid,
  getProcessTreeMegabytes,
  getResidentMegabytes,
  withEnvironment,
} from './support/environment.js';
import { runWrk, type Throughput } from './support/wrk.js';

const AGENT_COUNT = Number(process.env.BENCH_AGENTS ?? 10_000);
const ROUND_COUNT = Number(process.env.BENCH_ROUNDS ?? 3);
const CAPABILITIES = Array.from({ length: AGENT_COUNT / AGENTS_PER_CAPABILITY }, (_, n) =>
  getCapabilityName(n),
);
/** Exceeds the queries of one run, so each name is a cache miss. */
const UNKNOWN_NAME_COUNT = 200_000;

interface DnsRates {
  dnsHits: number;
  dnsHitsUnderChanges: number;
  dnsMisses: number;
}

interface Measurements extends Throughput, DnsRates {
  registrations: number;
  megabytes: number;
  megabytesWithDatabase: number;
}

const ROWS: [label: string, metric: keyof Measurements, unit: string][] = [
  ['HTTP lookups of 10 results', 'perSecond', 'per second'],
  ['their p99', 'p99Ms', 'ms'],
  ['DNS SRV answers', 'dnsHits', 'per second'],
  ['the same under 100 changes a second', 'dnsHitsUnderChanges', 'per second'],
  ['the same for unknown names', 'dnsMisses', 'per second'],
  ['durable registrations, 32 at once', 'registrations', 'per second'],
  ['memory after registrations and HTTP lookups', 'megabytes', 'MB'],
  ['the same with its database', 'megabytesWithDatabase', 'MB'],
];

export async function run(): Promise<void> {
  // Alternated, so that drift in the machine's speed affects both servers.
  const rounds: [rollcall: Measurements, consul: Measurements][] = [];
  while (rounds.length < ROUND_COUNT) rounds.push([await measureRollcall(), await measureConsul()]);

  for (const [label, metric, unit] of ROWS) {
    const ratios = rounds.map(([rollcall, consul]) => rollcall[metric] / consul[metric]);
    const allRatios = ratios.map((ratio) => ratio.toFixed(2)).join(', ');
    printResult(`Rollcall, ${label}`, getMedian(rounds.map(([own]) => own[metric])), unit);
    printResult('  Consul', getMedian(rounds.map(([, consul]) => consul[metric])), unit);
    printResult('  Rollcall, relative to it', getMedian(ratios), `x (${allRatios})`);
  }
}

function measureRollcall(): Promise<Measurements> {
  return withEnvironment(async ({ rollcall, postgres }) => {
    const { admin, url, dnsPort } = rollcall;
    const { perSecond: registrations } = await registerFleet(admin, AGENT_COUNT);
    await waitForSearchIndex(admin);
    const paths = buildLookupPaths(CAPABILITIES.length);
    for (const [n, path] of paths.entries())
      assertProviders(await admin.listAgentIds(path.split('?')[1]), n, AGENT_COUNT);
    const throughput = await runWrk(
      url,
      paths.map((path) => ({ path, token: admin.token })),
    );
    const megabytes = getResidentMegabytes(getPid(rollcall));
    const megabytesWithDatabase = megabytes + getProcessTreeMegabytes(postgres.pid);

    const register = createLightweightRegistrar(admin);
    const dnsRates = await measureDns(
      dnsPort,
      (capability) => `_a2a._tcp.${capability}.${ZONE}`,
      (index, weight) => register({ ...buildFleetRegistration(index, AGENT_COUNT), weight }),
    );
    return { ...throughput, ...dnsRates, registrations, megabytes, megabytesWithDatabase };
  });
}

function measureConsul(): Promise<Measurements> {
  return Consul.with(async (consul) => {
    const registrations = await consul.registerFleet(AGENT_COUNT);
    const paths = CAPABILITIES.map((name) => `/v1/health/service/${name}?passing&cached`);
    for (const [n, path] of paths.entries()) {
      const entries = (await consul.api.get(path)).body as { Service: { ID: string } }[];
      assertProviders(
        entries.map(({ Service }) => Service.ID),
        n,
        AGENT_COUNT,
      );
    }
    const throughput = await runWrk(
      consul.api.url,
      paths.map((path) => ({ path })),
    );
    const megabytes = getResidentMegabytes(consul.daemon.child.process.pid as number);

    const dnsRates = await measureDns(
      consul.dnsPort,
      (capability) => `${capability}.service.consul`,
      (index, weight) => consul.register(index, AGENT_COUNT, weight),
    );
    return {
      ...throughput,
      ...dnsRates,
      registrations,
      megabytes,
      megabytesWithDatabase: megabytes,
    };
  });
}

async function measureDns(
  port: number,
  getQueryName: (capability: string) => string,
  setWeight: (agentIndex: number, weight: number) => Promise<unknown>,
): Promise<DnsRates> {
  const names = CAPABILITIES.map(getQueryName);
  for (const name of names) {
    const { answers } = await new DnsClient(port).queryUdp(`${name}.`, 'SRV', { edns: 4096 });
    assert.equal(answers.length, AGENTS_PER_CAPABILITY);
  }
  const measureHits = (): Promise<number> => runDnsperf(port, names, 'NOERROR');
  const change = (count: number): Promise<unknown> => setWeight(count % AGENT_COUNT, count + 2);
  const unknownNames = Array.from({ length: UNKNOWN_NAME_COUNT }, () => getQueryName(randomUUID()));
  return {
    dnsHits: await measureHits(),
    dnsHitsUnderChanges: await measureDuringChanges(change, measureHits),
    dnsMisses: await runDnsperf(port, unknownNames, 'NXDOMAIN'),
  };
}
