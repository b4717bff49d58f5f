import { createPublicKey, type KeyObject } from 'node:crypto';
import { calculateJwkThumbprint, type JWK } from 'jose';
import { isObject, type Json, type JsonObject } from '../cards/document.js';
import { Problem } from '../../common/problem.js';
import { joinPath, quote } from '../../common/text.js';
import { MAX_KEYS_PER_SET, MAX_KID_LENGTH, MAX_RSA_BITS, MIN_RSA_BITS } from './limits.js';

export interface NamedJwk extends JWK {
  kid: string;
  /** Seconds since 1970, as in a JWT. */
  exp?: number;
}

export interface PublicKey {
  jwk: NamedJwk;
  /** RFC 7638, with SHA-256. */
  thumbprint: string;
}

/** Keyed by curve, or by key type for RSA. The first algorithm is used for signing. */
const ALGORITHMS = new Map([
  ['P-256', ['ES256']],
  ['P-384', ['ES384']],
  ['P-521', ['ES512']],
  ['Ed25519', ['EdDSA', 'Ed25519']],
  ['RSA', ['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512']],
]);
const PRIVATE_MEMBERS = ['d', 'p', 'q', 'dp', 'dq', 'qi', 'oth', 'priv'];

export function getAlgorithms({ kty, crv, alg }: JWK): string[] {
  const algorithms = ALGORITHMS.get((kty === 'RSA' ? kty : crv) ?? '') ?? [];
  return alg === undefined ? algorithms : algorithms.filter((name) => name === alg);
}

export function isKid(kid: unknown): kid is string {
  return typeof kid === 'string' && kid.length <= MAX_KID_LENGTH && /^[^\p{Cc}\p{Cs}]+$/u.test(kid);
}

export function isKeyUnexpired({ exp }: NamedJwk, nowMs: number): boolean {
  return exp === undefined || nowMs < exp * 1000;
}

/**
 * Validates `jwks`, and returns its keys without the members that verification does not use.
 * Expired keys are included: see `isKeyUnexpired`. A published set also contains keys for other
 * purposes and may be empty once all are revoked, so `skipUnusable` omits those keys instead of
 * throwing.
 */
export async function readJwks(
  jwks: unknown,
  { skipUnusable = false }: { skipUnusable?: boolean } = {},
): Promise<PublicKey[]> {
  const entries = isObject(jwks as Json) ? (jwks as JsonObject).keys : undefined;
  if (!Array.isArray(entries)) throw createJwksError('jwks', 'must have the form {"keys": [...]}');
  if (entries.length > MAX_KEYS_PER_SET)
    throw createJwksError(
      'jwks.keys',
      `has ${entries.length} keys, and the limit is ${MAX_KEYS_PER_SET}`,
    );
  if (entries.length === 0 && !skipUnusable) throw createJwksError('jwks.keys', 'is empty');

  const keys: PublicKey[] = [];
  for (const [index, entry] of entries.entries()) {
    const jwk = readPublicJwk(entry);
    if (typeof jwk !== 'string') keys.push({ jwk, thumbprint: await calculateJwkThumbprint(jwk) });
    else if (!skipUnusable) throw createJwksError(joinPath('jwks.keys', index), jwk);
  }
  return keys;
}

/** Returns the key, or an error message that follows the field name. */
export function readPublicJwk(entry: Json): NamedJwk | string {
  if (!isObject(entry)) return 'is not a JSON Web Key';
  const { kty, kid, alg, use, key_ops: operations, exp } = entry;
  if (kty === 'oct') return 'is a shared secret, and only asymmetric keys can sign cards';
  if (PRIVATE_MEMBERS.some((name) => name in entry))
    return 'is a private key: keep it secret, and provide only the public key';
  if (!isKid(kid)) return `needs a "kid" of up to ${MAX_KID_LENGTH} characters`;
  if (use !== undefined && use !== 'sig') return 'is not for signatures: its "use" is not "sig"';
  if (operations !== undefined && !(Array.isArray(operations) && operations.includes('verify')))
    return 'is not for signatures: its "key_ops" lacks "verify"';
  if (exp !== undefined && !isEpochSeconds(exp))
    return 'has an "exp" that is not a number of seconds since 1970';

  const key = importPublicKey(entry);
  if (!key) return 'is not a valid EC, OKP or RSA public key';
  const { modulusLength: modulusBits, publicExponent } = key.asymmetricKeyDetails ?? {};
  if (modulusBits !== undefined && (modulusBits < MIN_RSA_BITS || modulusBits > MAX_RSA_BITS))
    return `has ${modulusBits} bits, and an RSA key needs ${MIN_RSA_BITS} to ${MAX_RSA_BITS}`;
  if (publicExponent !== undefined && (publicExponent < 3n || publicExponent >= 2n ** 32n))
    return 'has an RSA exponent that is too small or too large';

  const jwk: NamedJwk = { ...(key.export({ format: 'jwk' }) as JWK), kid };
  const algorithms = getAlgorithms(jwk);
  if (algorithms.length === 0)
    return `is on the curve ${quote(jwk.crv ?? '')}: use P-256, P-384, P-521 or Ed25519`;
  if (alg !== undefined) {
    if (typeof alg !== 'string' || !algorithms.includes(alg))
      return `has an "alg" that does not match the key type: use ${algorithms.join(' or ')}`;
    jwk.alg = alg;
  }
  return exp === undefined ? jwk : { ...jwk, exp };
}

/** Rejects a time in milliseconds: read as seconds, the key would never expire. */
function isEpochSeconds(value: Json): value is number {
  return typeof value === 'number' && value >= 0 && value < 1e11;
}

function importPublicKey(jwk: JsonObject): KeyObject | undefined {
  try {
    return createPublicKey({ key: jwk, format: 'jwk' });
  } catch {
    return undefined;
  }
}

function createJwksError(field: string, reason: string): Problem {
  return new Problem('invalid_request', `${field} ${reason}.`, { field });
}
