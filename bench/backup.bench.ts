import assert from 'node:assert/strict';
import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { runCliCommand } from '../test/support/exports.js';
import { PostgresServer } from '../test/support/postgres-server.js';
import { Rollcall } from '../test/support/rollcall.js';
import { registerFleet } from './support/fleet.js';
import { printResult } from './support/report.js';

const FLEET_SIZES = [100, 10_000];

export async function run(): Promise<void> {
  for (const size of FLEET_SIZES) {
    const directory = await mkdtemp(join(tmpdir(), 'rollcall-bench-'));
    const postgres = await PostgresServer.create();
    try {
      await measureBackup(size, directory, postgres.url);
    } finally {
      await postgres.remove();
      await rm(directory, { recursive: true });
    }
  }
}

async function measureBackup(size: number, directory: string, url: string): Promise<void> {
  const file = join(directory, 'export.jsonl.gz');
  const postgres = { DATABASE_URL: url };
  const embedded = { ROLLCALL_DATA_DIR: join(directory, 'data') };
  const measureCommand = async (
    label: string,
    args: string[],
    env: Record<string, string>,
  ): Promise<void> => {
    const start = performance.now();
    await runCliCommand(args, env);
    printResult(`${size} agents: ${label}`, (performance.now() - start) / 1000, 's');
  };

  let leaseId = '';
  await withServer(postgres, async ({ admin }) => {
    [leaseId = ''] = (await registerFleet(admin, size)).leases;
    await measureCommand('export from Postgres', ['export', file], postgres);
  });
  printResult(`${size} agents: export file size`, (await stat(file)).size / 1e6, 'MB');
  await measureCommand('import into Postgres', ['import', file, '--replace'], postgres);
  await measureCommand('import into a new embedded database', ['import', file], embedded);

  await withServer(embedded, async ({ admin }) => {
    const exported = measureCommand(
      'export from a running embedded database',
      ['export', file, '--force'],
      embedded,
    );
    const [renewalMs, lookupMs] = await Promise.all([
      measureMaxLatencyMs(exported, () => admin.put(`/leases/${leaseId}`)),
      measureMaxLatencyMs(exported, () => admin.get('/agents?limit=1')),
    ]);
    printResult(`${size} agents: maximum renewal latency during export`, renewalMs, 'ms');
    printResult(`${size} agents: maximum lookup latency during export`, lookupMs, 'ms');
  });
}

async function withServer(
  env: Record<string, string>,
  work: (rollcall: Rollcall) => Promise<void>,
): Promise<void> {
  const rollcall = await Rollcall.start({ ...env, ROLLCALL_RATE_LIMIT: '0' });
  await work(rollcall).finally(() => rollcall.child.kill('SIGTERM'));
}

async function measureMaxLatencyMs(
  until: Promise<void>,
  request: () => Promise<{ status: number }>,
): Promise<number> {
  let maxLatencyMs = 0;
  while (await Promise.race([until, sleep(10, true)])) {
    const start = performance.now();
    assert.equal((await request()).status, 200);
    maxLatencyMs = Math.max(maxLatencyMs, performance.now() - start);
  }
  return maxLatencyMs;
}
