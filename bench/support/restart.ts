import type { Rollcall } from '../../test/support/rollcall.js';
import { getPid, getResidentMegabytes, pinToCore, SERVER_CORE } from './environment.js';
import { waitForSearchIndex } from './fleet.js';
import { printResult } from './report.js';
import { measureDurationMs } from './timing.js';

const BOOT_TIMEOUT_MS = 600_000;

export interface Restart {
  responseMs: number;
  searchMs: number;
  /** Resident, just after the first search. */
  megabytes: number;
}

export async function measureRestart(rollcall: Rollcall): Promise<Restart> {
  await rollcall.child.kill();
  const responseMs = await measureDurationMs(() => {
    const booted = rollcall.boot(BOOT_TIMEOUT_MS);
    pinToCore(getPid(rollcall), SERVER_CORE);
    return booted;
  });
  const searchMs = responseMs + (await measureDurationMs(() => waitForSearchIndex(rollcall.admin)));
  return { responseMs, searchMs, megabytes: getResidentMegabytes(getPid(rollcall)) };
}

export function printRestart(empty: Restart, full: Restart, agentCount: number): void {
  printResult('From start to the first response', full.responseMs / 1000, 's');
  printResult('From start to the first search', full.searchMs / 1000, 's');
  printResult('  relative to an empty registry', full.searchMs / empty.searchMs, 'x');
  printResult('Resident memory after a restart', full.megabytes, 'MB');
  printResult('  for each agent', ((full.megabytes - empty.megabytes) * 1024) / agentCount, 'KB');
}
