import { Command } from 'commander';
import { printDiagnostic } from './output.js';
import { getDatabaseLocation } from './transfer.js';

export function migrateCommand(): Command {
  return new Command('migrate')
    .description('apply pending migrations to the database at DATABASE_URL or in ROLLCALL_DATA_DIR')
    .action(runMigrate);
}

async function runMigrate(): Promise<void> {
  const { createDatabaseError, describeDatabase } = await import('../platform/database/errors.js');
  const { migrateDatabase } = await import('../platform/database/migrate.js');
  const { prepareConnection } = await import('../platform/database/session.js');
  const location = await getDatabaseLocation();

  const { config, embedded } = await prepareConnection(location);
  try {
    const { schema, appliedNames } = await migrateDatabase(config);
    for (const name of appliedNames) printDiagnostic(`Applied ${name}.`);
    printDiagnostic(`The schema "${schema.name}" of ${describeDatabase(location)} is up to date.`);
  } catch (error) {
    throw createDatabaseError('migrate', location, error);
  } finally {
    await embedded?.stop();
  }
}
