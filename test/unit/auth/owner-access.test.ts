import * as fc from 'fast-check';
import {
  ADMIN,
  grantScopes,
  grantsOwnerAccess,
  inferOwnerAccess,
  READ,
  WRITE,
} from '../../../src/auth/scopes.js';

const SEND = 'a2a:tasks:send';
const scopes = fc.shuffledSubarray([READ, WRITE, ADMIN, SEND]);

test.each([
  { available: [READ, WRITE, SEND], requested: [], expected: true },
  { available: [READ, WRITE, SEND], requested: [SEND, READ], expected: true },
  { available: [READ, WRITE, SEND], requested: [WRITE], expected: true },
  { available: [READ, WRITE, SEND], requested: [SEND], expected: false },
  { available: [READ], requested: [WRITE, ADMIN], expected: false },
  { available: [ADMIN], requested: [SEND], expected: false },
])(
  'requesting $requested out of $available grants owner access: $expected',
  ({ available, requested, expected }) => {
    expect(grantsOwnerAccess(available, requested)).toBe(expected);
  },
);

test('a token of release 0.1.0 never has owner access through an implied agents:read', async () => {
  await fc.assert(
    fc.property(scopes, scopes, (available, requested) => {
      const granted = grantScopes(available, requested);
      fc.pre(granted.includes(READ) && !grantsOwnerAccess(available, requested));
      expect(inferOwnerAccess(granted)).toBe(false);
    }),
  );
});

test('a token that can write always has owner access', async () => {
  await fc.assert(
    fc.property(scopes, scopes, (available, requested) => {
      const granted = grantScopes(available, requested);
      fc.pre(granted.includes(WRITE) || granted.includes(ADMIN));
      expect([grantsOwnerAccess(available, requested), inferOwnerAccess(granted)]).toEqual([
        true,
        true,
      ]);
    }),
  );
});
