import assert from 'node:assert/strict';
import type { Api } from '../../test/support/api.js';
import type { DnsResponse } from '../../test/support/dns-client.js';
import { sleep } from '../../test/support/wait.js';
import { scrapeMetrics } from '../../test/support/metrics.js';
import { getMedian } from './report.js';

const RUN_COUNT = 5;
/** The sampling interval of Node's event loop monitor, which an idle server reports as its lag. */
const LAG_RESOLUTION_MS = 10;

/** Jobs by name. Each receives `runIndex`, to vary its input. */
export type Jobs = Record<string, (runIndex: number) => Promise<unknown>>;

export async function measureDurationMs(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Prevents an empty response from being measured as a fast answer. */
export async function assertAnswered(response: Promise<DnsResponse>): Promise<void> {
  assert.notEqual((await response).answers.length, 0);
}

/** Returns the server's maximum event loop delay since the previous call, from its metrics. */
export async function measureMaxStallMs(server: Api): Promise<number> {
  await sleep(3 * LAG_RESOLUTION_MS);
  const metrics = await scrapeMetrics(server);
  // After a scrape, the monitor records no delay before its first tick.
  await sleep(3 * LAG_RESOLUTION_MS);
  return getStallMs(metrics);
}

export function getStallMs({
  nodejs_eventloop_lag_max_seconds: seconds = NaN,
}: Record<string, number>): number {
  return Math.max(0, seconds * 1000 - LAG_RESOLUTION_MS);
}

/**
 * Prints each job's first and median duration and maximum event loop stall. `beforeRun` is not
 * timed.
 */
export async function measureJobs(
  server: Api,
  jobs: Jobs,
  beforeRun?: (runIndex: number) => Promise<unknown>,
): Promise<void> {
  printRow('In milliseconds', ['first', 'median', 'stall']);
  await measureMaxStallMs(server);
  for (const [name, job] of Object.entries(jobs)) {
    const durationsMs: number[] = [];
    for (let runIndex = 0; runIndex < RUN_COUNT; runIndex++) {
      await beforeRun?.(runIndex);
      durationsMs.push(await measureDurationMs(() => job(runIndex)));
    }
    const values = [durationsMs[0] ?? NaN, getMedian(durationsMs), await measureMaxStallMs(server)];
    printRow(
      name,
      values.map((ms) => ms.toFixed(ms < 10 ? 1 : 0)),
    );
  }
}

function printRow(name: string, cells: string[]): void {
  console.log(name.padEnd(56) + cells.map((cell) => cell.padStart(8)).join(''));
}
