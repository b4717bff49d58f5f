import { Injectable } from '@nestjs/common';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host.js';
import { AuthGuard } from '@nestjs/passport';
import type { FastifyRequest } from 'fastify';
import { LRUCache } from 'lru-cache';
import { getErrorMessage, Problem } from '../common/problem.js';
import { AccessCounters } from './access-counters.js';
import { createInvalidTokenError, isCallerValid, type Caller } from './caller.js';
import { getClientCertificate } from './client-certificate.js';
import { ExternalIdentities } from './external/external-identities.js';

const MAX_CACHED_TOKEN_CHARACTERS = 32 * 1024 * 1024;

/** Passport tries the strategies in order, until one returns a caller or throws. */
class TokenGuard extends AuthGuard(['external-jwt', 'jwt']) {
  override handleRequest<User>(error: unknown, caller: User | false, reasons: unknown[]): User {
    if (caller) return caller;
    throw error ?? createInvalidTokenError(getErrorMessage(reasons.at(-1)));
  }
}

/** Resolves a token or a client certificate to a `Caller`. */
@Injectable()
export class Authenticator {
  private readonly tokenGuard = new TokenGuard();
  /** Cached because signature verification costs several times as much as a query. */
  private readonly callerByHeader = new LRUCache<string, Caller>({
    maxSize: MAX_CACHED_TOKEN_CHARACTERS,
    sizeCalculation: (_, header) => header.length,
  });

  constructor(
    private readonly externalIdentities: ExternalIdentities,
    private readonly counters: AccessCounters,
  ) {}

  /** Returns undefined for an anonymous request, and a promise only if a token is not cached. */
  authenticate(request: FastifyRequest): Caller | undefined | Promise<Caller> {
    const header = request.headers.authorization;
    if (header === undefined) return this.authenticateCertificate(request);
    const cached = this.callerByHeader.get(header);
    return cached && isCallerValid(cached) && isRouteAllowed(cached, request)
      ? cached
      : this.verifyToken(request, header);
  }

  private async verifyToken(request: FastifyRequest, header: string): Promise<Caller> {
    try {
      await this.tokenGuard.canActivate(new ExecutionContextHost([request]));
      const { user } = request as FastifyRequest & { user: Caller };
      if (!isRouteAllowed(user, request))
        throw createInvalidTokenError(
          `its "aud" is not an audience in ROLLCALL_IDENTITY_FILE, so only ${user.allowedRoute} accepts it`,
        );
      this.callerByHeader.set(header, user);
      return user;
    } catch (error) {
      this.callerByHeader.delete(header);
      if (error instanceof Problem && error.status === 401) this.counters.failures.token++;
      throw error;
    }
  }

  private authenticateCertificate({ socket, headers }: FastifyRequest): Caller | undefined {
    const certificate = getClientCertificate(socket);
    // A browser sends its certificate automatically, including on cross-site requests.
    const site = headers['sec-fetch-site'];
    if (!certificate || site === 'cross-site' || site === 'same-site') return undefined;
    return this.externalIdentities.certificates.getCaller(certificate);
  }
}

function isRouteAllowed({ allowedRoute }: Caller, request: FastifyRequest): boolean {
  return allowedRoute === undefined || allowedRoute === request.routeOptions.url;
}
