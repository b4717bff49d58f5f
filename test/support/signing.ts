import { FlattenedSign } from 'jose';
import { readStoredCard } from '../../src/domain/cards/read-card.js';
import { canonicalizeCard, type FormName } from '../../src/domain/signatures/forms.js';
import { readJwks } from '../../src/domain/signatures/keys.js';
import { signCard } from '../../src/domain/signatures/sign-card.js';
import { generateSigningKey } from '../../src/domain/signatures/signing-key.js';
import { evaluateTrust } from '../../src/domain/signatures/trust.js';
import { verifyCard } from '../../src/domain/signatures/verify-card.js';

export type TestKey = Awaited<ReturnType<typeof createTestKey>>;

/** Generates a key. `jwks` is the signer's key set, and the methods return signed copies of a card. */
export async function createTestKey({ kid, alg = 'ES256' }: { kid?: string; alg?: string } = {}) {
  const key = await generateSigningKey(alg, kid);
  const { privateKey, publicJwk } = key;
  return {
    ...key,
    kid: publicJwk.kid,
    jwks: { keys: [publicJwk] },

    /** Signs as `rollcall card sign` does. */
    async sign(card: object, { jku }: { jku?: string } = {}) {
      const { text } = await signCard(readStoredCard(JSON.stringify(card)), key, jku);
      return JSON.parse(text);
    },

    /** Adds one signature over one canonical form, as an SDK does. */
    async signAs(form: FormName, card: object, header: object = {}) {
      const copy = JSON.parse(JSON.stringify(card));
      const jws = await new FlattenedSign(Buffer.from(canonicalizeCard(copy, form).text))
        .setProtectedHeader({ alg, kid: publicJwk.kid, typ: 'JOSE', ...header })
        .sign(privateKey);
      const signature = { protected: jws.protected, signature: jws.signature };
      return { ...copy, signatures: [...(copy.signatures ?? []), signature] };
    },
  };
}

/** Verifies `card` against one signer's `jwks`, for a host in that signer's domains. */
export async function evaluateCardTrust(card: object | string, jwks: object) {
  const keys = await readJwks(jwks);
  const verification = await verifyCard(
    typeof card === 'string' ? card : JSON.stringify(card),
    keys.map(({ jwk }) => ({ signer: 'acme', jwk })),
  );
  const thumbprints = keys.map(({ thumbprint }) => thumbprint);
  const { state, reason, signature } = evaluateTrust(verification, 'agent.example.com', [
    { name: 'acme', domains: ['example.com'], thumbprints },
  ]);
  return { state: verification.outcome === 'invalid' ? 'refused' : state, reason, ...signature };
}
