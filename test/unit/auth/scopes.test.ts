import * as fc from 'fast-check';
import { ADMIN, grantScopes, hasScope, READ, WRITE } from '../../../src/auth/scopes.js';

const SEND = 'a2a:tasks:send';
const scopes = fc.subarray([READ, WRITE, ADMIN, SEND, 'payments']);

describe('the scopes of a token', () => {
  test.each([
    { available: [READ, WRITE, SEND], requested: [], granted: [READ, WRITE, SEND] },
    { available: [READ, WRITE, SEND], requested: [SEND], granted: [SEND, READ] },
    { available: [READ, WRITE], requested: [SEND], granted: [READ] },
    { available: [READ], requested: [WRITE, ADMIN], granted: [READ] },
    { available: [WRITE], requested: [WRITE, WRITE], granted: [WRITE] },
    { available: [ADMIN], requested: [WRITE], granted: [WRITE, READ] },
    { available: [ADMIN], requested: [SEND], granted: [READ] },
  ])(
    'requesting $requested out of $available grants $granted',
    ({ available, requested, granted }) => {
      expect(grantScopes(available, requested)).toEqual(granted);
    },
  );

  test('are a subset of the available scopes and, except for agents:read, of the requested ones', async () => {
    await fc.assert(
      fc.property(scopes, scopes, (available, requested) => {
        const granted = grantScopes(available, requested);
        expect(granted.filter((scope) => !hasScope(available, scope))).toEqual([]);
        expect(hasScope(granted, READ)).toBe(hasScope(available, READ));
        const unrequested = granted.filter((scope) => scope !== READ && !requested.includes(scope));
        expect(requested.length > 0 ? unrequested : []).toEqual([]);
      }),
    );
  });
});
