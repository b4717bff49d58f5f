import { Injectable, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { Problem } from '../common/problem.js';
import { Settings } from '../platform/config/settings.js';
import { AccessCounters } from './access-counters.js';
import { getClientCertificate } from './client-certificate.js';

/** A kubelet's probes cannot present a certificate. */
const EXEMPT_ROUTES = new Set<string | undefined>(['/healthz', '/readyz']);

/**
 * Enforces mutual TLS. It is a hook, not a guard, so that it covers /docs and runs before the body
 * is read.
 */
@Injectable()
export class MutualTlsHook implements OnModuleInit {
  constructor(
    private readonly settings: Settings,
    private readonly counters: AccessCounters,
    private readonly host: HttpAdapterHost,
  ) {}

  onModuleInit(): void {
    if (!this.settings.identity.tls?.requiresClientCertificate) return;
    const fastify = this.host.httpAdapter.getInstance<FastifyInstance>();
    fastify.addHook('onRequest', (request, reply, done) => {
      if (getClientCertificate(request.socket) || EXEMPT_ROUTES.has(request.routeOptions.url))
        return done();
      this.counters.failures.certificate++;
      // A renewed certificate can only be presented on a new connection.
      reply.header('connection', 'close');
      done(
        new Problem(
          'certificate_required',
          'This route requires an unexpired client certificate from a CA in ROLLCALL_TLS_CLIENT_CA_FILE.',
        ),
      );
    });
  }
}
