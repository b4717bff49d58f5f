import * as fc from 'fast-check';
import { FlattenedSign } from 'jose';
import type { Json } from '../../../src/domain/cards/document.js';
import { toRfc8785Json } from '../../../src/domain/signatures/forms.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import { createTestKey, evaluateCardTrust, type TestKey } from '../../support/signing.js';

const URL = 'https://agent.example.com/';
const URI = 'urn:example:extension';

let key: TestKey;
beforeAll(async () => void (key = await createTestKey()));

/** Evaluates `servedCard` with a signature over `payload`, which no canonical form has produced. */
async function evaluateSignedPayload(payload: object, servedCard: object) {
  const jws = await new FlattenedSign(Buffer.from(toRfc8785Json(payload as Json)))
    .setProtectedHeader({ alg: 'ES256', kid: key.kid })
    .sign(key.privateKey);
  const signatures = [{ protected: jws.protected, signature: jws.signature }];
  return evaluateCardTrust({ ...servedCard, signatures }, key.jwks);
}

function buildVariant(capabilities: object, skillMembers: object = {}, members: object = {}) {
  return {
    ...buildCard('A', { capabilities, skills: [buildSkill('s', skillMembers)] }),
    ...members,
  };
}

/** Has the default value `examples: []`, so that it never equals the payload. */
function buildServedCard(capabilities: object, skillMembers: object = {}, members: object = {}) {
  return buildVariant(capabilities, { examples: [], ...skillMembers }, members);
}

describe('extension params', () => {
  const withParams = (params?: object) => ({ extensions: [{ uri: URI, params }] });

  test.each([{}, { list: [], text: '', flag: false, nested: {}, absent: null }])(
    'a signed Struct of %j is covered',
    async (params) => {
      const capabilities = withParams(params);
      expect(
        await evaluateSignedPayload(buildVariant(capabilities), buildServedCard(capabilities)),
      ).toMatchObject({ state: 'verified', uncovered: ['skills[0].examples'] });
    },
  );

  test('an empty Struct that the signer omitted is listed as uncovered', async () => {
    expect(
      await evaluateSignedPayload(buildVariant(withParams()), buildServedCard(withParams({}))),
    ).toMatchObject({
      state: 'verified',
      uncovered: ['capabilities.extensions[0].params', 'skills[0].examples'],
    });
  });

  test.each([undefined, { role: 'admin' }])(
    'a signed empty Struct that is replaced by %j fails',
    async (params) => {
      expect(
        await evaluateSignedPayload(
          buildVariant(withParams({})),
          buildServedCard(withParams(params)),
        ),
      ).toMatchObject({ state: 'refused' });
    },
  );
});

describe.each([
  ['specification', {}],
  ['pruned', { tags: undefined }],
])('a field that is newer than A2A 1.0, in the %s form', (_, prunedMembers) => {
  const evaluateCapabilities = (signed: object, served: object, unsignedMembers: object = {}) =>
    evaluateSignedPayload(
      buildVariant({ streaming: true, ...signed }, prunedMembers),
      buildServedCard({ streaming: true, ...served }, {}, unsignedMembers),
    );

  test.each([
    { userArtifacts: true },
    { userArtifacts: false },
    { userArtifacts: true, extensions: [{ uri: URI }] },
    { laterFlag: true },
    { userArtifacts: true, laterMessage: { limit: 3 } },
  ])('is covered if it was signed: %j', async (capabilities) => {
    const { state, uncovered } = await evaluateCapabilities(capabilities, capabilities);
    expect(state).toBe('verified');
    expect(uncovered?.filter((path) => !path.startsWith('skills'))).toEqual([]);
  });

  test('is covered on the card and on a skill', async () => {
    const [skillMembers, members] = [{ laterList: ['a'] }, { laterText: 'b' }];
    const { state, uncovered } = await evaluateSignedPayload(
      buildVariant({ streaming: true }, { ...skillMembers, ...prunedMembers }, members),
      buildServedCard({ streaming: true }, skillMembers, members),
    );
    expect(state).toBe('verified');
    expect(uncovered?.filter((path) => path.includes('later'))).toEqual([]);
  });

  test.each(['userArtifacts', 'laterFlag'])(
    'is listed as uncovered if %s was added after signing',
    async (name) => {
      const { uncovered } = await evaluateCapabilities({}, { [name]: true });
      expect(uncovered).toContain(`capabilities.${name}`);
    },
  );

  test.each([
    [{ userArtifacts: true }, { userArtifacts: false }],
    [{ userArtifacts: false }, { userArtifacts: true }],
    [{ userArtifacts: true }, {}],
    [{ laterFlag: true }, { laterFlag: 1 }],
    [{ laterFlag: true }, { laterFlag: true, otherFlag: true }],
  ])('fails if %j was changed to %j', async (signed, served) => {
    expect((await evaluateCapabilities(signed, served)).state).toBe('refused');
  });

  test.each([
    ['userArtifacts', { vendorNote: 'a' }, 'verified'],
    ['laterFlag', { 'x-vendor': 'a' }, 'verified'],
    ['laterFlag', { url: URL, preferredTransport: 'JSONRPC' }, 'verified'],
    ['laterFlag', { url: 'https://other.example.com/' }, 'partial'],
    ['userArtifacts', { endpoint: 'https://other.example.com/' }, 'partial'],
    ['laterFlag', { authentication: [] }, 'partial'],
  ])('with a signed %s, an unsigned %j is %s', async (name, added, state) => {
    expect(await evaluateCapabilities({ [name]: true }, { [name]: true }, added)).toMatchObject({
      state,
      uncovered: expect.arrayContaining(Object.keys(added)),
    });
  });

  test('never makes an unsigned member count as covered', async () => {
    const anyName = fc.stringMatching(/^x[a-zA-Z]{1,8}$/);
    const anyFlag = fc.constantFrom('userArtifacts', 'laterFlag');
    await fc.assert(
      fc.property(anyFlag, anyName, fc.jsonValue({ maxDepth: 2 }), async (flag, name, value) => {
        const signed = { [flag]: true };
        const { state, uncovered } = await evaluateCapabilities(signed, signed, { [name]: value });
        expect(state === 'refused' || uncovered?.includes(name)).toBe(true);
      }),
      { numRuns: 50 },
    );
  });
});
