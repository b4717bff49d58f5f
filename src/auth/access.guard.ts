import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { ANONYMOUS_VIEWER, type Viewer } from '../domain/agents/access.js';
import { Problem } from '../common/problem.js';
import { Authenticator } from './authenticator.js';
import { TOKEN_HINT, type Caller, type GuardedRequest } from './caller.js';
import { extractNamespace } from './namespaces/namespace-parameter.js';
import { NamespaceSelector } from './namespaces/namespace-selector.js';
import { createInsufficientScopeError, type RouteAccess } from './permission.js';
import { RateLimiter } from './rate-limiter.js';
import { RequestQuotas } from './request-quotas.js';
import { hasScope, READ } from './scopes.js';
import { getSourceKey } from './source-key.js';

/** Authenticates the caller, checks the route's permission and namespace, and applies the rate limit. */
@Injectable()
export class AccessGuard implements CanActivate {
  constructor(
    private readonly selector: NamespaceSelector,
    private readonly authenticator: Authenticator,
    private readonly limiter: RateLimiter,
    private readonly quotas: RequestQuotas,
  ) {}

  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    const request = context.switchToHttp().getRequest<GuardedRequest>();
    // A hook may have called `authorize` already, which must not charge the caller twice.
    const isAuthorized = Object.hasOwn(request, 'viewer');
    return isAuthorized || this.authorize(request, request.routeOptions.config as RouteAccess);
  }

  /** Sets `request.viewer`, or throws. Returns a promise only if it must wait. */
  authorize(request: GuardedRequest, access: RouteAccess): boolean | Promise<boolean> {
    if (access.permission === 'anyone') return this.authorizeAnonymous(request, access);
    const caller = this.authenticator.authenticate(request);
    if (caller instanceof Promise)
      return caller.then((verified) => this.authorizeCaller(request, access, verified));
    return caller
      ? this.authorizeCaller(request, access, caller)
      : this.authorizeAnonymous(request, access);
  }

  private authorizeCaller(
    request: GuardedRequest,
    { permission, unmetered, namespaces }: RouteAccess,
    caller: Caller,
  ): boolean | Promise<boolean> {
    if (!unmetered) this.limiter.chargeRequest(caller.id);
    if (!hasScope(caller.scopes, permission) && permission !== 'authenticated') {
      throw createInsufficientScopeError(caller.id, permission);
    }
    const admit = (viewer: Viewer): boolean => {
      request.caller = caller;
      request.viewer = viewer;
      if (!unmetered) this.quotas.acquireSlots(request);
      return true;
    };
    if (!namespaces) return admit(caller);
    const name = extractNamespace(request, namespaces);
    const viewer = this.selector.selectForCaller(caller, permission === READ, name);
    return viewer instanceof Promise ? viewer.then(admit) : admit(viewer);
  }

  private authorizeAnonymous(request: GuardedRequest, access: RouteAccess): boolean {
    request.viewer = this.getAnonymousViewer(request, access);
    if (!access.unmetered) this.limiter.chargeRequest(`from ${getSourceKey(request.ip)}`);
    if (access.permission === READ) this.quotas.acquireSlots(request);
    return true;
  }

  private getAnonymousViewer(
    request: GuardedRequest,
    { permission, namespaces = 'one' }: RouteAccess,
  ): Viewer {
    if (permission === 'anyone') return ANONYMOUS_VIEWER;
    if (permission === READ)
      return this.selector.selectForAnonymous(extractNamespace(request, namespaces));
    const scope = permission === 'authenticated' ? '' : ` with the scope "${permission}"`;
    throw new Problem('token_required', `This route requires a token${scope}. ${TOKEN_HINT}`);
  }
}
