import { destination, pino, stdTimeFunctions, type Logger as Pino } from 'pino';
import { getErrorCode, getErrorMessage } from '../../common/problem.js';
import { redactUrlsInJson } from '../../common/redact-urls.js';
import type { Settings } from '../config/settings.js';

export type Logger = Pino;
/** The injection token of the `Logger`. */
export const LOGGER = Symbol('Logger');

/** If stdout is not consumed, lines beyond this buffer size are dropped. */
const MAX_UNWRITTEN_BYTES = 16 * 1024 * 1024;

/** Runs on the serialised line, so that it covers the message, every field and stack traces. */
function redactLine(line: string): string {
  return /[?#@]/.test(line) ? `${JSON.stringify(redactUrlsInJson(JSON.parse(line)))}\n` : line;
}

export function createLogger({ logLevel }: Settings): Logger {
  return pino(
    {
      level: logLevel,
      base: null,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      hooks: { streamWrite: redactLine },
      // Other properties are omitted: a driver's error may contain query parameters or a URL.
      serializers: {
        err: (error: unknown) => ({
          message: getErrorMessage(error),
          code: getErrorCode(error),
          stack: error instanceof Error ? error.stack : undefined,
        }),
      },
    },
    destination({ sync: false, maxLength: MAX_UNWRITTEN_BYTES }),
  );
}
