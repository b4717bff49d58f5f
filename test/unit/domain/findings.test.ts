import * as fc from 'fast-check';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import {
  collectFindings,
  MAX_FINDINGS_PER_KIND,
  type FindingContext,
} from '../../../src/domain/findings/findings.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import {
  API_KEY_SECURITY,
  buildSecuredCard,
  buildSecuredLegacyCard,
} from '../../support/secured-cards.js';

const parseCard = (value: object) => readStoredCard(JSON.stringify(value));
const buildCompliantCard = (overrides: object = {}) =>
  buildSecuredCard({ constraints: { rate_limit_rpm: 60 }, ...overrides });
const summarizeFindings = (value: object, context?: FindingContext) =>
  collectFindings(parseCard(value), context).map(({ severity, code, path }) =>
    `${severity} ${code} ${path}`.trim(),
  );

test('a compliant card has no findings', () => {
  expect(summarizeFindings(buildCompliantCard())).toEqual([]);
});

test.each<[object, ...string[]]>([
  [{ version: undefined }, 'error missing_field version'],
  [{ version: 'spring' }, 'info not_semver version'],
  [{ skills: [] }, 'warning no_skills skills'],
  [{ Name: 'B' }, 'error twin_spelling Name', 'info unknown_field Name'],
  [{ url: '/a2a' }, 'error unusable_url supportedInterfaces[0].url'],
  [{ url: 'https://0.0.0.0/' }, 'error unusable_url supportedInterfaces[0].url'],
  [
    {
      supportedInterfaces: [
        { url: 'wss://a.example.com/', protocolBinding: 'WS', protocolVersion: '1.0' },
      ],
    },
    'info custom_binding supportedInterfaces[0].protocolBinding',
    'info unusable_url supportedInterfaces[0].url',
  ],
  [{ capabilities: { extensions: [{ description: 'A2A 1.0 requires no URI.' }] } }],
  [{ url: 'http://agent.example.com/' }, 'warning not_https supportedInterfaces[0].url'],
  [{ url: 'http://localhost:9000/' }, 'info not_https supportedInterfaces[0].url'],
  [
    {
      securitySchemes: { oauth: { type: 'openIdConnect', openIdConnectUrl: 'http://id.example/' } },
    },
    'warning not_https securitySchemes.oauth.openIdConnectUrl',
  ],
  [
    { securityRequirements: [{ schemes: { key: {} } }] },
    'error undefined_scheme securityRequirements[0].schemes',
  ],
  [{ securityRequirements: [{}] }, 'warning anonymous_access securityRequirements[0]'],
  [
    { securitySchemes: {}, securityRequirements: [], skills: ['a'] },
    'warning no_authentication securitySchemes',
  ],
  [{ constraints: undefined }, 'info no_rate_limit constraints.rate_limit_rpm'],
  [{ provider: undefined }, 'warning no_provider provider'],
  [{ provider: { organization: 'Example' } }, 'warning no_provider_contact provider'],
])('%j', (overrides, ...expected) => {
  expect(summarizeFindings(buildCompliantCard(overrides))).toEqual(expected);
});

test('a card with a capability list is subject to all audit checks', () => {
  const capabilityListCard = {
    name: 'A',
    description: 'Sums.',
    url: 'http://a.example/',
    capabilities: [{ name: 'add', input_schema: { type: 'object' } }, { name: 'subtract' }],
    authentication: { type: 'none' },
    constraints: { rate_limit_rpm: 0 },
    provider: { organization: 'Example' },
  };
  expect(summarizeFindings(capabilityListCard)).toEqual([
    'warning no_authentication authentication',
    'warning not_https url',
    'warning no_rate_limit constraints.rate_limit_rpm',
    'warning no_input_schema capabilities[1]',
    'warning no_provider_contact provider',
    'info not_an_a2a_card capabilities',
  ]);
});

describe('hidden characters', () => {
  test.each([
    ['pay\u202Etxt', 'bidirectional_text'],
    ['pay\u200Bments', 'hidden_character'],
    ['pay\u200Dments', 'hidden_character'],
    ['Hello\u{E0069}\u{E0067}', 'hidden_character'],
    ['😀\uFE0F\uFE01\uFE02', 'hidden_character'],
    ['\x1B[2J', 'hidden_character'],
  ])('%j is reported as %s', (description, code) => {
    expect(summarizeFindings(buildCompliantCard({ description }))).toEqual([
      `error ${code} description`,
    ]);
  });

  test.each([
    'Two\r\n\tlines',
    '👩🏽\u200D💻 ❤\uFE0F\u200D🔥 1\uFE0F\u20E3',
    '🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}',
    'می\u200Cخواهم',
    'क्\u200Dष',
    'שלום\u200F!',
  ])('%j is not reported', (description) => {
    expect(summarizeFindings(buildCompliantCard({ description }))).toEqual([]);
  });

  test('a hidden character in a member name is escaped in the path', () => {
    expect(summarizeFindings(buildCompliantCard({ 'a\x1Bb': 1 }))).toContain(
      'error hidden_character a<U+001B>b',
    );
  });
});

