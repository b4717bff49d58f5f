import { getErrorCode, getErrorMessage } from './problem.js';

/** An error that the operator can correct. It is printed without a stack trace. */
export class OperatorError extends Error {
  override readonly name = 'OperatorError';
}

/** Describes a failure to bind `port`. `settingName` is the setting that configures the port. */
export function createListenError(
  error: unknown,
  host: string,
  port: number,
  settingName: string,
): OperatorError {
  const cause = getErrorCode(error) === 'EADDRINUSE' ? 'it is in use' : getErrorMessage(error);
  return new OperatorError(
    `Cannot listen on port ${port} of ${host}: ${cause}. Check ${settingName} and ROLLCALL_HOST.`,
  );
}
