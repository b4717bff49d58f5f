import type { IncomingMessage } from 'node:http';
import { Injectable } from '@nestjs/common';
import { decodeJwt } from 'jose';
import passport from 'passport';
import { quote } from '../../common/text.js';
import { Settings } from '../../platform/config/settings.js';
import { createInvalidTokenError, type Caller } from '../caller.js';
import { TOKEN_ISSUER } from '../token-issuer.js';
import { ExternalIdentities } from './external-identities.js';

/** Accepts the tokens of external issuers. `passport-jwt` cannot verify their EdDSA signatures. */
@Injectable()
export class ExternalJwtStrategy extends passport.Strategy {
  constructor(
    private readonly identities: ExternalIdentities,
    private readonly settings: Settings,
  ) {
    super();
    passport.use('external-jwt', this);
  }

  override authenticate({ headers }: IncomingMessage): void {
    this.verifyToken(/^bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? '').then(
      (caller) => (caller ? this.success(caller) : this.fail()),
      (error: unknown) => this.error(error),
    );
  }

  /** Returns undefined for a token of the built-in issuer, which the next strategy verifies. */
  private async verifyToken(token: string): Promise<Caller | undefined> {
    const iss = decodeIssuerClaim(token);
    if (typeof iss !== 'string')
      throw createInvalidTokenError('the claim "iss" is missing or is not a string');
    if (iss === TOKEN_ISSUER) return undefined;
    if (iss === this.settings.publicUrl)
      throw createInvalidTokenError('it was requested with the "resource" of an agent');
    const issuer = this.identities.getIssuer(iss);
    if (issuer) return issuer.authenticateToken(token);
    throw createInvalidTokenError(`its issuer ${quote(iss)} is not in ROLLCALL_IDENTITY_FILE`);
  }
}

/** The result is unverified: it only selects the key set that verifies `token`. */
function decodeIssuerClaim(token: string): unknown {
  try {
    return decodeJwt(token).iss;
  } catch {
    throw createInvalidTokenError('it is not a bearer JWT');
  }
}
