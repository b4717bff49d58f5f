import { createHmac } from 'node:crypto';
import * as fc from 'fast-check';
import { findAmbiguity } from '../../../src/domain/signatures/ambiguity.js';
import {
  canonicalizeCard,
  FORM_NAMES,
  type FormName,
} from '../../../src/domain/signatures/forms.js';
import { MAX_LISTED_PATHS, MAX_SIGNATURES } from '../../../src/domain/signatures/limits.js';
import { toPythonJson } from '../../../src/domain/signatures/python-json.js';
import { readKeyReferences } from '../../../src/domain/signatures/signature-entries.js';
import { verifyCard } from '../../../src/domain/signatures/verify-card.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import {
  API_KEY_SECURITY,
  buildSecuredCard,
  buildSecuredLegacyCard,
} from '../../support/secured-cards.js';
import { evaluateCardTrust, createTestKey, type TestKey } from '../../support/signing.js';

const encodeBase64url = (value: object) => Buffer.from(JSON.stringify(value)).toString('base64url');

let key: TestKey;
let otherKey: TestKey;
beforeAll(async () => {
  [key, otherKey] = await Promise.all([
    createTestKey({ kid: 'one' }),
    createTestKey({ kid: 'two' }),
  ]);
});
const getTrustState = async (signed: object | string) =>
  (await evaluateCardTrust(signed, key.jwks)).state;

describe('choosing keys and signatures', () => {
  test.each([
    [undefined, 'unsigned'],
    [null, 'unsigned'],
    [[], 'unsigned'],
    ['text', 'untrusted'],
    [[{}, 7, { protected: '!' }, { protected: encodeBase64url([]) }], 'untrusted'],
    [[{ protected: encodeBase64url({ alg: 'ES256' }), header: { kid: 'one' } }], 'untrusted'],
    [[{ protected: encodeBase64url({ alg: 'ES256', kid: 'one' }) }], 'refused'],
    [[{ protected: encodeBase64url({ alg: 'none', kid: 'one' }), signature: '' }], 'refused'],
  ])('signatures of %j are %s', async (signatures, state) => {
    expect(await getTrustState(buildCard('A', { signatures }))).toBe(state);
  });

  test('a key embedded in the signature header is not used', async () => {
    const header = { jwk: otherKey.publicJwk, jku: 'https://keys.example.com/' };
    expect(await getTrustState(await otherKey.signAs('as-served', buildCard('A'), header))).toBe(
      'untrusted',
    );
    expect(
      await getTrustState(
        await otherKey.signAs('as-served', buildCard('A'), { ...header, kid: 'one' }),
      ),
    ).toBe('refused');
  });

  test('the public key does not work as a shared secret', async () => {
    const header = encodeBase64url({ alg: 'HS256', kid: 'one' });
    const payload = Buffer.from(canonicalizeCard({ name: 'A' }, 'as-served').text).toString(
      'base64url',
    );
    const signature = createHmac('sha256', JSON.stringify(key.publicJwk))
      .update(`${header}.${payload}`)
      .digest('base64url');
    const result = await evaluateCardTrust(
      { name: 'A', signatures: [{ protected: header, signature }] },
      key.jwks,
    );
    expect(result).toMatchObject({
      state: 'refused',
      reason: expect.stringContaining('not ES256'),
    });
  });

  test('one valid signature takes precedence over unknown and stale ones', async () => {
    const stale = await key.signAs(
      'as-served',
      await otherKey.signAs('as-served', buildCard('Old')),
    );
    expect(await getTrustState(await key.signAs('as-served', { ...stale, name: 'New' }))).toBe(
      'verified',
    );
  });

  test('signers may share a key id', async () => {
    const keyWithSameKid = await createTestKey({ kid: 'one' });
    const keys = [
      { signer: 'first', jwk: keyWithSameKid.publicJwk },
      { signer: 'second', jwk: key.publicJwk },
    ];
    expect(
      await verifyCard(JSON.stringify(await key.signAs('as-served', buildCard('A'))), keys),
    ).toEqual({
      outcome: 'valid',
      signatures: [
        {
          signer: 'second',
          kid: 'one',
          thumbprint: expect.stringMatching(/^[\w-]{43}$/),
          form: 'as-served',
          uncovered: [],
          blocking: [],
        },
      ],
    });
  });

  test('an expired key counts as not enrolled', async () => {
    const text = JSON.stringify(await key.sign(buildCard('A')));
    const keys = [{ signer: 'acme', jwk: { ...key.publicJwk, exp: 100 } }];
    expect(await verifyCard(text, keys, 99_999)).toMatchObject({ outcome: 'valid' });
    expect(await verifyCard(text, keys, 100_000)).toEqual({ outcome: 'unknown_key' });
  });

  test('signatures beyond MAX_SIGNATURES are not read', async () => {
    const signed = await key.signAs('as-served', buildCard('A'));
    const prependEmptySignatures = (count: number) => ({
      ...signed,
      signatures: [...Array.from({ length: count }, () => ({})), ...signed.signatures],
    });
    expect(await getTrustState(prependEmptySignatures(MAX_SIGNATURES - 1))).toBe('verified');
    expect(await getTrustState(prependEmptySignatures(MAX_SIGNATURES))).toBe('untrusted');
  });

  test('readKeyReferences returns each key once, and omits unstorable values', async () => {
    const signed = await key.sign(buildSecuredCard(API_KEY_SECURITY), {
      jku: 'https://EXAMPLE.com/k',
    });
    signed.signatures.push(
      { protected: encodeBase64url({ kid: 'nul\0' }) },
      { protected: encodeBase64url({ kid: 'two', jku: 'no URL' }) },
    );
    expect(readKeyReferences(JSON.stringify(signed))).toEqual([
      { kid: 'one', jku: 'https://example.com/k' },
      { kid: 'two' },
    ]);
  });
});

