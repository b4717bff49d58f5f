import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { Authenticator } from '../../auth/authenticator.js';
import { ADMIN } from '../../auth/scopes.js';
import { isInNetworks, parseAddress } from '../../common/networks.js';
import { Problem } from '../../common/problem.js';
import { Settings } from '../../platform/config/settings.js';

const METRICS_SCOPE = 'metrics';
const PROXY_HEADER = /^(x-forwarded-|forwarded$|x-real-ip$|via$)/;
const ACCESS_DENIED_MESSAGE = `Reading metrics requires the scope "${METRICS_SCOPE}" or "${ADMIN}", or a source address in ROLLCALL_METRICS_ALLOW.`;

/**
 * Metrics include hidden agents, so only the operator's networks and authorised callers may read
 * them.
 */
@Injectable()
export class ScraperGuard implements CanActivate {
  constructor(
    private readonly settings: Settings,
    private readonly authenticator: Authenticator,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<FastifyRequest>();
    if (this.isFromAllowedSource(request)) return true;

    const caller = await this.authenticator.authenticate(request);
    if (caller?.scopes.some((scope) => scope === METRICS_SCOPE || scope === ADMIN)) return true;
    throw new Problem(caller ? 'insufficient_scope' : 'token_required', ACCESS_DENIED_MESSAGE);
  }

  private isFromAllowedSource({ ip, socket, headers }: FastifyRequest): boolean {
    // Requests through a proxy that is not in ROLLCALL_TRUSTED_PROXIES must not be authorised by
    // the proxy's address.
    const isForwarded = Object.keys(headers).some((name) => PROXY_HEADER.test(name));
    if (isForwarded && ip === socket.remoteAddress) return false;
    const address = parseAddress(ip);
    return address !== undefined && isInNetworks(address, this.settings.metrics.scrapers);
  }
}
