import { RollcallError } from 'a2a-rollcall/client';
import { CommanderError } from 'commander';
import { OperatorError } from '../common/operator-error.js';
import { Problem } from '../common/problem.js';
import { printDiagnostic } from './output.js';

export const EXIT = { ok: 0, failed: 1, usage: 2, notFound: 3, unavailable: 4, drift: 5 } as const;

/** CLI-specific advice that is appended to the error message, by error code. */
const HINTS: Record<string, string> = {
  unreachable: 'Start `rollcall serve`, or set ROLLCALL_URL.',
  invalid_client: 'Check ROLLCALL_CLIENT_ID and ROLLCALL_CLIENT_SECRET, or ROLLCALL_DATA_DIR.',
  invalid_token: 'Get a new ROLLCALL_TOKEN, or unset it and log in as a client.',
  certificate_required: 'Set ROLLCALL_CLIENT_CERT_FILE and ROLLCALL_CLIENT_KEY_FILE.',
  has_live_leases: 'On the command line, that is --force.',
};

function getHint({ code, message }: RollcallError): string {
  if (code === 'unreachable' && /certificate/i.test(message))
    return "If a private CA issued it, set ROLLCALL_CA_FILE or NODE_EXTRA_CA_CERTS to the CA's certificate file.";
  return HINTS[code] ?? '';
}

export function describeClientError(error: RollcallError): string {
  return `${error.message} ${getHint(error)}`.trimEnd();
}

/** Prints `error` to standard error, and returns the exit code for it. */
export function reportFailure(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  if (error instanceof RollcallError) {
    printDiagnostic(`rollcall: ${describeClientError(error)}`);
    if (error.code === 'invalid_settings') return EXIT.usage;
    if (!error.isRefusal) return EXIT.unavailable;
    return error.status === 404 ? EXIT.notFound : EXIT.failed;
  }
  if (error instanceof OperatorError || error instanceof Problem) {
    for (const line of `rollcall: ${error.message}`.split('\n')) printDiagnostic(line);
  } else {
    console.error(error);
  }
  return EXIT.failed;
}
