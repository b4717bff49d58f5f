import { createParamDecorator, type ExecutionContext } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import type { Viewer } from '../domain/agents/access.js';
import { Problem } from '../common/problem.js';

export const TOKEN_HINT =
  'Request a token from POST /oauth2/token or `rollcall token`, and send it as "Authorization: Bearer <token>".';

export interface Identity extends Viewer {
  readonly id: string;
  readonly owner: string;
  readonly readNamespaces: readonly string[];
}

/** An identity with a verified credential. */
export interface Caller extends Identity {
  /** Milliseconds since the epoch. */
  readonly expiresAt: number;
  /** True if the credential was revoked after it was verified. */
  isRevoked(): boolean;
  /** Set if `agents:read` is only implied. Read routes use this viewer, which has no `owner`. */
  readonly impliedReader?: Viewer;
  /** Set if the token's audience limits it to this route. */
  readonly allowedRoute?: string;
}

export interface GuardedRequest extends FastifyRequest {
  viewer: Viewer;
  /** Undefined for an anonymous request. */
  caller?: Caller;
}

/** The `Caller`, or on a route that requires `agents:read`, the `Viewer`. */
export const CurrentCaller = createParamDecorator(
  (_: unknown, context: ExecutionContext) =>
    context.switchToHttp().getRequest<GuardedRequest>().viewer,
);

export function isCallerValid(caller: Caller): boolean {
  return Date.now() < caller.expiresAt && !caller.isRevoked();
}

export function createInvalidTokenError(reason: string): Problem {
  return new Problem('invalid_token', `The token is not valid (${reason}). ${TOKEN_HINT}`);
}

export function canReadNamespace(identity: Identity, name: string): boolean {
  return identity.isAdmin || name === identity.namespace || identity.readNamespaces.includes(name);
}
