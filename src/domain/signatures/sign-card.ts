import { FlattenedSign } from 'jose';
import type { Card } from '../cards/card.js';
import { parseJson, type JsonObject } from '../cards/document.js';
import { readStoredCard } from '../cards/read-card.js';
import { Problem } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import { findAmbiguity } from './ambiguity.js';
import { computeCoverage } from './coverage.js';
import { canonicalizeCard } from './forms.js';
import { upgradeCard } from './legacy.js';
import { MAX_SIGNATURES } from './limits.js';
import { getRawSignatures, PARTIAL_HEADER, readSignature } from './signature-entries.js';
import type { SigningKey } from './signing-key.js';

export interface SignedCard {
  text: string;
  /** The significant paths outside the signature that the JavaScript SDK verifies. */
  uncheckedBySdks: string[];
}

/**
 * Signs `card` once for each distinct payload that current verifiers derive from it. The first
 * signature covers the whole card. It replaces existing signatures with the `kid` of `key`, and
 * keeps the others.
 */
export async function signCard(card: Card, key: SigningKey, jku?: string): Promise<SignedCard> {
  const content = parseSignableContent(card);
  const pruned = canonicalizeCard(content, 'pruned');
  const { blocking } = computeCoverage(content, pruned);
  // If payloads are equal, the last entry determines `isPartial`.
  const isPartialByPayload = new Map([
    [canonicalizeCard(upgradeCard(content), 'pruned').text, true],
    [pruned.text, blocking.length > 0],
    [canonicalizeCard(content, 'as-served').text, false],
  ]);
  const newSignatures = await Promise.all(
    [...isPartialByPayload]
      .reverse()
      .map(([payload, isPartial]) => signPayload(payload, key, { jku, isPartial })),
  );

  const otherSignatures = getRawSignatures(content).filter(
    (entry) => readSignature(entry)?.kid !== key.publicJwk.kid,
  );
  const signatures = [...newSignatures, ...otherSignatures];
  if (signatures.length > MAX_SIGNATURES) {
    const detail = `The card would have ${signatures.length} signatures, and only ${MAX_SIGNATURES} are read. Remove old ones.`;
    throw new Problem('too_large', detail, { field: 'signatures' });
  }
  // Parsed again, since indentation and signatures can exceed `MAX_CARD_BYTES`.
  const { text } = readStoredCard(`${JSON.stringify({ ...content, signatures }, null, 2)}\n`);
  return { text, uncheckedBySdks: blocking };
}

function parseSignableContent({ text }: Card): JsonObject {
  const content = parseJson(text) as JsonObject;
  const ambiguity = findAmbiguity(text, content);
  if (ambiguity) {
    const { path, message } = ambiguity;
    throw new Problem('invalid_card', `At ${quote(path)}: ${message}`, { field: path });
  }
  JSON.stringify(content, (key, value: unknown) => {
    if (Number.isInteger(value) && !Number.isSafeInteger(value)) {
      const detail = `The number at ${quote(key)} is too large to sign exactly. Write it as a string.`;
      throw new Problem('invalid_card', detail);
    }
    return value;
  });
  return content;
}

async function signPayload(
  payload: string,
  { privateKey, publicJwk: { alg, kid } }: SigningKey,
  { jku, isPartial }: { jku?: string; isPartial: boolean },
): Promise<JsonObject> {
  const header = { alg, kid, typ: 'JOSE', jku, ...(isPartial && { [PARTIAL_HEADER]: true }) };
  const jws = await new FlattenedSign(Buffer.from(payload))
    .setProtectedHeader(header)
    .sign(privateKey);
  return { protected: jws.protected as string, signature: jws.signature };
}
