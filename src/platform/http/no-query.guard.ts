import { SetMetadata, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { validate } from './validation.js';

const READS_OWN_QUERY = 'rollcall:readsOwnQuery';
const emptyQuerySchema = z.strictObject({});

/** Marks a handler that parses the query string itself, without `@Query`. */
export const ReadsOwnQuery = (): MethodDecorator => SetMetadata(READS_OWN_QUERY, true);

/** Rejects any query parameter on a route that has no query schema. */
export class NoQueryGuard implements CanActivate {
  private readonly acceptsQueryByHandler = new Map<unknown, boolean>();

  canActivate(context: ExecutionContext): boolean {
    if (
      !this.acceptsQueryByHandler.getOrInsertComputed(context.getHandler(), () =>
        hasQueryDeclaration(context),
      )
    ) {
      validate(emptyQuerySchema, context.switchToHttp().getRequest<FastifyRequest>().query);
    }
    return true;
  }
}

function hasQueryDeclaration(context: ExecutionContext): boolean {
  const handler = context.getHandler();
  const parameters = Reflect.getMetadata(ROUTE_ARGS_METADATA, context.getClass(), handler.name) as
    object | undefined;
  return (
    Reflect.hasMetadata(READS_OWN_QUERY, handler) ||
    Object.keys(parameters ?? {}).some((key) => key.startsWith(`${RouteParamtypes.QUERY}:`))
  );
}
