import { getErrorCode, getErrorMessage } from '../../common/problem.js';
import { truncate } from '../../common/text.js';

export type OutboundFailure =
  | 'egress_forbidden'
  | 'host_not_found'
  | 'connection_refused'
  | 'connection_closed'
  | 'tls_error'
  | 'timeout'
  | 'reply_too_large'
  | 'bad_redirect'
  | 'token_unavailable'
  | 'network_error';

const MAX_MESSAGE_LENGTH = 300;
const FAILURE_BY_CODE: [RegExp, OutboundFailure][] = [
  [/^(ENOTFOUND|EAI_)/, 'host_not_found'],
  [/^ECONNREFUSED$/, 'connection_refused'],
  [/^(ECONNRESET|EPIPE|UND_ERR_SOCKET)$/, 'connection_closed'],
  [/^ETIMEDOUT$|_TIMEOUT$/, 'timeout'],
  [/^too_large$/, 'reply_too_large'],
  [/TLS|SSL|CERT|^UNABLE_TO_/, 'tls_error'],
];

export class OutboundError extends Error {
  override readonly name = 'OutboundError';

  constructor(
    readonly failure: OutboundFailure,
    message: string,
  ) {
    super(message);
  }

  static from(error: unknown): OutboundError {
    if (error instanceof OutboundError) return error;
    const code = getErrorCode(error) ?? '';
    const cause = code === 'ERR_HTTP2_STREAM_CANCEL' && (error as Error).cause;
    if (cause) return OutboundError.from(cause);
    const [, failure = 'network_error'] =
      FAILURE_BY_CODE.find(([pattern]) => pattern.test(code)) ?? [];
    const [firstLine = ''] = (describeOpenSslError(error) ?? getErrorMessage(error)).split('\n');
    return new OutboundError(failure, truncate(firstLine, MAX_MESSAGE_LENGTH));
  }
}

/** The message of such an error is an OpenSSL log line, with a thread id and a source location. */
function describeOpenSslError(error: unknown): string | undefined {
  const { library, reason } = Object(error) as { library?: unknown; reason?: unknown };
  return library && typeof reason === 'string' ? `the TLS connection failed: ${reason}` : undefined;
}
