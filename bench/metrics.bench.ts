import assert from 'node:assert/strict';
import { scrapeMetrics } from '../test/support/metrics.js';
import { getCapabilityName, registerFleet } from './support/fleet.js';
import { getMedian, printResult } from './support/report.js';
import { withEnvironment } from './support/environment.js';

const AGENT_COUNT = Number(process.env.BENCH_AGENTS ?? 100_000);
const WATCHED_CAPABILITY_COUNT = 200;
const SCRAPE_COUNT = 50;

export function run(): Promise<void> {
  const watched = Array.from({ length: WATCHED_CAPABILITY_COUNT }, (_, index) =>
    getCapabilityName(index),
  );
  return withEnvironment(
    async ({ rollcall: { admin, anonymous } }) => {
      await registerFleet(admin, AGENT_COUNT);
      const durationsMs: number[] = [];
      while (durationsMs.length < SCRAPE_COUNT) {
        const start = performance.now();
        const metrics = await scrapeMetrics(anonymous);
        durationsMs.push(performance.now() - start);
        assert.equal(metrics['rollcall_agents{status="healthy",trust="unsigned"}'], AGENT_COUNT);
      }
      printResult(`Scrape of /metrics, ${AGENT_COUNT} agents`, getMedian(durationsMs), 'ms');
      printResult('  maximum', Math.max(...durationsMs), 'ms');
    },
    { ROLLCALL_METRICS_CAPABILITIES: watched.join() },
  );
}
