import assert from 'node:assert/strict';
import { sleep } from '../test/support/wait.js';
import { MockEndpoints } from './support/endpoints.js';
import { registerFleet, buildFleetRegistration } from './support/fleet.js';
import { compareHttpsProbes } from './support/https-probes.js';
import { printResult } from './support/report.js';
import { measureCoreUtilization, withEnvironment } from './support/environment.js';

const ENDPOINT_COUNT = 10_000;
const HANGING_COUNT = 1000;
const WINDOW_MS = 12_000;

export async function run(): Promise<void> {
  await compareHttpsProbes();
  await measurePlainProbes();
}

async function measurePlainProbes(): Promise<void> {
  const lastProbedAt = new Map<number, number>();
  let hangingCount = 0;
  let stats = { probeCount: 0, maxGapMs: 0 };

  const endpoints = await MockEndpoints.start((index) => {
    if (index < hangingCount) return false;
    const now = performance.now();
    stats = {
      probeCount: stats.probeCount + 1,
      maxGapMs: Math.max(stats.maxGapMs, now - (lastProbedAt.get(index) ?? now)),
    };
    lastProbedAt.set(index, now);
    return true;
  });

  await withEnvironment(async (environment) => {
    const { admin } = environment.rollcall;
    await registerFleet(admin, ENDPOINT_COUNT, (index) => ({
      ...buildFleetRegistration(index, ENDPOINT_COUNT),
      endpoint: endpoints.getUrl(index),
      probe: 'a2a',
    }));
    await sleep(WINDOW_MS);

    for (hangingCount of [0, HANGING_COUNT]) {
      stats = { probeCount: 0, maxGapMs: 0 };
      endpoints.cardRequestCount = 0;
      const cores = await measureCoreUtilization(() => sleep(WINDOW_MS));
      const { probing } = (await admin.get('/status')).body as { probing: { lagMs: number } };
      const { total } = (await admin.get('/agents?status=healthy&limit=1')).body as {
        total: number;
      };
      assert(
        total >= ENDPOINT_COUNT - hangingCount,
        `Expected at least ${ENDPOINT_COUNT - hangingCount} healthy agents, got ${total}`,
      );

      printResult(
        `${ENDPOINT_COUNT} endpoints at 10 s, ${hangingCount} of them hanging: probes answered`,
        stats.probeCount / (WINDOW_MS / 1000),
        'per second',
      );
      printResult('  card requests', endpoints.cardRequestCount / (WINDOW_MS / 1000), 'per second');
      printResult('  maximum lag behind the schedule', probing.lagMs, 'ms');
      printResult('  maximum gap between probes (jitter allows 11 s)', stats.maxGapMs / 1000, 's');
      printResult('  CPU, with Postgres', cores, 'cores');
    }
  });
}
