import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Creates a temporary directory for the tests of one file. */
export function useTemporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'rollcall-test-'));
  afterAll(() => rmSync(directory, { recursive: true, force: true }));

  /** Replaces the file `name` atomically and returns its path. An object is written as JSON. */
  function write(name: string, contents: string | object): string {
    const path = join(directory, name);
    writeFileSync(
      `${path}.new`,
      typeof contents === 'string' ? contents : JSON.stringify(contents),
    );
    renameSync(`${path}.new`, path);
    return path;
  }
  return { directory, write };
}
