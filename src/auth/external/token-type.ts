import type { Claims } from './claim-mapping.js';

export type TokenType = 'access' | 'ID' | 'refresh' | 'logout';

export interface TokenClassification {
  type: TokenType;
  /** The header or claim that shows the type, for error messages. */
  evidence: string;
}

/** Keycloak sets `typ`, Cognito `token_use`, and PingAM `tokenName`. */
const TYPE_CLAIMS = ['typ', 'token_use', 'token_type', 'tokenName'];

/** The values of those claims and of the header `typ`, in lower case and without "application/". */
const TYPE_BY_LABEL = new Map<string, TokenType>([
  ['at+jwt', 'access'],
  ['access', 'access'],
  ['access_token', 'access'],
  ['bearer', 'access'],
  ['id', 'ID'],
  ['id+jwt', 'ID'],
  ['id_token', 'ID'],
  ['id_token+jwt', 'ID'],
  ['offline', 'refresh'],
  ['refresh', 'refresh'],
  ['refresh_token', 'refresh'],
  ['rt+jwt', 'refresh'],
  ['logout', 'logout'],
  ['logout+jwt', 'logout'],
]);
/** If labels conflict, the first matching type in this list is used. */
const TYPE_PRECEDENCE: TokenType[] = ['logout', 'refresh', 'ID', 'access'];

/** OpenID Connect Back-Channel Logout 1.0, section 2.4. */
const LOGOUT_EVENT = 'http://schemas.openid.net/event/backchannel-logout';
/** OpenID Connect Core 1.0, section 3.3.2.11, and FAPI 1.0. */
const ID_TOKEN_HASH_CLAIMS = ['at_hash', 'c_hash', 's_hash'];
/** Only access tokens have these: RFC 9068, Okta (`cid`), Auth0 (`gty`) and Entra (the last three). */
const ACCESS_TOKEN_CLAIMS = ['scope', 'scp', 'client_id', 'cid', 'gty', 'appid', 'azpacr', 'idtyp'];

/**
 * Classifies a verified JWT. One without any marker, such as a Kubernetes service-account token, is
 * an access token. `signInClientId` is the dashboard's client at the issuer.
 */
export function classifyToken(
  headerType: unknown,
  claims: Claims,
  signInClientId?: string,
): TokenClassification {
  if (Object.hasOwn(Object(claims.events) as object, LOGOUT_EVENT))
    return { type: 'logout', evidence: 'the claim "events"' };
  const labelled = classifyByLabel(headerType, claims);
  if (labelled) return labelled;
  const evidence = findIdTokenEvidence(claims, signInClientId);
  return evidence ? { type: 'ID', evidence } : { type: 'access', evidence: 'default' };
}

function classifyByLabel(headerType: unknown, claims: Claims): TokenClassification | undefined {
  const labels = [
    { label: headerType, evidence: 'the header "typ"' },
    ...TYPE_CLAIMS.map((name) => ({ label: claims[name], evidence: `the claim "${name}"` })),
  ];
  for (const type of TYPE_PRECEDENCE) {
    const match = labels.find(({ label }) => parseTypeLabel(label) === type);
    if (match) return { type, evidence: match.evidence };
  }
  return undefined;
}

function parseTypeLabel(label: unknown): TokenType | undefined {
  if (typeof label !== 'string') return undefined;
  return TYPE_BY_LABEL.get(label.toLowerCase().replace(/^application\//, ''));
}

function findIdTokenEvidence(claims: Claims, signInClientId?: string): string | undefined {
  const hasClaim = (name: string): boolean => claims[name] !== undefined;
  const hashClaim = ID_TOKEN_HASH_CLAIMS.find(hasClaim);
  if (hashClaim) return `the claim "${hashClaim}"`;
  // Okta starts the `jti` of an ID token with "ID.", and that of an access token with "AT.".
  if (typeof claims.jti === 'string' && claims.jti.startsWith('ID.')) return 'the claim "jti"';

  // Some providers copy `nonce` into access tokens, so the remaining markers are weaker.
  if (ACCESS_TOKEN_CLAIMS.some(hasClaim)) return undefined;
  if (hasClaim('nonce')) return 'the claim "nonce"';
  if (hasClaim('tid') && hasClaim('ver') && !hasClaim('azp'))
    return 'Entra claims without "azp" or "appid"';
  if (signInClientId !== undefined && [claims.aud].flat().includes(signInClientId))
    return 'an "aud" of signIn.clientId without a scope';
  return undefined;
}
