import { calculateJwkThumbprint, flattenedVerify } from 'jose';
import { parseJson, type JsonObject } from '../cards/document.js';
import { isSmallInput, withOffload } from '../../common/offload.js';
import { quote } from '../../common/text.js';
import { findAmbiguity } from './ambiguity.js';
import { computeCoverage } from './coverage.js';
import { canonicalizeCard, FORM_NAMES, type CanonicalCard, type FormName } from './forms.js';
import { getAlgorithms, isKeyUnexpired, type NamedJwk } from './keys.js';
import { MAX_ATTEMPTS } from './limits.js';
import { getRawSignatures, readSignatures, type SignatureEntry } from './signature-entries.js';
import type { ValidSignature, Verification } from './verification.js';

export interface EnrolledKey {
  signer: string;
  /** From `readJwks`. The imported key is cached by object identity, so reuse the object. */
  jwk: NamedJwk;
}

interface Attempt extends EnrolledKey {
  entry: SignatureEntry;
}

type EncodedCard = CanonicalCard & { encoded: string };

/**
 * Verifies the signatures of a card that `readCard` accepts. `keys` are selected only by `kid`, and
 * a key that is expired at `nowMs` counts as not enrolled. One valid signature takes precedence
 * over invalid ones, since anyone can add or remove those.
 */
export async function verifyCard(
  text: string,
  keys: readonly EnrolledKey[],
  nowMs = Date.now(),
): Promise<Verification> {
  const card = parseJson(text) as JsonObject;
  if (getRawSignatures(card).length === 0) return { outcome: 'unsigned' };

  const attempts = readSignatures(card)
    .flatMap((entry) =>
      keys
        .filter(({ jwk }) => jwk.kid === entry.kid && isKeyUnexpired(jwk, nowMs))
        .map((key): Attempt => ({ ...key, entry })),
    )
    .slice(0, MAX_ATTEMPTS);
  const [firstAttempt] = attempts;
  if (!firstAttempt) return { outcome: 'unknown_key' };

  const ambiguity = findAmbiguity(text, card);
  if (ambiguity)
    return createInvalidVerification(
      firstAttempt,
      `At ${quote(ambiguity.path)}: ${ambiguity.message}`,
    );

  const compatibleAttempts = attempts.filter(({ jwk, entry }) =>
    getAlgorithms(jwk).includes(entry.alg),
  );
  if (!compatibleAttempts[0]) {
    const allowedAlgorithms = getAlgorithms(firstAttempt.jwk).join(' or ');
    return createInvalidVerification(
      firstAttempt,
      `The signature's "alg" is not ${allowedAlgorithms}, which that key needs.`,
    );
  }
  const signatures = await findValidSignatures(card, text, compatibleAttempts);
  if (signatures.length > 0) return { outcome: 'valid', signatures };
  return createInvalidVerification(
    compatibleAttempts[0],
    'The card changed after it was signed, or another key signed it.',
  );
}

export const verifyCardOffloaded = withOffload(verifyCard, (text) => isSmallInput(text));

async function findValidSignatures(
  card: JsonObject,
  text: string,
  attempts: Attempt[],
): Promise<ValidSignature[]> {
  const cardByForm = new Map<FormName, EncodedCard>();
  const getEncodedForm = (form: FormName): EncodedCard =>
    cardByForm.getOrInsertComputed(form, () => {
      const canonical = canonicalizeCard(card, form, text);
      return { ...canonical, encoded: Buffer.from(canonical.text).toString('base64url') };
    });

  const signatures: ValidSignature[] = [];
  for (const attempt of attempts) {
    const signedForm = await findSignedForm(attempt, getEncodedForm);
    if (!signedForm) continue;
    signatures.push({
      signer: attempt.signer,
      kid: attempt.jwk.kid,
      thumbprint: await calculateJwkThumbprint(attempt.jwk),
      form: signedForm.form,
      ...computeCoverage(card, signedForm),
      ...(attempt.entry.declaredPartial && { declaredPartial: true }),
    });
  }
  return signatures;
}

async function findSignedForm(
  { entry, jwk }: Attempt,
  getEncodedForm: (form: FormName) => EncodedCard,
): Promise<CanonicalCard | undefined> {
  const triedPayloads: string[] = [];
  for (const form of FORM_NAMES) {
    const candidate = getEncodedForm(form);
    if (triedPayloads.includes(candidate.text)) continue;
    triedPayloads.push(candidate.text);
    const jws = { protected: entry.protected, signature: entry.signature };
    const isValid = await flattenedVerify({ ...jws, payload: candidate.encoded }, jwk).then(
      () => true,
      () => false,
    );
    if (isValid) return candidate;
  }
  return undefined;
}

function createInvalidVerification({ signer, jwk }: Attempt, reason: string): Verification {
  return { outcome: 'invalid', signer, kid: jwk.kid, reason };
}