describe('secrets', () => {
  // Concatenated at run time, so that secret scanners do not flag this file.
  const secretValue = 'q7Rk2LmZ9vTb4NcW8yHd3JfP6sGa1XeU5oKi';
  const token = `ghp_${secretValue}`;

  test.each<[object, string]>([
    [{ description: `Call with ${token}.` }, 'description'],
    [{ description: `Authorization: Bearer ${secretValue}` }, 'description'],
    [
      { description: ['-----BEGIN EC PRIVATE', `KEY-----\n${secretValue}`].join(' ') },
      'description',
    ],
    [{ url: `https://agent.example.com/?api_key=${secretValue}` }, 'supportedInterfaces[0].url'],
    [{ url: `https://me:${secretValue}@agent.example.com/` }, 'supportedInterfaces[0].url'],
    [{ authentication: { client_secret: secretValue } }, 'authentication.client_secret'],
    [{ keys: [{ kty: 'EC', d: secretValue + secretValue }] }, 'keys[0].d'],
    [{ [token]: true }, '[secret]'],
  ])('are detected and redacted: case %#', (overrides, path) => {
    const findings = collectFindings(parseCard(buildCompliantCard(overrides)));
    expect(findings).toContainEqual(expect.objectContaining({ code: 'secret', path }));
    expect(JSON.stringify(findings)).not.toContain(secretValue.slice(0, 12));
  });

  test('a secret in the previous card is redacted', () => {
    const findings = collectFindings(parseCard(buildCompliantCard()), {
      previous: parseCard(buildCompliantCard({ skills: [token] })),
    });
    expect(findings).toMatchObject([{ code: 'breaking_change' }]);
    expect(JSON.stringify(findings).toLowerCase()).not.toContain(secretValue.toLowerCase());
  });

  test.each([
    { description: 'Send Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE_1' },
    { description: 'Runs task-scheduling-for-2027-and-later-years on postgres://user:${PASS}@db' },
    { authentication: { apiKey: 'X-API-Key', token: 'https://id.example.com/v2' } },
  ])('%j contains no secret', (overrides) => {
    expect(summarizeFindings(buildCompliantCard(overrides))).toEqual([]);
  });
});

