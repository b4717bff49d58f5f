import { decodeProtectedHeader } from 'jose';
import { isObject, parseJson, type Json, type JsonObject } from '../cards/document.js';
import { parseHttpUrl } from '../cards/urls.js';
import { isSmallInput, withOffload } from '../../common/offload.js';
import { isKid } from './keys.js';
import { MAX_HEADER_LENGTH, MAX_SIGNATURES } from './limits.js';

/**
 * Rollcall's protected header parameter for a payload that is known to omit significant fields.
 * Without it, removing those fields and the complete signature would be undetectable.
 */
export const PARTIAL_HEADER = 'rollcall_partial';

export interface KeyReference {
  kid: string;
  /** A normalised URL. It is untrusted, so only compare it with the URLs of enrolled signers. */
  jku?: string;
}

export interface SignatureEntry extends KeyReference {
  protected: string;
  signature: string;
  alg: string;
  declaredPartial: boolean;
}

/** Returns the distinct keys that the card's signatures reference, without verifying them. */
export function readKeyReferences(text: string): KeyReference[] {
  const references = readSignatures(parseJson(text) as JsonObject).map(({ kid, jku }) =>
    jku === undefined ? { kid } : { kid, jku },
  );
  return [...new Map(references.map((key) => [JSON.stringify(key), key])).values()];
}

export const readKeyReferencesOffloaded = withOffload(readKeyReferences, isSmallInput);

/** As in `readCard`, a non-array value counts as an array of one element. */
export function getRawSignatures({ signatures = null }: JsonObject): Json[] {
  return [signatures].flat().filter((entry) => entry !== null);
}

export function readSignatures(card: JsonObject): SignatureEntry[] {
  return getRawSignatures(card)
    .slice(0, MAX_SIGNATURES)
    .flatMap((entry) => readSignature(entry) ?? []);
}

/** Returns undefined if `entry` has no valid `kid`. The unprotected header is never read. */
export function readSignature(entry: Json): SignatureEntry | undefined {
  if (!isObject(entry)) return undefined;
  const { protected: encoded, signature } = entry;
  if (typeof encoded !== 'string' || encoded.length > MAX_HEADER_LENGTH) return undefined;
  const { kid, alg, jku, [PARTIAL_HEADER]: partialHeader } = decodeHeader(encoded);
  if (!isKid(kid)) return undefined;
  const url = typeof jku === 'string' ? parseHttpUrl(jku) : undefined;
  return {
    kid,
    jku: typeof url === 'object' ? url.href : undefined,
    alg: typeof alg === 'string' ? alg : '',
    protected: encoded,
    signature: typeof signature === 'string' ? signature : '',
    declaredPartial: partialHeader === true,
  };
}

function decodeHeader(encoded: string): Record<string, unknown> {
  try {
    return decodeProtectedHeader({ protected: encoded });
  } catch {
    return {};
  }
}
