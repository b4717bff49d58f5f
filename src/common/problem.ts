/**
 * The HTTP status of each error code that a caller can receive. The codes are a public contract.
 */
const STATUS_BY_CODE = {
  invalid_request: 400,
  invalid_document: 400,
  unknown_field: 400,
  invalid_cursor: 400,
  token_required: 401,
  invalid_token: 401,
  certificate_required: 403,
  insufficient_scope: 403,
  not_owner: 403,
  namespace_forbidden: 403,
  refused_by_rule: 403,
  signature_required: 403,
  card_rejected: 403,
  foreign_origin: 403,
  not_found: 404,
  lease_not_found: 404,
  already_exists: 409,
  agent_id_conflict: 409,
  has_live_leases: 409,
  namespace_not_empty: 409,
  limit_reached: 409,
  too_large: 413,
  invalid_card: 422,
  invalid_signature: 422,
  keys_not_found: 422,
  source_unreadable: 422,
  no_endpoint: 422,
  card_not_found: 422,
  egress_forbidden: 422,
  rate_limited: 429,
  internal_error: 500,
  overloaded: 503,
  database_unavailable: 503,
  issuer_unavailable: 503,
  index_building: 503,
  card_unavailable: 503,
} as const;

export type ProblemCode = keyof typeof STATUS_BY_CODE;

export const PROBLEM_CODES = Object.keys(STATUS_BY_CODE) as ProblemCode[];

interface ProblemOptions extends ErrorOptions {
  /** The invalid parameter, option or card path. */
  field?: string;
  retryAfterSeconds?: number;
}

export class Problem extends Error {
  override readonly name = 'Problem';
  readonly status: number;
  readonly field?: string;
  readonly retryAfterSeconds?: number;

  constructor(
    readonly code: ProblemCode,
    detail: string,
    options: ProblemOptions = {},
  ) {
    super(detail, options);
    this.status = STATUS_BY_CODE[code];
    this.field = options.field;
    this.retryAfterSeconds = options.retryAfterSeconds;
  }
}

/** True if `error` is a `Problem` with a 4xx status. */
export function isClientError(error: unknown): error is Problem {
  return error instanceof Problem && error.status < 500;
}

/** A diagnostic for the caller that does not fail the request. */
export interface Warning {
  code: string;
  path: string;
  message: string;
}

export function getErrorMessage(error: unknown): string {
  // Node reports a failed connection to a dual-stack host as an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return getErrorMessage(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** Returns the `code` property that Node, undici and pg set on their errors. */
export function getErrorCode(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}
