import { Command } from 'commander';
import { printDiagnostic } from './output.js';
import { describeContents, getDatabaseLocation, withProgress } from './transfer.js';

export function exportCommand(): Command {
  return new Command('export')
    .description(
      'back up the database at DATABASE_URL or in ROLLCALL_DATA_DIR, even while it is served',
    )
    .argument('<file>', 'such as rollcall.jsonl.gz, or - for standard output; it contains secrets')
    .option('--force', 'overwrite the file')
    .action(runExport);
}

async function runExport(path: string, { force = false }: { force?: boolean }): Promise<void> {
  const { assertWritable, writeExport } = await import('../operations/backup/export-file.js');
  const { withExport } = await import('../operations/backup/export.js');
  const { describeDatabase } = await import('../platform/database/errors.js');
  const location = await getDatabaseLocation();
  assertWritable(path, force);

  await withExport(location, async (snapshot) => {
    await withProgress(snapshot, (data) => writeExport(path, data));
    printDiagnostic(
      `Exported ${describeContents(snapshot.header)} from ${describeDatabase(location)}.`,
    );
  });
}