describe('breaking changes', () => {
  const getBreakingChanges = (before: object, after: object) =>
    collectFindings(parseCard(after), { previous: parseCard(before) })
      .filter(({ code }) => code === 'breaking_change')
      .map(({ message }) => message.replace(', without a new major version.', ''));
  const { capabilities } = buildSecuredCard() as { capabilities: object };

  test.each<[object, string]>([
    [{ skills: ['other'] }, 'The skill "review" was removed'],
    [{ defaultInputModes: ['image/png'] }, 'The input mode "text/plain" was removed'],
    [
      { capabilities: { ...capabilities, streaming: false } },
      'The feature "streaming" was removed',
    ],
    [
      {
        capabilities: {
          streaming: true,
          extensions: [{ uri: 'https://example.com/ext', required: true }],
        },
      },
      'The extension "https://example.com/ext" is now required',
    ],
    [
      { securityRequirements: [{ schemes: { oauth: { list: ['read', 'write'] } } }] },
      'The security requirements are stricter',
    ],
    [API_KEY_SECURITY, 'The security scheme "oauth" was removed'],
  ])('%j needs a new major version', (change, message) => {
    expect(
      getBreakingChanges(buildCompliantCard(), buildCompliantCard({ ...change, version: '1.9.0' })),
    ).toContain(message);
    expect(
      getBreakingChanges(buildCompliantCard(), buildCompliantCard({ ...change, version: '2.0.0' })),
    ).toEqual([]);
  });

  test('adding authentication is a breaking change', () => {
    expect(
      getBreakingChanges(buildCard('A', { skills: ['review'] }), buildCompliantCard()),
    ).toEqual(['Authentication was added']);
  });

  test('removing a protocol is a breaking change', () => {
    expect(getBreakingChanges(buildSecuredLegacyCard(), buildCompliantCard())).toEqual([
      'The protocol "JSONRPC 0.3" was removed',
    ]);
  });

  test('adding a skill and relaxing a requirement are not breaking changes', () => {
    const securityRequirements = [{ schemes: { oauth: {} } }];
    expect(
      getBreakingChanges(
        buildCompliantCard(),
        buildCompliantCard({ skills: ['new', 'review'], securityRequirements }),
      ),
    ).toEqual([]);
  });

  const text = { type: 'string' };
  const schema = {
    type: 'object',
    properties: { a: text, n: { type: 'integer' } },
    required: ['a'],
  };
  const buildCardWithSchemas = (input: object, output: object) => ({
    name: 'A',
    version: '1.0.0',
    capabilities: [
      {
        name: 'sum',
        input_schema: { ...schema, ...input },
        output_schema: { ...schema, ...output },
      },
    ],
  });

  test.each<[object, object, string[]]>([
    [{ required: ['a', 'n'] }, {}, ['"n" is now required']],
    [{ properties: { a: { type: 'number' } } }, {}, ['The type has changed']],
    [{ properties: { a: { ...text, enum: ['x'] } } }, {}, ['The enum has changed']],
    [
      {},
      { properties: { a: text }, required: [] },
      ['"a" is no longer guaranteed', 'The output "n" was removed'],
    ],
    [
      { properties: { a: text, n: { type: 'number' }, b: text }, required: [] },
      { required: ['a', 'n'] },
      [],
    ],
  ])('input %j with output %j', (input, output, expected) => {
    expect(
      getBreakingChanges(buildCardWithSchemas({}, {}), buildCardWithSchemas(input, output)),
    ).toEqual(expected);
  });
});

const signature = { signer: 's', kid: 'k', thumbprint: 't', form: 'pruned' } as const;

test.each<[FindingContext, ...string[]]>([
  [{ isRollback: true }, 'warning rollback signatures'],
  [
    { previous: parseCard(buildCompliantCard({ signatures: [{}] })) },
    'warning signature_removed signatures',
  ],
  [{ endpoint: 'http://eu.example.com/' }, 'warning not_https'],
  [{ verification: { outcome: 'unknown_key' } }, 'warning unknown_signer signatures'],
  [
    { verification: { outcome: 'invalid', signer: 's', kid: 'k', reason: '' } },
    'error invalid_signature signatures',
  ],
  [
    {
      verification: {
        outcome: 'valid',
        signatures: [{ ...signature, uncovered: ['url', 'x'], blocking: ['url'] }],
      },
    },
    'warning partial_signature signatures',
    'warning unsigned_field url',
    'info unsigned_field x',
  ],
])('context %#', (context, ...expected) => {
  expect(summarizeFindings(buildCompliantCard(), context)).toEqual(expected);
});

test('reaching MAX_FINDINGS_PER_KIND does not suppress other kinds', () => {
  const skills = [buildSkill('a', { examples: Array(500).fill('a\u200Bb') }), buildSkill('\u202E')];
  const codes = collectFindings(parseCard(buildCompliantCard({ skills }))).map(({ code }) => code);
  expect(codes.filter((code) => code === 'hidden_character')).toHaveLength(MAX_FINDINGS_PER_KIND);
  expect(codes).toContain('bidirectional_text');
});

describe('an arbitrary card', () => {
  const anyMemberName = fc.constantFrom(
    ...Object.keys(buildSecuredLegacyCard()).filter((name) => name !== 'name'),
    'securityRequirements',
    'constraints',
  );
  const anyJson = fc
    .jsonValue({ maxDepth: 3, stringUnit: 'binary' })
    .filter((value) => !JSON.stringify(value).includes('\\u0000'));
  const anyCard = fc
    .dictionary(anyMemberName, anyJson)
    .map((overrides) => parseCard(buildSecuredLegacyCard(overrides)));

  test('has no breaking change relative to itself', async () => {
    await fc.assert(
      fc.property(anyCard, (card) => {
        for (const { code } of collectFindings(card, { previous: card })) {
          expect(code).not.toBe('breaking_change');
        }
      }),
    );
  });

  test('has only printable findings', async () => {
    await fc.assert(
      fc.property(anyCard, (card) => {
        for (const { path, message } of collectFindings(card, { previous: card })) {
          expect(path + message).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
        }
      }),
    );
  });
});
