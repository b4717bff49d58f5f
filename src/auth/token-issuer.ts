import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  randomUUID,
  type KeyObject,
} from 'node:crypto';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { calculateJwkThumbprint, SignJWT, type JWK, type JWTPayload } from 'jose';
import { DEFAULT_NAMESPACE } from '../domain/agents/namespace.js';
import { Settings } from '../platform/config/settings.js';
import { Database } from '../platform/database/database.js';
import type { Client } from './client.js';
import { isRegistryResource } from './resource-indicator.js';
import { ADMIN, READ, WRITE } from './scopes.js';
import { storeKeyIfAbsent } from './signing-keys.repository.js';

export const TOKEN_LIFETIME_SECONDS = 15 * 60;
/** The `iss` of a token for the registry. It does not depend on a replica's public URL. */
export const TOKEN_ISSUER = 'rollcall';
export const TOKEN_AUDIENCE = 'rollcall';
export const TOKEN_ALGORITHM = 'ES256';

const STORED_KEY_ID = 'tokens';
const REGISTRY_SCOPES = new Set([READ, WRITE, ADMIN]);

export interface TokenClaims {
  sub: string;
  exp: number;
  scope: string;
  nonce: string;
  /** `owner_access` and `sid` are absent from the tokens of release 0.1.0. */
  owner_access?: boolean;
  /** The session that issued the token, if any. */
  sid?: string;
}

export interface TokenGrant {
  client: Client;
  scopes: string[];
  hasOwnerAccess: boolean;
  sessionId?: string;
  /** The audience that the client requested (RFC 8707). The default is the registry. */
  resource?: string;
}

export interface IssuedToken {
  token: string;
  scope: string;
}

/** Signs access tokens. The key is stored in the database, so all replicas accept them. */
@Injectable()
export class TokenIssuer implements OnModuleInit {
  private privateKey!: KeyObject;
  publicKey!: KeyObject;
  /** Its `kid` is its thumbprint, so that a verifier's cache misses after the key is replaced. */
  publicJwk!: JWK;

  constructor(
    private readonly database: Database,
    private readonly settings: Settings,
  ) {}

  async onModuleInit(): Promise<void> {
    const candidate = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
      type: 'pkcs8',
      format: 'pem',
    });
    // Also loads Prisma's query compiler before readiness, so that no request waits for it.
    this.privateKey = createPrivateKey(
      await storeKeyIfAbsent(this.database, STORED_KEY_ID, candidate),
    );
    this.publicKey = createPublicKey(this.privateKey);
    const jwk = this.publicKey.export({ format: 'jwk' });
    this.publicJwk = {
      ...jwk,
      kid: await calculateJwkThumbprint(jwk),
      alg: TOKEN_ALGORITHM,
      use: 'sig',
    };
  }

  /** Includes the claims that RFC 9068 requires for the type `at+jwt`. */
  async issueToken(grant: TokenGrant): Promise<IssuedToken> {
    const { client, resource } = grant;
    const { publicUrl } = this.settings;
    const claims =
      resource === undefined || isRegistryResource(resource, publicUrl)
        ? buildRegistryClaims(grant)
        : buildAgentClaims(grant, publicUrl);
    const token = await new SignJWT({ ...claims, client_id: client.id })
      .setProtectedHeader({ alg: TOKEN_ALGORITHM, typ: 'at+jwt', kid: this.publicJwk.kid })
      .setSubject(client.id)
      .setJti(randomUUID())
      .setIssuedAt()
      .setExpirationTime(`${TOKEN_LIFETIME_SECONDS}s`)
      .sign(this.privateKey);
    return { token, scope: claims.scope };
  }
}

type GrantClaims = JWTPayload & { scope: string };

function buildRegistryClaims({
  client,
  scopes,
  hasOwnerAccess,
  sessionId,
}: TokenGrant): GrantClaims {
  return {
    iss: TOKEN_ISSUER,
    aud: TOKEN_AUDIENCE,
    scope: scopes.join(' '),
    nonce: client.nonce,
    owner_access: hasOwnerAccess,
    sid: sessionId,
  };
}

/** The registry rejects this `iss` and `aud`, so the agent cannot replay the token against it. */
function buildAgentClaims(
  { client, scopes, resource }: TokenGrant,
  publicUrl: string,
): GrantClaims {
  return {
    iss: publicUrl,
    aud: resource,
    scope: scopes.filter((scope) => !REGISTRY_SCOPES.has(scope)).join(' '),
    owner: client.owner,
    namespace: client.namespace ?? DEFAULT_NAMESPACE,
  };
}
