import {
  createReadStream,
  createWriteStream,
  fchmodSync,
  fstatSync,
  rmSync,
  statSync,
} from 'node:fs';
import { open, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { constants, createGunzip, createGzip } from 'node:zlib';
import { OperatorError } from '../../common/operator-error.js';
import { getErrorCode, getErrorMessage } from '../../common/problem.js';
import { isDiskFull } from '../../platform/database/errors.js';
import {
  TruncatedExportError,
  createCorruptExportError,
  formatExport,
  parseExport,
  type Export,
} from './format.js';

/** The path that means standard input or output. */
const STANDARD_STREAM = '-';
/** An export contains the token-signing key and other secrets. */
const OWNER_ONLY_MODE = 0o600;
const GROUP_AND_OTHER_BITS = 0o077;
const CHUNK_BYTES = 256 * 1024;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export function assertWritable(path: string, mayOverwrite: boolean): void {
  if (path === STANDARD_STREAM) {
    if (!process.stdout.isTTY) return;
    throw new OperatorError(
      'Cannot write an export to a terminal: it is compressed and contains secrets. Redirect it to a file or a pipe.',
    );
  }
  const existing = statSync(path, { throwIfNoEntry: false });
  if (!existing) return;
  if (!existing.isFile()) {
    throw new OperatorError(`${path} is not a file. Name a file, or - for standard output.`);
  }
  if (!mayOverwrite) throw new OperatorError(`${path} exists. Add --force to overwrite it.`);
}

/**
 * Writes a temporary file, syncs it and renames it to `path`, so a failure preserves an existing
 * file.
 */
export async function writeExport(path: string, data: Export): Promise<void> {
  if (path === STANDARD_STREAM) {
    restrictRedirectedOutput();
    return writeCompressed(data, process.stdout);
  }

  const temporaryPath = `${path}.${process.pid}.partial`;
  const removeTemporaryFile = (): void => rmSync(temporaryPath, { force: true });
  const handleSignal = (signal: NodeJS.Signals): void => {
    removeTemporaryFile();
    process.kill(process.pid, signal);
  };
  for (const signal of STOP_SIGNALS) process.once(signal, handleSignal);
  try {
    await writeCompressed(
      data,
      createWriteStream(temporaryPath, { flags: 'wx', mode: OWNER_ONLY_MODE, flush: true }),
    );
    await rename(temporaryPath, path);
    const directory = await open(dirname(path));
    await directory.sync().finally(() => directory.close());
  } catch (error) {
    removeTemporaryFile();
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    const cause = isDiskFull(error) ? 'its disk is full.' : getErrorMessage(error);
    throw new OperatorError(`Cannot write ${path}: ${cause}`);
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, handleSignal);
  }
}

export function readExport(path: string): Promise<Export> {
  if (path === STANDARD_STREAM && process.stdin.isTTY) {
    throw new OperatorError('Cannot read an export from a terminal. Use a pipe or a file path.');
  }
  return parseExport(readDecompressed(path));
}

/** A shell creates the target of `>` with its umask, which usually makes it world-readable. */
function restrictRedirectedOutput(): void {
  const { fd } = process.stdout;
  const stats = fstatSync(fd);
  if (!stats.isFile() || (stats.mode & GROUP_AND_OTHER_BITS) === 0) return;
  try {
    fchmodSync(fd, OWNER_ONLY_MODE);
  } catch (error) {
    throw new OperatorError(
      `Standard output is a file that other users can access, and setting its mode to 0600 failed: ${getErrorMessage(error)}. Redirect to a file that you own, or use a pipe.`,
    );
  }
}

function writeCompressed(data: Export, output: Writable): Promise<void> {
  const gzip = createGzip({ level: constants.Z_BEST_SPEED, chunkSize: CHUNK_BYTES });
  return pipeline(formatExport(data), gzip, output);
}

async function* readDecompressed(path: string): AsyncGenerator<string> {
  const input = path === STANDARD_STREAM ? process.stdin : createReadStream(path);
  const gunzip = createGunzip({ chunkSize: CHUNK_BYTES });
  input.on('error', (error: Error) => gunzip.destroy(error));
  try {
    yield* input.pipe(gunzip).setEncoding('utf8');
  } catch (error) {
    throw toReadError(path, error);
  }
}

function toReadError(path: string, error: unknown): OperatorError {
  const message = getErrorMessage(error);
  if (getErrorCode(error) === 'Z_BUF_ERROR') return new TruncatedExportError();
  if (message === 'incorrect header check') {
    return new OperatorError(
      'The input is not in gzip format, which `rollcall export` writes. If it was decompressed, gzip it again.',
    );
  }
  if (getErrorCode(error) === 'Z_DATA_ERROR')
    return createCorruptExportError(`gzip reports "${message}"`);
  return new OperatorError(`Cannot read ${path}: ${message}`);
}
