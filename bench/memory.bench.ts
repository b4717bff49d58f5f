// Compares the estimate that ROLLCALL_MAX_MEMORY_MB limits with the memory that a replica really uses.
import assert from 'node:assert/strict';
import { COSTLY_REGISTRATIONS } from '../test/support/costly-registrations.js';
import { waitUntil } from '../test/support/wait.js';
import type { Rollcall } from '../test/support/rollcall.js';
import { buildFleetRegistration, waitForSearchIndex } from './support/fleet.js';
import { printResult } from './support/report.js';
import { getPeakMegabytes, getPid, withEnvironment } from './support/environment.js';
import { buildVariedRegistration } from './support/varied-fleet.js';

const MIB = 1024 * 1024;
const HEAP_MB = process.env.BENCH_HEAP_MB ?? '256';
const CONCURRENCY = 8;
/** Makes the server print its memory usage, after full collections, on SIGUSR2. */
const REPORTER = `process.on('SIGUSR2', () => { gc(); gc(); console.error(JSON.stringify(process.memoryUsage())); })`;

const SHAPES: Record<string, (index: number) => object> = {
  ordinary: (index) => buildFleetRegistration(index, 100_000),
  varied: buildVariedRegistration,
  ...COSTLY_REGISTRATIONS,
};

export async function run(): Promise<void> {
  const names = process.env.BENCH_SHAPES?.split(',') ?? Object.keys(SHAPES);
  const NODE_OPTIONS = `--max-old-space-size=${HEAP_MB} --expose-gc --import=data:text/javascript,${encodeURIComponent(REPORTER)}`;
  for (const name of names) {
    const createBody = SHAPES[name];
    assert(
      createBody,
      `Unknown shape "${name}" in BENCH_SHAPES. Valid names: ${Object.keys(SHAPES).join(', ')}.`,
    );
    await withEnvironment(({ rollcall }) => measureShape(rollcall, name, createBody), {
      NODE_OPTIONS,
      ROLLCALL_MAX_MEMORY_MB: process.env.BENCH_MEMORY_MB ?? '',
    });
  }
}

async function measureShape(
  rollcall: Rollcall,
  name: string,
  createBody: (index: number) => object,
): Promise<void> {
  const empty = await readMemoryUsage(rollcall);
  printResult(
    `${name}: registrations up to the limit`,
    await fillToLimit(rollcall, createBody),
    '',
  );
  const { text } = await rollcall.admin.get('/metrics');
  printResult(
    '  estimate',
    Number(/^rollcall_agent_memory_bytes (.+)/m.exec(text)?.[1]) / MIB,
    'MB',
  );

  for (const phase of ['after filling', 'after a restart']) {
    if (phase === 'after a restart') await rollcall.child.kill().then(() => rollcall.boot());
    await waitForSearchIndex(rollcall.admin);
    const { heapUsed, arrayBuffers } = await readMemoryUsage(rollcall);
    printResult(`  ${phase}: heap growth`, (heapUsed - empty.heapUsed) / MIB, 'MB');
    printResult('    growth outside the heap', (arrayBuffers - empty.arrayBuffers) / MIB, 'MB');
    printResult('    peak resident memory', getPeakMegabytes(getPid(rollcall)), 'MB');
  }
}

/** Returns how many registrations were accepted. */
async function fillToLimit(
  { admin }: Rollcall,
  createBody: (index: number) => object,
): Promise<number> {
  let [nextIndex, acceptedCount] = [0, 0];
  const registerUntilRejected = async (): Promise<void> => {
    for (;;) {
      const { status, text } = await admin.post('/agents', createBody(nextIndex++));
      if (status === 409) return;
      assert(status < 300, text);
      acceptedCount++;
    }
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, registerUntilRejected));
  return acceptedCount;
}

async function readMemoryUsage({ child }: Rollcall): Promise<NodeJS.MemoryUsage> {
  const offset = child.stderr.length;
  child.process.kill('SIGUSR2');
  return waitUntil(() => JSON.parse(child.stderr.slice(offset)) as NodeJS.MemoryUsage);
}
