import { createPrivateKey, createPublicKey } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { parseDocument } from '../../src/domain/cards/document.js';
import { readCard } from '../../src/domain/cards/read-card.js';
import { Problem } from '../../src/common/problem.js';
import { collectFindings } from '../../src/domain/findings/findings.js';
import { canonicalizeCard, toRfc8785Json } from '../../src/domain/signatures/forms.js';
import { evaluateCardTrust } from '../support/signing.js';

const DATA_DIRECTORY = '../shared/data';
const VECTOR_DIRECTORY = `${DATA_DIRECTORY}/standards/vectors`;
const readText = (path: string) => readFileSync(path, 'utf8');
const loadVector = (name: string) => JSON.parse(readText(`${VECTOR_DIRECTORY}/${name}`));

test('the RFC 8785 pairs', () => {
  const names = readdirSync(`${VECTOR_DIRECTORY}/rfc8785/input`);
  expect(names).toHaveLength(6);
  for (const name of names) {
    expect(toRfc8785Json(loadVector(`rfc8785/input/${name}`))).toBe(
      readText(`${VECTOR_DIRECTORY}/rfc8785/output/${name}`),
    );
  }
});

test('the conformance vectors', async () => {
  const { publicJwk, vectors } = loadVector('a2a-card-sign-v01.subset.json');
  const results: Record<string, unknown> = {};
  for (const { id, served_card: card, signed_payloads: payloads } of vectors) {
    const { state, form, blocking = [] } = await evaluateCardTrust(card, { keys: [publicJwk] });
    results[id] = [state, form, ...blocking].join(' ').trim();
    expect(form === undefined || payloads.includes(canonicalizeCard(card, form).text)).toBe(true);
  }
  expect(results).toEqual({
    'S0-001': 'verified as-served',
    'S0-002': 'verified as-served',
    'S0-004': 'verified as-served',
    'S1-001': 'verified as-served',
    'S1-002': 'verified pruned',
    'S1-007': 'verified specification',
    'S1-008': 'verified as-served',
    'S1-009': 'verified as-served',
    'S3-001': 'verified as-served',
    'S3-T-011': 'partial specification url protocolVersion preferredTransport',
    'S3-D-012': 'verified as-served',
    'S4-REJECT-005': 'refused',
  });
});

test('what the JavaScript SDK signs and accepts', async () => {
  const { publicJwk, cases } = loadVector('js-sdk-1.3.0-observed.json');
  const results: Record<string, unknown> = {};
  for (const { id, card } of cases) {
    const { state, blocking = [] } = await evaluateCardTrust(card, { keys: [publicJwk] });
    results[id] = [state, ...blocking].join(' ');
  }
  const legacy = 'partial protocolVersion url preferredTransport securitySchemes';
  const typed = 'partial securitySchemes securityRequirements';
  expect(results).toEqual({
    'v1-control': 'partial securityRequirements',
    'v1-change-interface-url': 'refused',
    'v1-add-legacy-url': 'partial securityRequirements url protocolVersion',
    // The removal of a field that was never signed is undetectable.
    'v1-remove-scopeless-requirement': 'verified',
    'v1-swap-scopeless-requirement': 'partial securityRequirements',
    'v1-add-anonymous-requirement': 'partial securityRequirements',
    'v1-add-bare-mtls-scheme': 'partial securitySchemes.m securityRequirements',
    'v1-add-scope-with-empty-text':
      'partial securitySchemes.o.oauth2SecurityScheme.flows.clientCredentials.scopes.admin securityRequirements',
    'v1-add-empty-extension-param': 'partial securityRequirements',
    'v1-add-snake-case-twin': 'refused',
    'v1-second-oneof-member': 'refused',
    'v1-type-coercion': 'refused',
    'v03-control': `${legacy} security`,
    'v03-change-url': `${legacy} security`,
    'v03-change-token-url': `${legacy} security`,
    'v03-remove-security': legacy,
    'v1-signed-as-sdk-object-served-as-json': typed,
    'v1-signed-as-sdk-object-schemes-removed': 'partial securityRequirements',
    'v1-dollar-case-form-as-express-handler-serves-it': `${typed} skills[0].securityRequirements`,
    'v1-dollar-case-form-change-token-url': `${typed} skills[0].securityRequirements`,
  });
});

test("the Go SDK's Ed25519 vector", async () => {
  const vector = loadVector('a2a-go-golden-ed25519.json');
  const pkcs8 = Buffer.from(`302e020100300506032b657004220420${vector.ed25519_seed_hex}`, 'hex');
  const key = createPublicKey(createPrivateKey({ key: pkcs8, format: 'der', type: 'pkcs8' }));
  const signatures = [{ protected: vector.protected_b64, signature: vector.signature_b64 }];
  const jwks = { keys: [{ ...key.export({ format: 'jwk' }), kid: vector.kid }] };

  expect(await evaluateCardTrust({ ...vector.card_json_unsigned, signatures }, jwks)).toMatchObject(
    {
      state: 'verified',
    },
  );
});

test.each(['0207', '0208', '0209'])('the published card %s', async (name) => {
  const jwks = JSON.parse(readText(`${DATA_DIRECTORY}/cards/0207-0209.jwks`));
  expect(
    await evaluateCardTrust(readText(`${DATA_DIRECTORY}/cards/${name}.json`), jwks),
  ).toMatchObject({
    state: 'verified',
  });
});

test('no published card has a breaking change against itself', () => {
  const cards = readdirSync(`${DATA_DIRECTORY}/cards`)
    .filter((name) => /\.(json|ya?ml)$/.test(name))
    .flatMap((name) => {
      try {
        return readCard(parseDocument(readFileSync(`${DATA_DIRECTORY}/cards/${name}`)));
      } catch (error) {
        if (error instanceof Problem) return [];
        throw error;
      }
    });
  const findings = cards.flatMap((card) => collectFindings(card, { previous: card }));

  expect(cards.length).toBeGreaterThan(250);
  expect(findings.filter(({ code }) => code === 'breaking_change')).toEqual([]);
});
