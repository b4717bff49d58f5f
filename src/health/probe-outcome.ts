import type { IncomingHttpHeaders } from 'node:http';

/** A longer `Retry-After` is reduced to this, since it delays the detection of a failure. */
export const MAX_RETRY_AFTER_MS = 120_000;

/** The evaluation of a probe's response. */
export interface ProbeOutcome {
  passed: boolean;
  reason: string;
  message: string;
  /** The response does not prove that an agent answers. `passed` applies if no card is served. */
  isUndecided?: true;
  /** The failure may be caused by the request's protocol version. */
  mayBeVersionMismatch?: true;
  /** Set if the probe was throttled, which is evidence of neither health nor failure. */
  retryAfterMs?: number;
}

export function createFailure(reason: string, message: string): ProbeOutcome {
  // An outage of the token endpoint is evidence of neither health nor failure.
  if (reason === 'token_unavailable') return { passed: false, reason, message, retryAfterMs: 0 };
  return { passed: false, reason, message };
}

export function createThrottledOutcome(headers: IncomingHttpHeaders): ProbeOutcome {
  return {
    ...createFailure('http_429', 'The endpoint throttled the probe, so the status is unchanged.'),
    retryAfterMs: parseRetryAfterMs(headers, Date.now()),
  };
}

/** Reads `Retry-After`, as seconds or a date, or gRPC's equivalent. Returns 0 if it is invalid. */
export function parseRetryAfterMs(
  headers: IncomingHttpHeaders,
  nowMs: number,
  maxMs = MAX_RETRY_AFTER_MS,
): number {
  const value = String(headers['retry-after'] ?? '').trim();
  // A date is compared with the server's own `Date`, so that clock skew has no effect.
  const delayMs = /^[\d.+-]+$/.test(value)
    ? Number(value) * 1000
    : Date.parse(value) - (Date.parse(String(headers.date)) || nowMs);
  const pushbackMs = Number(headers['grpc-retry-pushback-ms']);
  return Math.min(Math.max(delayMs || pushbackMs || 0, 0), maxMs);
}

/** A redirect is a failure: it may lead to a sign-in page that returns 200. */
export function evaluateHttpResponse(status: number, headers: IncomingHttpHeaders): ProbeOutcome {
  if (status === 429) return createThrottledOutcome(headers);
  return { passed: isSuccessStatus(status), reason: `http_${status}`, message: `HTTP ${status}` };
}

export function isSuccessStatus(status: number): boolean {
  return status >= 200 && status < 300;
}
