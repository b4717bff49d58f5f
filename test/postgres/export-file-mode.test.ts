import { statSync } from 'node:fs';
import { join } from 'node:path';
import { extractReleasedDirectory } from '../support/embedded-cluster.js';
import { unpackExport } from '../support/exports.js';
import { Child } from '../support/processes.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const { directory: temporaryDirectory } = useTemporaryDirectory();

test('an export that the shell redirects to a file gets mode 0600, whatever the umask', async () => {
  const dataDirectory = join(temporaryDirectory, 'data');
  const path = join(temporaryDirectory, 'export.jsonl.gz');
  extractReleasedDirectory(dataDirectory);
  const script = 'umask 022; "$0" bin/rollcall.js export - > "$1"';
  const shell = new Child('sh', ['-c', script, process.execPath, path], {
    ROLLCALL_DATA_DIR: dataDirectory,
  });

  expect(await shell.result()).toMatchObject({ code: 0 });
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(() => unpackExport(path)).not.toThrow();
});
