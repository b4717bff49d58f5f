import { createReadStream } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { OperatorError } from '../common/operator-error.js';
import { getErrorCode, getErrorMessage } from '../common/problem.js';
import { readBounded } from '../common/streams.js';
import { compareText } from '../common/text.js';

const MAX_FILE_BYTES = 64 * 1024 * 1024;
const DOCUMENT_FILE = /\.(json|ya?ml)$/i;
const IGNORED_NAME = /^(\..*|node_modules|__MACOSX)$/;
const STANDARD_INPUT = '-';

/** Reads the file at `path`, or standard input if `path` is `-`. */
export async function readInput(path: string, maxBytes = MAX_FILE_BYTES): Promise<Buffer> {
  try {
    return await readBounded(
      path === STANDARD_INPUT ? process.stdin : createReadStream(path),
      maxBytes,
    );
  } catch (error) {
    throw createReadError(path, error);
  }
}

/** Returns `path`, or for a directory its JSON and YAML files, recursively. */
export async function listInputs(path: string): Promise<string[]> {
  if (path === STANDARD_INPUT) return [path];
  try {
    const files = (await stat(path)).isDirectory() ? await findDocumentFiles(path) : [path];
    if (files.length === 0) throw new Error('the directory contains no .json, .yaml or .yml file');
    return files;
  } catch (error) {
    throw createReadError(path, error);
  }
}

/** Follows symbolic links. `visited` contains real paths, to detect cycles. */
async function findDocumentFiles(
  directory: string,
  visited = new Set<string>(),
): Promise<string[]> {
  const realPath = await realpath(directory);
  if (visited.has(realPath)) return [];
  visited.add(realPath);
  const entries = await readdir(directory, { withFileTypes: true });
  const files: string[][] = [];
  for (const entry of entries.sort((a, b) => compareText(a.name, b.name))) {
    if (IGNORED_NAME.test(entry.name)) continue;
    const path = join(directory, entry.name);
    const target = entry.isSymbolicLink() ? await stat(path).catch(() => entry) : entry;
    if (target.isDirectory()) files.push(await findDocumentFiles(path, visited));
    else if (DOCUMENT_FILE.test(entry.name)) files.push([path]);
  }
  return files.flat();
}

function createReadError(path: string, error: unknown): OperatorError {
  const cause = getErrorCode(error) === 'ENOENT' ? 'there is no such file' : getErrorMessage(error);
  return new OperatorError(`Cannot read ${path}: ${cause}.`);
}
