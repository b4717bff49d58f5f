// The size and duration of zone transfers: in full, and after one change.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { DnsClient, encodeQuery, frameMessage, TYPES } from '../test/support/dns-client.js';
import { waitUntil } from '../test/support/wait.js';
import { getPid, getResidentMegabytes, withEnvironment } from './support/environment.js';
import { buildFleetRegistration, registerFleet } from './support/fleet.js';
import { getMedian, printResult } from './support/report.js';

const AGENT_COUNT = Number(process.env.BENCH_AGENTS ?? 10_000);
const SAMPLE_COUNT = 7;

export function run(): Promise<void> {
  return withEnvironment(
    async ({ rollcall }) => {
      const { admin } = rollcall;
      const pid = getPid(rollcall);
      const dns = new DnsClient(rollcall.dnsPort);
      const { leases } = await registerFleet(admin, AGENT_COUNT);
      // A transfer waits until the serial covers the fleet. The first one is not measured.
      await dns.queryTcp('', 'IXFR', { serial: await dns.getSerial() });
      printResult(`Memory with ${AGENT_COUNT} agents`, getResidentMegabytes(pid), 'MB');

      const { bytes, durationMs, cpuMs } = await measureTransfer(dns, pid, encodeQuery('', 'AXFR'));
      printResult('AXFR', bytes, 'bytes');
      printResult('  duration', durationMs, 'ms');
      printResult('  server CPU', cpuMs, 'ms');

      await measureChange(dns, pid, 'an agent registers', (index) =>
        admin.register(buildFleetRegistration(AGENT_COUNT + index, AGENT_COUNT)),
      );
      await measureChange(dns, pid, 'an agent leaves', (index) =>
        admin.delete(`/leases/${leases[index]}`),
      );
      // The highest weight also moves the agent into the two sets that list the whole fleet.
      await measureChange(dns, pid, 'a weight changes', (index) =>
        admin.register({ ...buildFleetRegistration(SAMPLE_COUNT + index, AGENT_COUNT), weight: 2 }),
      );
    },
    { ROLLCALL_DNS_TRANSFER_ALLOW: '127.0.0.1' },
  );
}

async function measureChange(
  dns: DnsClient,
  pid: number,
  description: string,
  applyChange: (index: number) => Promise<unknown>,
): Promise<void> {
  const samples = [];
  for (let index = 0; index < SAMPLE_COUNT; index++) {
    const serial = await dns.getSerial();
    await applyChange(index);
    await waitUntil(async () => assert.notEqual(await dns.getSerial(), serial));
    const sample = await measureTransfer(dns, pid, encodeQuery('', 'IXFR', { serial }));
    const { answers } = await dns.queryTcp('', 'IXFR', { serial });
    const [, second] = answers as { type: number }[];
    assert.equal(second?.type, TYPES.SOA, `IXFR from serial ${serial} was not incremental`);
    samples.push({ ...sample, recordCount: answers.length });
  }
  printResult(`IXFR after ${description}`, getMedian(samples.map(({ bytes }) => bytes)), 'bytes');
  printResult('  records', getMedian(samples.map(({ recordCount }) => recordCount)), '');
  printResult('  duration', getMedian(samples.map(({ durationMs }) => durationMs)), 'ms');
  printResult('  server CPU', getMedian(samples.map(({ cpuMs }) => cpuMs)), 'ms');
}

async function measureTransfer(
  dns: DnsClient,
  pid: number,
  query: Buffer,
): Promise<{ bytes: number; durationMs: number; cpuMs: number }> {
  const [start, startCpuMs] = [performance.now(), readCpuMs(pid)];
  const socket = dns.connect().end(frameMessage(query));
  await once(socket.resume(), 'close');
  return {
    bytes: socket.bytesRead,
    durationMs: performance.now() - start,
    cpuMs: readCpuMs(pid) - startCpuMs,
  };
}

/** The CPU time of the main thread of `pid`. */
function readCpuMs(pid: number): number {
  return Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8'), 10) / 1e6;
}
