import { errors, jwtVerify, type JWTVerifyGetKey, type JWTVerifyResult } from 'jose';
import { getErrorMessage, Problem } from '../../common/problem.js';
import type { Caller } from '../caller.js';
import { MCP_ROUTE } from '../resource-indicator.js';
import type { SignInIssuer } from '../session.schemas.js';
import { mapClaimsToIdentity } from './claim-mapping.js';
import type { IssuerConfig } from './identity-file.js';
import { REFETCH_COOLDOWN_MS, type IssuerKeys } from './issuer-keys.js';
import { classifyToken } from './token-type.js';

/** Asymmetric only. */
const ALGORITHMS = ['RS', 'PS', 'ES']
  .flatMap((family) => ['256', '384', '512'].map((bits) => family + bits))
  .concat('EdDSA', 'Ed25519');
/** The maximum by which the issuer's clock may be ahead of the local clock. */
const CLOCK_SKEW_SECONDS = 60;

/** Verifies the tokens of one OIDC provider or Kubernetes cluster. */
export class ExternalIssuer {
  /** Set once the identity file has changed, so that cached tokens are verified again. */
  isSuperseded = false;

  constructor(
    readonly config: IssuerConfig,
    readonly keys: IssuerKeys,
    /** Accepted in addition to `config.audience`, on the MCP route only. */
    private readonly mcpAudiences: string[],
  ) {}

  async authenticateToken(token: string): Promise<Caller> {
    let caller = await this.verifyToken(token);
    if (!caller) {
      await this.keys.refresh(REFETCH_COOLDOWN_MS);
      caller = await this.verifyToken(token);
    }
    if (caller) return caller;

    const { name } = this.config;
    if (!this.keys.failure)
      throw createInvalidTokenError(`no key of the issuer "${name}" signed it`);
    throw new Problem(
      'issuer_unavailable',
      `The keys of the issuer "${name}" cannot be fetched. The cause is in the server's log.`,
      { retryAfterSeconds: REFETCH_COOLDOWN_MS / 1000 },
    );
  }

  refreshKeysIfDue(): Promise<void> {
    return this.keys.refresh(this.config.keyRefreshSeconds * 1000);
  }

  /** Undefined if `config.signIn` is absent or the endpoints have not been discovered yet. */
  get signIn(): SignInIssuer | undefined {
    const { name, issuer, audience, signIn } = this.config;
    const { metadata } = this.keys;
    const authorizationEndpoint = signIn?.authorizationEndpoint ?? metadata?.authorization_endpoint;
    const tokenEndpoint = signIn?.tokenEndpoint ?? metadata?.token_endpoint;
    if (!signIn || !authorizationEndpoint || !tokenEndpoint) return undefined;
    const { clientId, scopes, parameters } = signIn;
    const revocationEndpoint = signIn.revocationEndpoint ?? metadata?.revocation_endpoint;
    const endpoints = { authorizationEndpoint, tokenEndpoint, revocationEndpoint };
    return { name, issuer, audience, clientId, scopes, parameters, ...endpoints };
  }

  /** Returns undefined if no current key signed `token`, for example after a key rotation. */
  private async verifyToken(token: string): Promise<Caller | undefined> {
    const { keyResolver } = this.keys;
    const verified = keyResolver && (await this.verifyJwt(token, keyResolver));
    if (!verified) return undefined;
    this.assertTokenType(verified);
    const claims = verified.payload;
    // `CLOCK_SKEW_SECONDS` is for `nbf` only. `exp` has no tolerance, here or in the cache.
    const expiresAt = (claims.exp ?? 0) * 1000;
    if (expiresAt <= Date.now()) throw createInvalidTokenError('it has expired');
    const hasConfiguredAudience = this.config.audience.some((audience) =>
      [claims.aud].flat().includes(audience),
    );
    return {
      ...mapClaimsToIdentity(this.config, claims[this.config.subjectClaim], claims),
      expiresAt,
      allowedRoute: hasConfiguredAudience ? undefined : MCP_ROUTE,
      isRevoked: () => this.isSuperseded || this.keys.keyResolver !== keyResolver,
    };
  }

  private assertTokenType({ protectedHeader, payload }: JWTVerifyResult): void {
    const { name, allowIdTokens, signIn } = this.config;
    const { type, evidence } = classifyToken(protectedHeader.typ, payload, signIn?.clientId);
    if (type === 'access' || (type === 'ID' && allowIdTokens)) return;
    throw createInvalidTokenError(
      type === 'ID'
        ? `it is an ID token according to ${evidence}; send an access token, or set allowIdTokens for the issuer "${name}" in ROLLCALL_IDENTITY_FILE`
        : `it is a ${type} token according to ${evidence}; send an access token`,
    );
  }

  private async verifyJwt(
    token: string,
    keyResolver: JWTVerifyGetKey,
  ): Promise<JWTVerifyResult | undefined> {
    try {
      return await jwtVerify(token, keyResolver, {
        issuer: this.config.issuer,
        audience: [...this.config.audience, ...this.mcpAudiences],
        algorithms: ALGORITHMS,
        requiredClaims: ['exp'],
        clockTolerance: CLOCK_SKEW_SECONDS,
      });
    } catch (error) {
      const mayHaveRotated =
        error instanceof errors.JWKSNoMatchingKey ||
        error instanceof errors.JWSSignatureVerificationFailed;
      if (mayHaveRotated) return undefined;
      throw createInvalidTokenError(getErrorMessage(error));
    }
  }
}

function createInvalidTokenError(reason: string): Problem {
  return new Problem('invalid_token', `The token is not valid (${reason}).`);
}
