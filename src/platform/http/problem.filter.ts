import { maxHeaderSize, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { Catch, HttpException, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { MAX_CARD_BYTES } from '../../domain/cards/limits.js';
import {
  getErrorCode,
  getErrorMessage,
  Problem,
  PROBLEM_CODES,
  type ProblemCode,
} from '../../common/problem.js';
import { quote } from '../../common/text.js';
import type { Logger } from '../telemetry/logger.js';

export const PROBLEM_MEDIA_TYPE = 'application/problem+json';

export const problemSchema = z
  .object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    code: z.enum(PROBLEM_CODES),
    detail: z.string(),
    field: z.string().optional(),
  })
  .meta({ id: 'Problem' });

export type ProblemDocument = z.infer<typeof problemSchema>;

const MALFORMED_REQUEST_DOCUMENT = toDocument(
  new Problem('invalid_request', 'The request is not valid HTTP.'),
);
const DOCUMENT_BY_PARSER_ERROR: Record<string, ProblemDocument> = {
  HPE_HEADER_OVERFLOW: toDocument({
    status: 431,
    code: 'too_large',
    message: `The URL and the headers exceed the maximum total size of ${maxHeaderSize} bytes.`,
  }),
  ERR_HTTP_REQUEST_TIMEOUT: toDocument({
    status: 408,
    code: 'invalid_request',
    message: 'The request was not received in full before the request timeout.',
  }),
};

/** RFC 6750, section 3. */
const CHALLENGES: Partial<Record<ProblemCode, string>> = {
  token_required: 'Bearer realm="rollcall"',
  invalid_token: 'Bearer realm="rollcall", error="invalid_token"',
  insufficient_scope: 'Bearer realm="rollcall", error="insufficient_scope"',
};

/** Maps every error to an HTTP response with an RFC 9457 problem document. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(
    private readonly logger: Logger,
    private readonly challengeParameters: string[] = [],
  ) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const http = host.switchToHttp();
    this.send(error, http.getRequest(), http.getResponse());
  }

  send(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const problem = toProblem(error, request);
    const { status, code, cause, retryAfterSeconds } = problem;
    const route = request.routeOptions.url;
    if (code === 'internal_error')
      this.logger.error({ err: error, route }, 'Request failed with an internal error');
    if (code === 'database_unavailable') {
      this.logger.warn(
        { cause: getErrorMessage(cause), route },
        'Request failed: the database is unavailable',
      );
    }
    if (CHALLENGES[code])
      reply.header('www-authenticate', [CHALLENGES[code], ...this.challengeParameters].join(', '));
    if (retryAfterSeconds !== undefined) reply.header('retry-after', retryAfterSeconds);
    reply.status(status).type(PROBLEM_MEDIA_TYPE).send(toDocument(problem));
  }
}

/** Responds to input that Node's HTTP parser rejected, for which no request object exists. */
export function handleClientError(error: Error, socket: Duplex): void {
  const document =
    DOCUMENT_BY_PARSER_ERROR[getErrorCode(error) ?? ''] ?? MALFORMED_REQUEST_DOCUMENT;
  const body = JSON.stringify(document);
  const headerLines = [
    `HTTP/1.1 ${document.status} ${document.title}`,
    `content-type: ${PROBLEM_MEDIA_TYPE}`,
    `content-length: ${Buffer.byteLength(body)}`,
    'connection: close',
  ];
  if (socket.writable) socket.write(`${headerLines.join('\r\n')}\r\n\r\n${body}`);
  socket.destroy();
}

function toDocument({
  status,
  code,
  message,
  field,
}: Pick<Problem, 'status' | 'code' | 'message' | 'field'>): ProblemDocument {
  const title = STATUS_CODES[status] ?? 'Error';
  return { type: 'about:blank', title, status, code, detail: message, field };
}

function toProblem(error: unknown, { method, url }: FastifyRequest): Problem {
  if (error instanceof Problem) return error;
  const status =
    error instanceof HttpException
      ? error.getStatus()
      : (error as { statusCode?: number }).statusCode;
  if (status === 404) {
    return new Problem(
      'not_found',
      `There is no route ${method} ${quote(url.split('?')[0] ?? '')}. See /docs.`,
    );
  }
  if (status === 413) {
    return new Problem(
      'too_large',
      `The request body is too large. The maximum size of a card is ${MAX_CARD_BYTES} bytes.`,
    );
  }
  if (status && status >= 400 && status < 500)
    return new Problem('invalid_request', getErrorMessage(error));
  return new Problem('internal_error', "Rollcall failed. The cause is in the server's log.");
}
