import { Inject, Injectable } from '@nestjs/common';
import { z } from 'zod';
import { LogFollower } from '../platform/change-log/log-follower.js';
import { LOGGER, type Logger } from '../platform/telemetry/logger.js';
import { AccessCounters } from './access-counters.js';
import { findSecret, type Client } from './client.js';
import { ClientsService } from './clients.service.js';
import { RateLimiter } from './rate-limiter.js';
import { grantScopes, grantsOwnerAccess } from './scopes.js';
import { allowsOwnerAccess, parseCode } from './session.js';
import { SessionsService } from './sessions.service.js';
import { getSourceKey } from './source-key.js';
import { TokenBuckets } from './token-buckets.js';
import { TOKEN_LIFETIME_SECONDS, TokenIssuer, type TokenGrant } from './token-issuer.js';
import { LINK_GRANT, OAuthError, type SessionRequest, type TokenRequest } from './token-request.js';

const MAX_FAILURE_BURST = 10;
const FAILURE_REFILL_SECONDS = 6;
/** A secret of this length cannot be brute-forced, so it is accepted even while throttled. */
const MIN_STRONG_SECRET_LENGTH = 32;

export const tokenResponseSchema = z.object({
  access_token: z.string(),
  token_type: z.literal('Bearer'),
  expires_in: z.int(),
  scope: z.string(),
  refresh_token: z.string().optional().describe('Present only for a session.'),
});
export type TokenResponse = z.infer<typeof tokenResponseSchema>;

interface AuthenticatedClient {
  client: Client;
  clientSecretHash: string;
}

/** Exchanges a client's secret for a token, and throttles failed logins. */
@Injectable()
export class LoginService {
  private readonly failures = new TokenBuckets(1 / FAILURE_REFILL_SECONDS, MAX_FAILURE_BURST);

  constructor(
    private readonly clients: ClientsService,
    private readonly sessions: SessionsService,
    private readonly issuer: TokenIssuer,
    private readonly limiter: RateLimiter,
    private readonly counters: AccessCounters,
    private readonly follower: LogFollower,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  async login(request: TokenRequest | SessionRequest, ip: string): Promise<TokenResponse> {
    if ('grant' in request) return this.exchangeSessionCode(request, ip);
    const { client, clientSecretHash } = await this.authenticateClient(request, ip);
    this.chargeTokenRequest(client.id);
    const scopes = grantScopes(client.scopes, request.scopes);
    const hasOwnerAccess = grantsOwnerAccess(client.scopes, request.scopes);
    const grant = { client, scopes, hasOwnerAccess, resource: request.resource };
    if (!request.opensSession) return this.issueToken(grant);

    // Only granted scopes are stored, so that the request cannot inflate the session. An empty list
    // means all of the client's scopes, so an empty grant is stored as `['']`.
    const limits =
      request.scopes.length > 0
        ? { scopes: scopes.length > 0 ? scopes : [''], hasOwnerAccess }
        : {};
    const refreshToken = await this.sessions.openSession(client, clientSecretHash, limits);
    const response = await this.issueToken({ ...grant, sessionId: parseCode(refreshToken).id });
    return { ...response, refresh_token: refreshToken };
  }

  private async exchangeSessionCode(
    { grant, code, scopes, resource }: SessionRequest,
    ip: string,
  ): Promise<TokenResponse> {
    // `code` cannot be brute-forced, but an invalid one costs a change log read.
    this.limiter.chargeRequest(`sessions ${getSourceKey(ip)}`);
    const isLink = grant === LINK_GRANT;
    const found = await (isLink
      ? this.sessions.redeemLink(code)
      : this.sessions.resumeSession(code));
    if (found) {
      const { client, session, refreshToken } = found;
      this.chargeTokenRequest(client.id);
      const sessionScopes = grantScopes(client.scopes, session.scopes ?? []);
      const response = await this.issueToken({
        client,
        scopes: grantScopes(sessionScopes, scopes),
        hasOwnerAccess: allowsOwnerAccess(session) && grantsOwnerAccess(sessionScopes, scopes),
        sessionId: session.id,
        resource,
      });
      return { ...response, refresh_token: refreshToken };
    }
    this.counters.failures.secret++;
    const reason = isLink
      ? 'The sign-in link has expired or has been used.'
      : 'The session has ended.';
    throw new OAuthError(400, 'invalid_grant', reason);
  }

  /** Uses a separate bucket: a rate-limited client still needs tokens to renew its leases. */
  private chargeTokenRequest(clientId: string): void {
    this.limiter.chargeRequest(`tokens ${clientId}`);
  }

  private async issueToken(grant: TokenGrant): Promise<TokenResponse> {
    const { token, scope } = await this.issuer.issueToken(grant);
    return {
      access_token: token,
      token_type: 'Bearer',
      expires_in: TOKEN_LIFETIME_SECONDS,
      scope,
    };
  }

  private async authenticateClient(
    { clientId, secrets }: TokenRequest,
    ip: string,
  ): Promise<AuthenticatedClient> {
    const matchSecret = (candidates: string[]): AuthenticatedClient | undefined => {
      const client = this.clients.get(clientId);
      const stored = client && findSecret(client, candidates, Date.now());
      return client && stored && { client, clientSecretHash: stored.hash };
    };
    // The attempt is charged before any `await`, so that concurrent attempts cannot share one
    // bucket token.
    const source = getSourceKey(ip);
    const key = `${source} ${clientId.slice(0, 128)}`;
    const isThrottled = this.failures.getWaitSeconds(key) > 0;
    const localMatch = matchSecret(
      isThrottled ? secrets.filter(({ length }) => length >= MIN_STRONG_SECRET_LENGTH) : secrets,
    );
    if (localMatch) return localMatch;

    const waitSeconds = this.failures.takeToken(key);
    if (waitSeconds > 0) {
      this.counters.failures.secret++;
      this.counters.rateLimited++;
      throw new OAuthError(
        429,
        'slow_down',
        `Too many failed logins; retry in ${waitSeconds} s.`,
        waitSeconds,
      );
    }
    this.limiter.chargeRequest(`failures ${source}`);
    // The client or its secret may not have been replicated to this replica yet.
    const client = await this.follower.find(() => matchSecret(secrets));
    if (client) return client;

    this.counters.failures.secret++;
    this.logger.warn({ ip, client: this.clients.get(clientId)?.id }, 'A login failed');
    throw new OAuthError(401, 'invalid_client', 'The client id or secret is invalid.');
  }
}
