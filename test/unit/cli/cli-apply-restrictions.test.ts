import * as fc from 'fast-check';
import { resolveAccess } from '../../../src/cli/access-options.js';
import { parseItems, mayContainPolicy } from '../../../src/cli/apply/items.js';

const RULE = '{ name: r, type: require-scope, capability: payroll, scope: hr }';
const CARD = '{ name: A, url: "https://a.example.com" }';

function getRejection(content: string | Buffer, path = 'f.yaml') {
  const bytes = Buffer.from(content);
  try {
    parseItems(path, bytes);
  } catch (thrown) {
    const error = thrown as Error;
    return { message: error.message, skipsAgents: mayContainPolicy(path, bytes, error) };
  }
  throw new Error('The file was accepted.');
}

describe('a file with a restriction that would not be applied', () => {
  it.each([
    [`rule: [${RULE}]`, 'Did you mean "rules"?'],
    [`agents: [${CARD}]\nrule: ${RULE}`, 'Did you mean "rules"?'],
    [`agents: [${CARD}]\nrules: ${RULE}`, '"rules" must be a list'],
    [`agents: [${CARD}]\npolicies: [${RULE}]`, '"policies[0]" looks like a rule'],
    [`agents: [${CARD}]\nadmission: { rules: [${RULE}] }`, '"admission.rules[0]"'],
    [`agents: [${CARD}, ${RULE}]`, '"agents[1]" looks like a rule'],
    [`name: A\nurl: https://a.example.com\nrules: [${RULE}]`, '"rules[0]" looks like a rule'],
    [`--- ${CARD}\n--- ${RULE}`, 'looks like a rule'],
    [`--- ${CARD}\n---\nrules: [`, 'In document 2'],
    [`agents: [${CARD}]\nvisibility: restricted`, '"visibility" belongs to no agent'],
    [`agents: [${CARD}]\nscope: hr`, '"scope" belongs to no agent'],
    [`agents: [${CARD}]\ndefaults: { scopes: [hr] }`, '"defaults.scopes"'],
    [`- ${CARD}\n- visibility: restricted`, '"[1].visibility"'],
    [`--- { visibilty: restricted }\n--- ${CARD}`, '"visibilty"'],
  ])('is rejected, and skips the agents: %j', (content, message) => {
    expect(getRejection(content)).toEqual({
      message: expect.stringContaining(message),
      skipsAgents: true,
    });
  });

  it('is rejected if it repeats a key in JSON', () => {
    expect(getRejection('{"rules": [{}], "rules": []}', 'f.json').message).toContain('twice');
  });

  it('skips the agents if it is UTF-16', () => {
    expect(getRejection(Buffer.from('\uFEFFrules: []', 'utf16le')).skipsAgents).toBe(true);
  });

  it('skips the agents if it is empty and named for rules', () => {
    expect(getRejection('', 'team_rules.yaml').skipsAgents).toBe(true);
  });
});

it.each(['{"name": ', 'rules: []'])(
  'an invalid file without rules does not skip the agents: %j',
  (content) => {
    expect(getRejection(content).skipsAgents).toBe(false);
  },
);

describe('the access options of a card', () => {
  it.each([
    { visibilty: 'restricted' },
    { 'visibility ': 'restricted' },
    { scope: 'hr' },
    { scopse: ['hr'] },
    { hidden: true },
    { options: { visibility: 'restricted' } },
  ])('are rejected if misspelt, unless the item sets visibility: %j', (card) => {
    expect(() => resolveAccess(card, {}, { visibility: 'public' })).toThrow(
      'is not an access option',
    );
    expect(resolveAccess(card, { visibility: 'internal' }, {})).toEqual({ visibility: 'internal' });
  });

  it('are not confused with other members', () => {
    const card = { scores: [1], private: false, authentication: { scopes: ['openid'] } };
    expect(resolveAccess(card, {}, {})).toEqual({});
  });

  it('stay restricted under any flags', async () => {
    const scopes = fc.array(fc.constantFrom('a', 'b'), { minLength: 1 });
    const visibility = fc
      .stringMatching(/^[a-z]+$/)
      .filter((text) => !['public', 'internal'].includes(text));
    const cards = fc.oneof(fc.record({ visibility }), fc.record({ scopes }));
    const flags = fc.record(
      { visibility: fc.constantFrom('public', 'internal', 'restricted'), scopes },
      { requiredKeys: [] },
    );
    await fc.assert(
      fc.asyncProperty(cards, flags, async (card, flagValues) => {
        expect(resolveAccess(card, {}, flagValues).visibility).toBe('restricted');
      }),
      { seed: 1 },
    );
  });
});
