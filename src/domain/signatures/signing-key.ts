import { createPrivateKey, createPublicKey, type KeyObject } from 'node:crypto';
import { calculateJwkThumbprint, exportJWK, generateKeyPair } from 'jose';
import { parseJson, type JsonObject } from '../cards/document.js';
import { Problem } from '../../common/problem.js';
import { getAlgorithms, readPublicJwk, type NamedJwk } from './keys.js';

export interface SigningKey {
  privateKey: KeyObject;
  publicJwk: NamedJwk & { alg: string };
}

export async function generateSigningKey(alg: string, kid?: string): Promise<SigningKey> {
  const { privateKey } = await generateKeyPair(alg, { extractable: true });
  return readSigningKey(JSON.stringify({ ...(await exportJWK(privateKey)), alg }), kid);
}

/** Parses a private JWK or PEM. The key id is `kid`, else the JWK's `kid`, else its thumbprint. */
export async function readSigningKey(text: string, kid?: string): Promise<SigningKey> {
  const { privateKey, members } = importPrivateKey(text);
  const material = createPublicKey(privateKey).export({ format: 'jwk' });
  const jwk = readPublicJwk({
    ...(material as JsonObject),
    kid: kid ?? members.kid ?? (await calculateJwkThumbprint(material)),
    ...(members.alg !== undefined && { alg: members.alg }),
  });
  if (typeof jwk === 'string') throw new Problem('invalid_request', `The key ${jwk}.`);
  return { privateKey, publicJwk: { ...jwk, alg: getAlgorithms(jwk)[0] as string } };
}

export function exportPrivateJwk({ privateKey, publicJwk }: SigningKey): NamedJwk {
  return { ...publicJwk, ...privateKey.export({ format: 'jwk' }) };
}

function importPrivateKey(text: string): { privateKey: KeyObject; members: JsonObject } {
  try {
    const members = text.includes('-----BEGIN') ? undefined : (parseJson(text) as JsonObject);
    const privateKey = createPrivateKey(members ? { key: members, format: 'jwk' } : text);
    // Some kinds of key, such as DSA, have no JWK form.
    privateKey.export({ format: 'jwk' });
    return { privateKey, members: members ?? {} };
  } catch {
    // A parser's message could quote the key.
    const detail = 'The key is not a private EC, Ed25519 or RSA key, as a JWK or unencrypted PEM.';
    throw new Problem('invalid_request', detail);
  }
}
