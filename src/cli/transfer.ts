import type { Batch, Export, Header } from '../operations/backup/format.js';
import type { DatabaseLocation } from '../platform/database/location.js';
import { ProgressBar } from './progress.js';

/** Returns the database that `rollcall serve` would open in this environment. */
export async function getDatabaseLocation(): Promise<DatabaseLocation> {
  const { Settings } = await import('../platform/config/settings.js');
  // Only a server needs the secret. A misspelt setting is still rejected, because it could select
  // the wrong database.
  return new Settings({ ...process.env, ROLLCALL_ADMIN_SECRET: 'unused' });
}

/** Shows a progress bar while `consume` reads the rows. */
export async function withProgress(
  { header, batches }: Export,
  consume: (data: Export) => Promise<void>,
): Promise<void> {
  const progress = new ProgressBar(countRows(header.tables));
  async function* trackBatches(): AsyncGenerator<Batch> {
    for await (const batch of batches) {
      yield batch;
      batch.lines.forEach(() => progress.advance());
    }
  }
  try {
    await consume({ header, batches: trackBatches() });
  } finally {
    progress.finish();
  }
}

export function describeContents({ tables }: Header): string {
  const agents = countRows(tables.filter(({ name }) => name === 'agents'));
  return `${agents} agent(s) in ${countRows(tables)} rows`;
}

function countRows(tables: Header['tables']): number {
  return tables.reduce((sum, { rows }) => sum + rows, 0);
}
