import * as fc from 'fast-check';
import {
  mapClaimsToIdentity,
  matchesPattern,
  type ClaimMapping,
} from '../../../src/auth/external/claim-mapping.js';
import { ownerSchema } from '../../../src/auth/owner.js';
import { nameSchema } from '../../../src/platform/http/schemas.js';

const corpMapping: ClaimMapping = {
  name: 'corp',
  ownerClaim: 'team',
  tokenScopes: ['agents:read', 'agents:write'],
  grants: [
    { when: { groups: ['ops', 'sre'], email_verified: ['true'] }, scopes: ['admin'] },
    { when: { '/realm/roles': ['retail-*'] }, scopes: ['payments'], owner: 'retail' },
    { when: { '/https:~1~1example.com~1x/0': ['1'], 'a.b': ['c'] }, scopes: ['odd'], owner: 'odd' },
  ],
};

describe('mapClaimsToIdentity', () => {
  test.each([
    [{}, [], 'corp/~ada'],
    [{ scope: 'openid agents:read admin', team: 'search' }, ['agents:read'], 'corp/search'],
    [{ scp: ['agents:write'], team: ['search'] }, ['agents:write'], 'corp/search'],
    [{ groups: ['staff', 'sre'], email_verified: true, team: '' }, ['admin'], 'corp/~ada'],
    [{ groups: ['sre'], email_verified: false }, [], 'corp/~ada'],
    [{ groups: 'not ops', email_verified: true }, [], 'corp/~ada'],
    [{ realm: { roles: ['retail-dev'] }, team: ['a', 'b'] }, ['payments'], 'retail'],
    [{ 'https://example.com/x': [1], 'a.b': 'c' }, ['odd'], 'odd'],
  ])('maps %j to the scopes %j and the owner %s', (claims, scopes, owner) => {
    expect(mapClaimsToIdentity(corpMapping, 'ada', claims)).toEqual({
      id: 'corp/ada',
      owner,
      scopes,
      canReadInternal: true,
      namespace: 'default',
      readNamespaces: [],
      selectedNamespaces: ['default'],
      isAdmin: (scopes as string[]).includes('admin'),
    });
  });

  test.each([[['a', 'b']], ['~ada'], ['nul\0'], ['\ud800']])('rejects the team %j', (team) => {
    expect(() => mapClaimsToIdentity(corpMapping, 'ada', { team })).toThrow(
      '"team" must contain exactly one owner',
    );
  });

  test.each([undefined, 7, '', 'a\nb', 'x'.repeat(513)])(
    'rejects invalid subject %#',
    (subject) => {
      expect(() => mapClaimsToIdentity(corpMapping, subject, {})).toThrow(
        'subject of the credential must be',
      );
    },
  );

  test('derives a distinct owner for each team or subject of each issuer', async () => {
    const name = fc.string({ unit: fc.constantFrom('a', '/', '~'), minLength: 1, maxLength: 2 });
    const team = fc.option(name.filter((text) => !text.startsWith('~')));
    const principal = fc.tuple(fc.constantFrom('a', 'aa'), name, team);
    const [ids, owners] = [new Set<string>(), new Set<string>()];
    await fc.assert(
      fc.property(fc.array(principal, { minLength: 20 }), (principals) => {
        const principalByOwner = new Map<string, string>();
        for (const [realm, subject, claim] of principals) {
          const { id, owner } = mapClaimsToIdentity({ ...corpMapping, name: realm }, subject, {
            team: claim,
          });
          const principalKey = JSON.stringify([realm, claim, claim ? null : subject]);
          expect(principalByOwner.get(owner) ?? principalKey).toBe(principalKey);
          principalByOwner.set(owner, principalKey);
          ids.add(id);
          owners.add(owner);
        }
      }),
    );
    expect([...ids, ...owners].filter((text) => nameSchema.safeParse(text).success)).toEqual([]);
    for (const owner of owners) expect(ownerSchema.parse(owner)).toBe(owner);
  });
});

test('matchesPattern agrees with the equivalent regular expression', async () => {
  const word = fc.string({ unit: fc.constantFrom('a', 'b'), maxLength: 3 });
  await fc.assert(
    fc.property(word, fc.constantFrom('', '*'), word, word, (start, star, end, value) => {
      const expression = new RegExp(`^${start}${star && '.*'}${end}$`);
      expect(matchesPattern(start + star + end, value)).toBe(expression.test(value));
    }),
  );
});

describe('grants for namespaces', () => {
  const [READ, WRITE] = ['agents:read', 'agents:write'];
  const mapGrants = (...grants: object[]) =>
    mapClaimsToIdentity(
      { name: 'corp', grants: grants.map((grant) => ({ when: {}, scopes: [], ...grant })) },
      'ada',
      {},
    );

  test.each([
    [
      'a grant without a namespace applies to that of another',
      [{ scopes: [READ, WRITE] }, { namespace: 'dev' }],
      { namespace: 'dev', readNamespaces: [], scopes: [READ, WRITE] },
    ],
    [
      'a read-only grant does not move the right to write',
      [{ namespace: 'prod', scopes: [READ] }, { scopes: [WRITE] }],
      { namespace: 'default', readNamespaces: ['prod'], scopes: [READ, WRITE] },
    ],
    [
      'of two grants to write, the first decides and the second reads',
      [
        { namespace: 'dev', scopes: [READ, WRITE] },
        { namespace: 'prod', scopes: [READ, WRITE, 'payroll'], owner: 'payroll' },
      ],
      { namespace: 'dev', readNamespaces: ['prod'], scopes: [READ, WRITE], owner: 'corp/~ada' },
    ],
    [
      'a reader belongs to the first namespace',
      [{ namespace: 'prod', scopes: [READ], readNamespaces: ['staging'] }],
      { namespace: 'prod', readNamespaces: ['staging'], scopes: [READ] },
    ],
  ])('%s', (_title, grants, expected) => {
    expect(mapGrants(...grants)).toMatchObject(expected);
  });
});