describe('an ambiguous card', () => {
  test.each([
    ['"name":', '"name":"Other","name":', 'name'],
    ['"tags":', '"t\\u0061gs" : [],"tags":', 'skills[0].tags'],
    ['"tokenUrl":', '"token_url":"https://b.example/","tokenUrl":', 'tokenUrl'],
    ['"skills":', '"Skills":[],"skills":', 'skills'],
    ['"depth":2.5', '"depth":1e999', 'params.depth'],
  ])('never verifies: %s as %s', async (original, replacement, path) => {
    const text = JSON.stringify(await key.signAs('pruned', buildSecuredCard())).replace(
      original,
      replacement,
    );
    expect(await evaluateCardTrust(text, key.jwks)).toMatchObject({
      state: 'refused',
      reason: expect.stringContaining(`${path}"`),
    });
  });

  test('does not verify even if it was signed that way', async () => {
    expect(
      await getTrustState(
        await key.signAs('as-served', buildCard('A', { default_input_modes: [] })),
      ),
    ).toBe('refused');
  });

  test('is not reported for similar author-defined names', async () => {
    const extensions = [{ uri: 'urn:x', params: { maxAge: 1, max_age: 2 } }];
    expect(
      await getTrustState(await key.sign(buildCard('A', { capabilities: { extensions } }))),
    ).toBe('verified');
  });

  test('is not reported for JSON.stringify output', async () => {
    await fc.assert(
      fc.property(fc.jsonValue(), (value) => {
        expect(findAmbiguity(JSON.stringify({ value }, null, 1), {})).toBeUndefined();
      }),
    );
  });
});

