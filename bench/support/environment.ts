import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { PostgresServer } from '../../test/support/postgres-server.js';
import { Rollcall } from '../../test/support/rollcall.js';

/** The servers and their database share `SERVER_CORE`. The load generator runs on `LOAD_CORE`. */
export const SERVER_CORE = '0';
export const LOAD_CORE = '1';

export interface BenchEnvironment {
  rollcall: Rollcall;
  postgres: PostgresServer;
}

/** Runs `measure` against Rollcall on a durable Postgres, with default settings but no rate limit. */
export async function withEnvironment<T>(
  measure: (environment: BenchEnvironment) => Promise<T>,
  env: Record<string, string> = {},
): Promise<T> {
  pinToCore(process.pid, LOAD_CORE);
  const postgres = await PostgresServer.create(['taskset', '-c', SERVER_CORE]);
  try {
    const rollcall = await Rollcall.start({
      DATABASE_URL: postgres.url,
      ROLLCALL_RATE_LIMIT: '0',
      ...env,
    });
    try {
      pinToCore(getPid(rollcall), SERVER_CORE);
      return await measure({ rollcall, postgres });
    } finally {
      await rollcall.stop();
    }
  } finally {
    await postgres.remove();
  }
}

export function pinToCore(pid: number, core: string): void {
  execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', core, String(pid)]);
}

export function getPid({ child }: Rollcall): number {
  return child.process.pid as number;
}

export function getResidentMegabytes(pid: number): number {
  return readProcMegabytes(`/proc/${pid}/status`, 'VmRSS');
}

export function getPeakMegabytes(pid: number): number {
  return readProcMegabytes(`/proc/${pid}/status`, 'VmHWM');
}

/** The proportional set size of `pid` and its children, which counts shared pages once. */
export function getProcessTreeMegabytes(pid: number): number {
  return listProcessTree(pid)
    .map((processId) => readProcMegabytes(`/proc/${processId}/smaps_rollup`, 'Pss'))
    .reduce((total, megabytes) => total + megabytes);
}

function listProcessTree(pid: number): number[] {
  const children = execFileSync('pgrep', ['--parent', String(pid)], { encoding: 'utf8' });
  return [pid, ...children.trim().split('\n').map(Number)];
}

/** The CPU time of `pid` and its running children. */
export function getProcessTreeCpuMs(pid: number): number {
  return listProcessTree(pid).reduce((total, processId) => total + getCpuMs(processId), 0);
}

/** The CPU time of all threads of `pid`, or of one thread. `/proc` counts it in units of 10 ms. */
export function getCpuMs(pid: number, threadId?: number): number {
  const stat = readFileSync(`/proc/${pid}${threadId ? `/task/${threadId}` : ''}/stat`, 'utf8');
  const [userTicks, systemTicks] = stat.slice(stat.lastIndexOf(')')).split(' ').slice(12);
  return 10 * (Number(userTicks) + Number(systemTicks));
}

function readProcMegabytes(file: string, field: string): number {
  return (
    Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(readFileSync(file, 'utf8'))?.[1]) / 1024
  );
}

/**
 * Returns the utilization of `SERVER_CORE` during `work`, from 0 to 1. Assumes an otherwise idle
 * machine.
 */
export async function measureCoreUtilization(work: () => Promise<unknown>): Promise<number> {
  const getIdleMs = (): number => cpus()[Number(SERVER_CORE)]?.times.idle ?? NaN;
  const [start, idleBefore] = [performance.now(), getIdleMs()];
  await work();
  return 1 - (getIdleMs() - idleBefore) / (performance.now() - start);
}
