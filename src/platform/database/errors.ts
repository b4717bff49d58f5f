import { DatabaseError } from 'pg';
import { OperatorError } from '../../common/operator-error.js';
import { getErrorCode, getErrorMessage, Problem } from '../../common/problem.js';
import type { DatabaseLocation } from './location.js';

/** SQLSTATE classes: data exception, integrity violation, program limit. */
const DATA_ERROR_SQLSTATE = /^(22|23|54)/;
/** Class 42 (malformed query), except undefined objects: those are missing during a restore. */
const QUERY_ERROR_SQLSTATE = /^42(?!P01|883|704)/;
const RETRY_AFTER_SECONDS = 2;
const INVALID_PASSWORD_SQLSTATE = '28P01';
const READ_ONLY_SQLSTATE = '25006';
const UNTRUSTED_CERTIFICATE_CODE = /SELF_SIGNED|^UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/;
/** The message from pg when `connectionTimeoutMillis` passes. */
const CONNECT_TIMEOUT_MESSAGE = 'timeout expired';
export const INVALID_URL_MESSAGE =
  'it is not a valid URL. Percent-encode any of : / ? # @ % in the password.';
/** The message from pg when the server requires a password and the URL has none. */
const MISSING_PASSWORD_MESSAGE = /client password must be/;
/**
 * The SQLSTATE for a full disk, and the system error codes for a full disk and an exceeded quota.
 */
const DISK_FULL_CODES = new Set(['53100', 'ENOSPC', 'EDQUOT']);

/** True if Postgres rejected a value, so that the batch might succeed without it. */
export function isDataError(error: unknown): boolean {
  return error instanceof DatabaseError && DATA_ERROR_SQLSTATE.test(error.code ?? '');
}

/**
 * Wraps `error` in a retryable `database_unavailable`, unless it is a `Problem` or a data or query
 * error.
 */
export function toUnavailableError(error: unknown): unknown {
  if (error instanceof Problem || !isOutage(error)) return error;
  const detail = describeOutage(error);
  return new Problem('database_unavailable', `${detail} Retry in ${RETRY_AFTER_SECONDS} seconds.`, {
    retryAfterSeconds: RETRY_AFTER_SECONDS,
    cause: error,
  });
}

/** False for a data or query error, and for any `Problem` other than `database_unavailable`. */
export function isOutage(error: unknown): boolean {
  if (error instanceof Problem) return error.code === 'database_unavailable';
  if (!(error instanceof DatabaseError)) return true;
  return !isDataError(error) && !QUERY_ERROR_SQLSTATE.test(error.code ?? '');
}

function describeOutage(error: unknown): string {
  if (isDiskFull(error)) return "The database's disk is full.";
  return isReadOnlyError(error) ? 'The database is read-only.' : 'The database is not available.';
}

export function isReadOnlyError(error: unknown): boolean {
  return getErrorCode(unwrapProblem(error)) === READ_ONLY_SQLSTATE;
}

function unwrapProblem(error: unknown): unknown {
  return error instanceof Problem ? (error.cause ?? error) : error;
}

export function isDiskFull(error: unknown): boolean {
  return DISK_FULL_CODES.has(getErrorCode(error) ?? '');
}

/** Describes the database without its URL, which may contain a password. */
export function describeDatabase({ databaseUrl, dataDir }: DatabaseLocation): string {
  return databaseUrl ? 'the database at DATABASE_URL' : `the database in ${dataDir}`;
}

/** Creates the operator-facing error for a failure of `operation` on the database. */
export function createDatabaseError(
  operation: string,
  location: DatabaseLocation,
  error: unknown,
): OperatorError {
  if (error instanceof OperatorError) return error;
  return new OperatorError(
    `Cannot ${operation} ${describeDatabase(location)}: ${describeDatabaseError(error)}`,
    {
      cause: error,
    },
  );
}

export function describeDatabaseError(failure: unknown): string {
  const error = unwrapProblem(failure);
  const message = getErrorMessage(error);
  if (isDiskFull(error)) return 'its disk is full. Free some space, and try again.';
  if (MISSING_PASSWORD_MESSAGE.test(message))
    return 'it asks for a password, and the URL has none.';
  if (getErrorCode(error) === INVALID_PASSWORD_SQLSTATE) {
    return `${message}. Check the user and the password, and percent-encode any of : / ? # @ % in them.`;
  }
  if (UNTRUSTED_CERTIFICATE_CODE.test(getErrorCode(error) ?? ''))
    return `its certificate is not trusted (${message}). Set sslrootcert to the file of its CA.`;
  if (message === CONNECT_TIMEOUT_MESSAGE)
    return 'the connection timed out. If the server is slow to resume, raise connect_timeout.';
  return message;
}
