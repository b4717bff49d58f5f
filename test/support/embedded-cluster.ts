import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from './processes.js';

export const MEBIBYTE = 1024 * 1024;
const STAT_BLOCK_BYTES = 512;
const RELEASED_DIRECTORY_ARCHIVE = 'test/fixtures/stored-data/0.1.0/embedded.tar.xz';

export interface OfflineOptions {
  /** Advances the transaction id counter by about this count before the statements run. */
  skippedXidCount?: number;
  /** Ends with SIGKILL instead of a shutdown checkpoint. */
  shouldCrash?: boolean;
}

export function getClusterPath(dataDirectory: string, ...segments: string[]): string {
  return join(dataDirectory, 'database', 'postgres', ...segments);
}

/** Allocated size, as `du` reports it. A file that is deleted during the scan counts as 0. */
export function getDiskUsageMebibytes(directory: string): number {
  const blockCounts = readdirSync(directory, { recursive: true, encoding: 'utf8' }).map(
    (path) => statSync(join(directory, path), { throwIfNoEntry: false })?.blocks ?? 0,
  );
  return (blockCounts.reduce((sum, count) => sum + count, 0) * STAT_BLOCK_BYTES) / MEBIBYTE;
}

/**
 * Runs `statements` on a stopped server's cluster, in PGlite with default settings and no
 * maintenance, as release 0.1.0 did. Returns the rows of the last one.
 */
export async function runOffline<Row>(
  dataDirectory: string,
  statements: string[],
  options: OfflineOptions = {},
): Promise<Row[]> {
  const request = { clusterDirectory: getClusterPath(dataDirectory), statements, ...options };
  const driver = new Child(process.execPath, [
    'test/support/pglite-driver.js',
    JSON.stringify(request),
  ]);
  const { stdout, stderr } = await driver.result();
  if (!stdout) throw new Error(`The PGlite driver failed: ${stderr.slice(-2000)}`);
  return JSON.parse(stdout) as Row[];
}

export function extractReleasedDirectory(dataDirectory: string): void {
  mkdirSync(dataDirectory, { recursive: true });
  execFileSync('tar', ['-xf', RELEASED_DIRECTORY_ARCHIVE, '-C', dataDirectory]);
}

/**
 * Creates a 0.1.0 data directory with a table `bloat` of about `mebibytes`, and as much WAL. Every
 * hundredth row is live, so truncating the file's tail cannot shrink it.
 */
export async function createBloatedDirectory(
  dataDirectory: string,
  mebibytes: number,
  options: OfflineOptions,
): Promise<{ liveRowCount: number }> {
  extractReleasedDirectory(dataDirectory);
  const statements = [
    'CREATE TABLE bloat (id int PRIMARY KEY, padding text)',
    `INSERT INTO bloat SELECT id, repeat('x', 980) FROM generate_series(1, ${mebibytes * 1000}) AS id`,
    'DELETE FROM bloat WHERE id % 100 <> 0',
  ];
  await runOffline(dataDirectory, statements, options);
  return { liveRowCount: mebibytes * 10 };
}
