import { Injectable } from '@nestjs/common';
import { PassportStrategy } from '@nestjs/passport';
import { ExtractJwt, Strategy } from 'passport-jwt';
import { Problem } from '../common/problem.js';
import { LogFollower } from '../platform/change-log/log-follower.js';
import type { Caller } from './caller.js';
import { isUnexpired, type Client } from './client.js';
import { ClientsService } from './clients.service.js';
import { toNamespaceMembers } from './namespaces/namespace.js';
import { ADMIN, hasScope, inferOwnerAccess } from './scopes.js';
import { SessionsService } from './sessions.service.js';
import {
  TOKEN_ALGORITHM,
  TOKEN_AUDIENCE,
  TOKEN_ISSUER,
  TokenIssuer,
  type TokenClaims,
} from './token-issuer.js';

interface TokenContext {
  client: Client;
  /** The earlier expiry of the token and its session, in epoch milliseconds. */
  expiresAt: number;
}

/** Accepts the built-in issuer's tokens. */
@Injectable()
export class JwtStrategy extends PassportStrategy(Strategy) {
  constructor(
    issuer: TokenIssuer,
    private readonly sessions: SessionsService,
    private readonly clients: ClientsService,
    private readonly follower: LogFollower,
  ) {
    super({
      jwtFromRequest: ExtractJwt.fromAuthHeaderAsBearerToken(),
      // jsonwebtoken accepts a KeyObject, although the types of passport-jwt omit it.
      secretOrKeyProvider: (_request, _token, done) =>
        done(null, issuer.publicKey as unknown as Buffer),
      algorithms: [TOKEN_ALGORITHM],
      issuer: TOKEN_ISSUER,
      audience: TOKEN_AUDIENCE,
    });
  }

  async validate(claims: TokenClaims): Promise<Caller> {
    // The client or the session may not have been replicated to this replica yet.
    await this.follower.find(() =>
      typeof this.resolveTokenContext(claims) === 'string' ? undefined : true,
    );
    const context = this.resolveTokenContext(claims);
    if (typeof context === 'string') throw new Problem('invalid_token', context);

    const { client, expiresAt } = context;
    const { sub, sid } = claims;
    const granted = claims.scope.split(' ');
    // Drops the scopes that were removed from the client after the token was issued.
    const scopes = granted.filter((scope) => hasScope(client.scopes, scope));
    const hasOwnerAccess = claims.owner_access ?? inferOwnerAccess(granted);
    const reader = { canReadInternal: true, isAdmin: false, scopes, ...toNamespaceMembers(client) };
    return {
      ...reader,
      id: client.id,
      owner: client.owner,
      isAdmin: scopes.includes(ADMIN),
      impliedReader: hasOwnerAccess ? undefined : reader,
      expiresAt,
      isRevoked: () =>
        this.clients.get(sub) !== client || (sid !== undefined && !this.sessions.getSession(sid)),
    };
  }

  /** Returns an error message if the token's client or session is no longer valid. */
  private resolveTokenContext({ sub, exp, nonce, sid }: TokenClaims): TokenContext | string {
    const client = this.clients.get(sub);
    if (client?.nonce !== nonce) return "The token's client has been deleted.";
    if (sid === undefined) return { client, expiresAt: exp * 1000 };
    const session = this.sessions.getSession(sid);
    if (!session || !isUnexpired(session, Date.now())) return "The token's session has ended.";
    return { client, expiresAt: Math.min(exp * 1000, Date.parse(session.expiresAt)) };
  }
}
