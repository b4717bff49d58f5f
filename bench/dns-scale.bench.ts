// DNS operations whose cost grows with the agent count. Needs dnsperf on PATH.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { DnsClient, encodeQuery, frameMessage, ZONE } from '../test/support/dns-client.js';
import { runDnsperf } from './support/dnsperf.js';
import { registerFleet, buildFleetRegistration } from './support/fleet.js';
import { getMedian, printResult } from './support/report.js';
import { getPid, getResidentMegabytes, withEnvironment } from './support/environment.js';
import { measureDurationMs } from './support/timing.js';

const AGENT_COUNT = Number(process.env.BENCH_AGENTS ?? 10_000);
const REBUILD_COUNT = 9;
const FLOOD_NAME_COUNT = 500_000;

export function run(): Promise<void> {
  return withEnvironment(
    async ({ rollcall }) => {
      const dns = new DnsClient(rollcall.dnsPort);
      await registerFleet(rollcall.admin, AGENT_COUNT);

      const rebuildDurationsMs: number[] = [];
      for (let n = 0; n < REBUILD_COUNT; n++) {
        await rollcall.admin.register({ ...buildFleetRegistration(n, AGENT_COUNT), weight: 2 });
        rebuildDurationsMs.push(
          await measureDurationMs(() => dns.queryUdp('_a2a._tcp.everyone', 'SRV')),
        );
      }
      printResult(
        `A capability of all ${AGENT_COUNT} agents, just after a change`,
        getMedian(rebuildDurationsMs),
        'ms',
      );
      printResult('  maximum', Math.max(...rebuildDurationsMs), 'ms');

      await measureTransfer(dns);

      for (const round of ['one flood', 'two floods']) {
        const names = Array.from({ length: FLOOD_NAME_COUNT }, () => `${randomUUID()}.${ZONE}`);
        await runDnsperf(dns.port, names, 'NXDOMAIN');
        printResult(
          `Memory after ${round} of random names`,
          getResidentMegabytes(getPid(rollcall)),
          'MB',
        );
      }
    },
    { ROLLCALL_DNS_TRANSFER_ALLOW: '127.0.0.1' },
  );
}

async function measureTransfer(dns: DnsClient): Promise<void> {
  const socket = dns.connect().end(frameMessage(encodeQuery('', 'AXFR')));
  const start = performance.now();
  const latenciesMs: number[] = [];
  socket.resume();
  while (!socket.closed) {
    latenciesMs.push(await measureDurationMs(() => dns.queryUdp('', 'SOA')));
    await sleep(2);
  }
  assert(socket.bytesRead > AGENT_COUNT * 100, 'The transfer was refused');
  printResult('A zone transfer', performance.now() - start, 'ms');
  printResult('  its size', socket.bytesRead / 1e6, 'MB');
  printResult('  maximum latency of a concurrent query', Math.max(...latenciesMs), 'ms');
}