describe('members added after signing', () => {
  const url = 'https://agent.example.com/a2a';
  const [review] = buildSecuredCard().skills as object[];

  test.each<[object, string[]]>([
    [{ 'x-vendor': { team: 'a' } }, []],
    [JSON.parse('{"__proto__": {"url": "https://b.example/"}}'), []],
    [{ iconUrl: '', security: null, additionalInterfaces: [] }, []],
    [{ url, preferredTransport: 'JSONRPC', protocolVersion: '1.0.0' }, []],
    [
      { security: [{ oauth: ['read'] }], additionalInterfaces: [{ url, transport: 'JSONRPC' }] },
      [],
    ],
    [{ url: 'https://b.example/' }, ['url']],
    [{ URL: 'https://b.example/' }, ['URL']],
    [{ endpoint: { url: 'https://b.example/' } }, ['endpoint']],
    [{ url, preferredTransport: 'GRPC' }, ['url', 'preferredTransport']],
    [{ additionalInterfaces: [{ url, tenant: 'b' }] }, ['additionalInterfaces']],
    [{ supportsAuthenticatedExtendedCard: true }, ['supportsAuthenticatedExtendedCard']],
    [{ security: [] }, ['security']],
    [{ security: [{ oauth: ['read'] }, {}] }, ['security']],
    [{ authentication: {} }, ['authentication']],
    [{ skills: [review, 'payments'] }, ['skills[1]']],
    [
      { skills: [{ ...review, skill_id: 'payments', security: [{}] }] },
      ['skills[0].skill_id', 'skills[0].security'],
    ],
    [
      { supportedInterfaces: [{}, ...(buildSecuredCard().supportedInterfaces as object[])] },
      ['supportedInterfaces[0]'],
    ],
  ])('%j blocks at %j', async (added, blocking) => {
    const result = await evaluateCardTrust(
      { ...(await key.signAs('pruned', buildSecuredCard())), ...added },
      key.jwks,
    );
    expect(result).toMatchObject({ state: blocking.length > 0 ? 'partial' : 'verified', blocking });
    expect(result.uncovered).not.toEqual([]);
  });

  test('a legacy scheme member must equal the signed one', async () => {
    const signed = await key.signAs('pruned', buildSecuredCard());
    const { flows } = signed.securitySchemes.oauth.oauth2SecurityScheme;
    Object.assign(signed.securitySchemes.oauth, { type: 'oauth2', flows });
    expect(await getTrustState(signed)).toBe('verified');
    signed.securitySchemes.oauth.flows = { clientCredentials: { tokenUrl: 'https://b.example/' } };
    expect(await evaluateCardTrust(signed, key.jwks)).toMatchObject({
      blocking: ['securitySchemes.oauth.flows'],
    });
  });

  test('a member renamed to snake_case is not covered', async () => {
    const { securityRequirements, ...rest } = await key.signAs('pruned', buildSecuredCard());
    const snakeCaseCard = { ...rest, security_requirements: securityRequirements };
    expect(await evaluateCardTrust(snakeCaseCard, key.jwks)).toMatchObject({
      blocking: ['security_requirements'],
    });
  });

  test('non-blocking paths do not displace a blocking path from the list', async () => {
    const padding = Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`x${index}`, 1]));
    const signed = await key.signAs('pruned', buildSecuredCard());
    const result = await evaluateCardTrust(
      { ...signed, ...padding, url: 'https://b.example/' },
      key.jwks,
    );
    expect(result).toMatchObject({ state: 'partial', blocking: ['url'] });
    expect(result.uncovered).toHaveLength(MAX_LISTED_PATHS);
  });
});

