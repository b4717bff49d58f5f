import { createHash } from 'node:crypto';
import { existsSync, statfsSync } from 'node:fs';
import { appendFile, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { TEMPLATE_FILE } from '../../build/platform/database/embedded/cluster-template.js';
import { readMigrations } from '../../build/platform/database/migrate.js';
import setUpProcesses from './global-setup.js';

const CACHE_DIRECTORY = resolve('.cache', 'migrated');
const MEMORY_DIRECTORY = '/dev/shm';
const MIN_FREE_BYTES = 2 ** 30;
/** Every boot zeroes the buffers, which are 128 MB by default. */
const POSTGRES_SETTINGS = 'shared_buffers = 16MB\n';

/** Sets the variables that `createMigratedDatabase` reads. */
export default async function setUp() {
  setUpProcesses();
  if (process.env.TEST_DATABASE_URL) return;
  const inputs = JSON.stringify([TEMPLATE_FILE, POSTGRES_SETTINGS, await readMigrations()]);
  const directory = join(CACHE_DIRECTORY, createHash('sha256').update(inputs).digest('hex'));
  if (!existsSync(directory)) await createMigratedDirectory(directory);
  process.env.TEST_MIGRATED_DATA_DIR = directory;
  process.env.TEST_DATA_ROOT ??= hasMemoryFileSystem() ? MEMORY_DIRECTORY : tmpdir();
}

/** The result has tables, but no signing key or other rows that a server creates. */
async function createMigratedDirectory(directory) {
  const { Database } = await import('../../build/platform/database/database.js');
  await rm(CACHE_DIRECTORY, { recursive: true, force: true });
  await mkdir(CACHE_DIRECTORY, { recursive: true });
  const dataDir = await mkdtemp(join(CACHE_DIRECTORY, 'partial-'));
  const database = await Database.open({ dataDir }, console);
  // Otherwise every server would vacuum and analyse the catalogs that the migrations changed.
  await database.query({ text: 'VACUUM ANALYZE' });
  await database.close();
  await appendFile(join(dataDir, 'database/postgres/postgresql.auto.conf'), POSTGRES_SETTINGS);
  await rename(dataDir, directory);
}

function hasMemoryFileSystem() {
  if (!existsSync(MEMORY_DIRECTORY)) return false;
  const { bavail, bsize } = statfsSync(MEMORY_DIRECTORY);
  return bavail * bsize >= MIN_FREE_BYTES;
}
