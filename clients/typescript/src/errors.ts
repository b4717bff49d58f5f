import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';

/** These errors occur before a request is sent, so a retry on another host is safe. */
const CONNECT_ERROR_CODES = new Set([
  'ECONNREFUSED',
  'ENOTFOUND',
  'EAI_AGAIN',
  'UND_ERR_CONNECT_TIMEOUT',
]);

interface ErrorDetails extends ErrorOptions {
  status?: number;
  field?: string;
  retryAfterSeconds?: number;
}

/** `code` is a registry error code, or a client error code such as `unreachable`. */
export class RollcallError extends Error {
  override readonly name = 'RollcallError';
  readonly status?: number;
  /** The invalid parameter, option or card path. */
  readonly field?: string;
  readonly retryAfterSeconds?: number;

  constructor(
    readonly code: string,
    message: string,
    details: ErrorDetails = {},
  ) {
    super(message, details);
    this.status = details.status;
    this.field = details.field;
    this.retryAfterSeconds = details.retryAfterSeconds;
  }

  /** True if the request was rejected, so that an unchanged retry would fail too. */
  get isRefusal(): boolean {
    if (this.status === undefined) return this.code === 'invalid_card';
    // A proxy may respond with 404 while it has no backend.
    if (this.code === 'unexpected_reply') return false;
    return this.status < 500 && this.status !== 408 && this.status !== 429;
  }
}

interface ErrorBody {
  code?: string;
  detail?: string;
  field?: string;
  error?: string;
  error_description?: string;
}

/** Parses a problem document or an OAuth error. Any other body gives `unexpected_reply`. */
export async function readErrorResponse(
  response: IncomingMessage,
  url: string,
): Promise<RollcallError> {
  const { statusCode: status, headers } = response;
  const body = ((await json(response).catch(() => null)) ?? {}) as ErrorBody;
  return new RollcallError(
    body.code ?? body.error ?? 'unexpected_reply',
    body.detail ?? body.error_description ?? `${url} responded with HTTP ${status}.`,
    { status, field: body.field, retryAfterSeconds: parseRetryAfter(headers['retry-after']) },
  );
}

function parseRetryAfter(retryAfter?: string): number | undefined {
  if (!retryAfter) return undefined;
  const seconds = /^\d+$/.test(retryAfter)
    ? Number(retryAfter)
    : (Date.parse(retryAfter) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(seconds, 0);
}

/** True for a 401 or a 403, from the registry or from a proxy in front of it. */
export function isAccessDenied(error: unknown): error is RollcallError {
  return error instanceof RollcallError && (error.status === 401 || error.status === 403);
}

export function toRollcallError(error: unknown): RollcallError {
  if (error instanceof RollcallError) return error;
  return new RollcallError('failed', getErrorMessage(error), { cause: error });
}

/** Uses the root cause, because the message of a `fetch` error is only "fetch failed". */
export function getErrorMessage(error: unknown): string {
  return getRootCause(error).message ?? String(error);
}

export function getErrorCode(error: unknown): string | undefined {
  return getRootCause(error).code;
}

export function isConnectError(error: unknown): boolean {
  const { code = '', syscall } = getRootCause(error);
  return syscall === 'connect' || CONNECT_ERROR_CODES.has(code);
}

function getRootCause(error: unknown): Partial<NodeJS.ErrnoException> {
  const { cause, errors } = (error ?? {}) as Partial<AggregateError>;
  const inner: unknown = cause ?? errors?.[0];
  return inner ? getRootCause(inner) : (error ?? {});
}
