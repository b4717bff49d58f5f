import {
  applyDecorators,
  Catch,
  Inject,
  UseFilters,
  type ArgumentsHost,
  type ExceptionFilter,
  type Type,
} from '@nestjs/common';
import { ApiResponse } from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { LOGGER, type Logger } from '../telemetry/logger.js';
import { FAILURE_DESCRIPTION, toOpenApiSchema } from './openapi.js';
import { ProblemFilter, type ProblemDocument } from './problem.filter.js';

/** JSON-RPC 2.0, section 5.1. */
const PARSE_ERROR = -32_700;
const INVALID_REQUEST = -32_600;
const INTERNAL_ERROR = -32_603;

const rpcErrorSchema = z.object({
  jsonrpc: z.literal('2.0'),
  error: z.object({ code: z.int(), message: z.string() }),
});

/**
 * For a protocol with its own error body. The status, headers and logging are those of
 * `ProblemFilter`.
 */
@Catch()
export abstract class ProtocolErrorFilter implements ExceptionFilter {
  constructor(@Inject(LOGGER) private readonly logger: Logger) {}

  protected abstract buildBody(problem: ProblemDocument): object;

  /** The parameters to add to a `WWW-Authenticate` header. */
  protected listChallengeParameters(_request: FastifyRequest): string[] {
    return [];
  }

  catch(error: unknown, host: ArgumentsHost): void {
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    reply.serializer((problem: ProblemDocument) => {
      reply.type('application/json; charset=utf-8');
      return JSON.stringify(this.buildBody(problem));
    });
    new ProblemFilter(this.logger, this.listChallengeParameters(reply.request)).catch(error, host);
  }
}

/** For errors that occur before the JSON-RPC request is parsed, so `id` is null. */
export class JsonRpcErrorFilter extends ProtocolErrorFilter {
  protected buildBody({ status, code, detail }: ProblemDocument): object {
    const clientErrorCode = code === 'invalid_document' ? PARSE_ERROR : INVALID_REQUEST;
    const error = { code: status >= 500 ? INTERNAL_ERROR : clientErrorCode, message: detail };
    return { jsonrpc: '2.0', id: null, error };
  }
}

export function UseJsonRpcErrors(
  filter: Type<JsonRpcErrorFilter> = JsonRpcErrorFilter,
): MethodDecorator & ClassDecorator {
  const content = { 'application/json': { schema: toOpenApiSchema(rpcErrorSchema) } };
  return applyDecorators(
    UseFilters(filter),
    ApiResponse({ status: 'default', description: FAILURE_DESCRIPTION, content }),
  );
}
