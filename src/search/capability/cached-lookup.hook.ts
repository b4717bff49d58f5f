import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, onRequestHookHandler } from 'fastify';
import { AccessGuard } from '../../auth/access.guard.js';
import type { GuardedRequest } from '../../auth/caller.js';
import type { RouteAccess } from '../../auth/permission.js';
import { sendRawWithEtag } from '../../platform/http/etag-body.js';
import { ResponseCache } from './response-cache.js';

/**
 * Answers `GET /agents` from `ResponseCache` before Nest's pipeline, which would cost more than the
 * lookup. It runs after every other `onRequest` hook, and applies the same `AccessGuard`.
 */
@Injectable()
export class CachedLookupHook {
  constructor(
    private readonly guard: AccessGuard,
    private readonly cache: ResponseCache,
    { httpAdapter }: HttpAdapterHost,
  ) {
    httpAdapter.getInstance<FastifyInstance>().addHook('onRoute', (route) => {
      if (route.url === '/agents' && route.method === 'GET')
        route.onRequest = this.createHook(route.config as RouteAccess);
    });
  }

  private createHook(access: RouteAccess): onRequestHookHandler {
    return (fastifyRequest, reply, done) => {
      const request = fastifyRequest as GuardedRequest;
      const sendIfCached = (): void => {
        const body = this.cache.get(request.viewer, request.url);
        if (body) sendRawWithEtag(request, reply, body);
        else done();
      };
      const authorization = this.guard.authorize(request, access);
      if (authorization instanceof Promise) authorization.then(sendIfCached).catch(done);
      else sendIfCached();
    };
  }
}
