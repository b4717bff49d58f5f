import type { CanActivate, ExecutionContext } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { assertStorable, type Json } from '../../domain/cards/document.js';

/** Rejects a path or query parameter that Postgres cannot store, on every route. */
export class StorableUrlGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const { url, params, query } = context.switchToHttp().getRequest<FastifyRequest>();
    // The HTTP parser rejects control characters, so only percent-decoding can produce such text.
    if (url.includes('%')) {
      assertStorable(params as Json);
      assertStorable(query as Json);
    }
    return true;
  }
}
