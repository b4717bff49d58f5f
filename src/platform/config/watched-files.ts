import { readFile, stat } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { OperatorError } from '../../common/operator-error.js';
import { getErrorMessage } from '../../common/problem.js';
import type { Logger } from '../telemetry/logger.js';

const POLL_INTERVAL_MS = 1000;
const MAX_FILE_BYTES = 1024 * 1024;

/** Reads the file at `path`, which is the value of `setting`. */
export async function readSettingFile(setting: string, path: string): Promise<Buffer> {
  try {
    const stats = await stat(path);
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size > MAX_FILE_BYTES)
      throw new Error(`its size is ${stats.size} bytes; the maximum is ${MAX_FILE_BYTES}`);
    return await readFile(path);
  } catch (error) {
    throw new OperatorError(`Cannot read ${setting} (${path}): ${getErrorMessage(error)}`);
  }
}

interface WatchOptions<Contents> {
  /** The name of the files in log messages. */
  name: string;
  /** The contents that are currently applied. */
  contents: Contents;
  read(): Promise<Contents>;
  /** Throws if `contents` is invalid. The last valid contents then stay in use. */
  apply(contents: Contents): void;
}

/**
 * Polls files and applies each change, until the returned function is called. It compares contents
 * because Kubernetes updates a mounted file by replacing a parent symlink, which fs.watch misses.
 */
export function watchFiles<Contents>(options: WatchOptions<Contents>, logger: Logger): () => void {
  let lastContents = options.contents;
  let lastErrorMessage: string | undefined;

  const poll = async (): Promise<void> => {
    try {
      const contents = await options.read();
      if (isDeepStrictEqual(contents, lastContents)) return;
      lastContents = contents;
      options.apply(contents);
      lastErrorMessage = undefined;
      logger.info(`Reloaded ${options.name}`);
    } catch (error) {
      const cause = getErrorMessage(error);
      if (cause !== lastErrorMessage)
        logger.error({ cause }, `Cannot reload ${options.name}; keeping the last valid version`);
      lastErrorMessage = cause;
    } finally {
      timer.refresh();
    }
  };
  const timer = setTimeout(() => void poll(), POLL_INTERVAL_MS).unref();
  return () => clearTimeout(timer);
}
