import { getSourceKey } from '../../../src/auth/source-key.js';

test.each([
  ['192.0.2.1', '::ffff:192.0.2.1', '192.0.2.2'],
  ['192.0.2.1:1024', '192.0.2.1:1025', '192.0.2.2:1024'],
  ['2001:db8::1', '[2001:db8::2]:1024', '2001:db8:0:1::1'],
  ['nonsense', undefined, '192.0.2.1'],
])(
  '%s has the same source key as %s, and a different one from %s',
  (address, sameSource, otherSource) => {
    expect(getSourceKey(sameSource)).toBe(getSourceKey(address));
    expect(getSourceKey(otherSource)).not.toBe(getSourceKey(address));
  },
);
