import { Command } from 'commander';
import type { ImportOptions } from '../operations/backup/import.js';
import { printDiagnostic } from './output.js';
import { describeContents, getDatabaseLocation, withProgress } from './transfer.js';

export function importCommand(): Command {
  return new Command('import')
    .description('restore an export to the database at DATABASE_URL or in ROLLCALL_DATA_DIR')
    .argument('<file>', 'from `rollcall export`, or - for standard input')
    .option('--replace', 'discard the existing data')
    .action(runImport);
}

async function runImport(path: string, options: ImportOptions): Promise<void> {
  const { readExport } = await import('../operations/backup/export-file.js');
  const { importInto } = await import('../operations/backup/import.js');
  const { describeDatabase } = await import('../platform/database/errors.js');
  const location = await getDatabaseLocation();

  const file = await readExport(path);
  await withProgress(file, (data) => importInto(location, data, options));
  const { header } = file;
  printDiagnostic(
    `Imported ${describeContents(header)}, as of ${header.exportedAt}, into ${describeDatabase(location)}.`,
  );
  printDiagnostic(
    'The admin secret is not part of an export. To keep it, set ROLLCALL_ADMIN_SECRET to it.',
  );
}