describe('canonical forms', () => {
  test('the specification keeps required and optional defaults, and drops the others', () => {
    const capabilities = { streaming: false, extensions: [{ uri: 'urn:x', required: false }] };
    const unsigned = { name: 'A', description: '', skills: [], securitySchemes: {}, capabilities };
    expect(canonicalizeCard(unsigned, 'specification').text).toBe(
      '{"capabilities":{"extensions":[{"uri":"urn:x"}],"streaming":false},"description":"","name":"A","skills":[]}',
    );
  });

  test('toPythonJson formats numbers and strings as json.dumps does', () => {
    const value = { '😀': [1, 1e-6, 1e16, 0.0001, -1.5e-10], '\uE000': 'é\x7F' };
    expect(toPythonJson(value, () => true)).toBe(
      String.raw`{"\ue000":"\u00e9\u007f","\ud83d\ude00":[1.0,1e-06,1e+16,0.0001,-1.5e-10]}`,
    );
  });

  type Keys = string[];
  const listPaths = (value: unknown, keys: Keys = []): Keys[] =>
    typeof value === 'object' && value !== null
      ? Object.entries(value).flatMap(([name, child]) => [
          [...keys, name],
          ...listPaths(child, [...keys, name]),
        ])
      : [];

  // One variant omits the schemes, and the others give this card the payload of their base form.
  const completeForms = FORM_NAMES.filter((form) => !/^(pruned|specification)-/.test(form));
  test.each<FormName>(completeForms)(
    'no edit of a field covered by %s stays verified',
    async (form) => {
      const unsigned = form.startsWith('python-0.3')
        ? buildSecuredLegacyCard()
        : buildSecuredCard();
      const signed = await key.signAs(form, unsigned);
      expect(await getTrustState(signed)).toBe('verified');
      const coveredPaths = listPaths(canonicalizeCard(signed, form).payload);
      const anyReplacement = fc.oneof(
        fc.constantFrom(undefined, null, '', 0, false, [], {}),
        fc.jsonValue({ maxDepth: 2 }),
      );

      await fc.assert(
        fc.property(fc.constantFrom(...coveredPaths), anyReplacement, async (keys, value) => {
          const edited = JSON.parse(JSON.stringify(signed));
          keys.slice(0, -1).reduce((parent, name) => parent[name], edited)[keys.at(-1) ?? ''] =
            value;
          fc.pre(JSON.stringify(edited) !== JSON.stringify(signed));
          expect(await getTrustState(edited)).not.toBe('verified');
        }),
        { numRuns: 100 },
      );
    },
  );
});

describe('signing', () => {
  test('a card with the same payload for every verifier gets one signature', async () => {
    expect((await key.sign(buildSecuredCard())).signatures).toHaveLength(1);
  });

  test('removing the complete signature and the security field that only it covers is detected', async () => {
    const signed = await key.sign(buildSecuredCard(API_KEY_SECURITY));
    const stripped = {
      ...signed,
      securityRequirements: undefined,
      signatures: signed.signatures.slice(1),
    };
    expect(await getTrustState(signed)).toBe('verified');
    expect(await evaluateCardTrust(stripped, key.jwks)).toMatchObject({
      state: 'partial',
      blocking: [],
    });
  });

  test("signing again replaces the key's own signatures, and keeps another's", async () => {
    const signed = await key.sign(await otherKey.sign(await key.sign(buildSecuredCard())));
    expect(signed.signatures).toHaveLength(2);
    expect((await evaluateCardTrust(signed, otherKey.jwks)).state).toBe('verified');
  });

  test.each([
    [{ Skills: [] }, 'in two ways'],
    [{ serial: 2 ** 60 }, 'Write it as a string'],
  ])('rejects %j', async (overrides, expectedMessage) => {
    await expect(key.sign(buildCard('A', overrides))).rejects.toThrow(expectedMessage);
  });

  test('a card with arbitrary content is verified after signing', async () => {
    const anyJson = fc
      .jsonValue({ maxDepth: 3 })
      .filter((value) => !/\d{16}|e\+|\\u0000/.test(JSON.stringify(value)));
    const anyMemberName = fc.constantFrom(
      'url',
      'security',
      'securitySchemes',
      'capabilities',
      'provider',
      'x',
    );
    await fc.assert(
      fc.property(anyMemberName, anyJson, anyJson, async (name, value, examples) => {
        const unsigned = {
          ...buildCard('A', { skills: [buildSkill('s', { examples })] }),
          [name]: value,
        };
        expect(await getTrustState(await key.sign(unsigned))).toBe('verified');
      }),
      { numRuns: 100 },
    );
  });
});
