import { applyDecorators } from '@nestjs/common';
import { RouteConfig } from '@nestjs/platform-fastify';
import { ApiBearerAuth, ApiExtension, ApiQuery } from '@nestjs/swagger';
import type { RouteOptions } from 'fastify';
import { Problem } from '../common/problem.js';
import { OPENAPI_ROUTES } from '../platform/http/openapi.js';
import type { NamespaceParameter } from './namespaces/namespace-parameter.js';
import { READ, WRITE, type BuiltInScope } from './scopes.js';

/**
 * The scope that a route requires. `authenticated` accepts any caller; `anyone` requires no token.
 */
export type Permission = BuiltInScope | 'authenticated' | 'anyone';

export interface RouteAccess {
  permission: Permission;
  /** True if the handler applies the rate limit itself, or the route has no rate limit. */
  unmetered?: boolean;
  /** The default is `one` on a route that requires `agents:read` or `agents:write`. */
  namespaces?: NamespaceParameter;
}

declare module 'fastify' {
  interface FastifyContextConfig extends Partial<RouteAccess> {}
}

export function Requires(
  permission: Permission,
  options: Omit<RouteAccess, 'permission'> = {},
): MethodDecorator {
  const { namespaces = permission === READ || permission === WRITE ? 'one' : undefined } = options;
  return applyDecorators(
    RouteConfig({ permission, ...options, namespaces } satisfies RouteAccess),
    ...(namespaces ? [DocumentsNamespace(namespaces)] : []),
    ApiExtension('x-permission', permission),
    ...(permission === 'anyone' ? [] : [ApiBearerAuth()]),
  );
}

function DocumentsNamespace(parameter: NamespaceParameter): MethodDecorator {
  const wildcardHint = parameter === 'many' ? ' `*` is all that the caller may read.' : '';
  const description = `Defaults to the caller's own.${wildcardHint}`;
  return ApiQuery({ name: 'namespace', required: false, type: String, description });
}

/** The advice depends on where the caller's scopes are defined. Only external ids have a slash. */
export function createInsufficientScopeError(callerId: string, scope: string): Problem {
  const advice = callerId.includes('/')
    ? `An admin can grant it to "${callerId}" in the identity file (ROLLCALL_IDENTITY_FILE).`
    : `An admin can grant it with \`rollcall clients update ${callerId}\`.`;
  const detail = `This route requires the scope "${scope}", which the caller does not have.`;
  return new Problem('insufficient_scope', `${detail} ${advice}`);
}

/** Called as each route is registered, so that startup fails if one declares no permission. */
export function assertPermissionDeclared({
  method,
  url,
  config,
}: Pick<RouteOptions, 'method' | 'url' | 'config'>): void {
  if (config?.permission || OPENAPI_ROUTES.test(url)) return;
  throw new Error(`${String(method)} ${url} declares no permission. Add @Requires().`);
}
