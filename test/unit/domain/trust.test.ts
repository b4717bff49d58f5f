import { generateKeyPairSync, type KeyObject } from 'node:crypto';
import { readJwks } from '../../../src/domain/signatures/keys.js';
import { isWithinDomain, evaluateTrust } from '../../../src/domain/signatures/trust.js';
import type { ValidSignature } from '../../../src/domain/signatures/verification.js';

describe('evaluateTrust', () => {
  const acme = { name: 'acme', domains: ['acme.example'], thumbprints: ['A'] };
  const beta = { name: 'beta', domains: ['beta.example'], thumbprints: ['B'] };
  const acmeSignature: ValidSignature = {
    signer: 'acme',
    kid: 'k',
    thumbprint: 'A',
    form: 'pruned',
    uncovered: [],
    blocking: [],
  };
  const betaSignature = { ...acmeSignature, signer: 'beta', thumbprint: 'B' };
  const coverageGap = { uncovered: ['url'], blocking: ['url'] };

  test.each([
    ['a complete signature', [acmeSignature], [acme], 'verified', 'Signed by "acme"'],
    [
      'the best of several',
      [{ ...acmeSignature, ...coverageGap }, betaSignature, acmeSignature],
      [acme, beta],
      'verified',
      '"acme"',
    ],
    [
      'a coverage gap',
      [{ ...acmeSignature, ...coverageGap }],
      [acme],
      'partial',
      'does not cover "url"',
    ],
    [
      "another signer's host",
      [betaSignature],
      [acme, beta],
      'partial',
      'outside the domains of "beta"',
    ],
    [
      "one signer's host and another's coverage",
      [{ ...acmeSignature, ...coverageGap }, betaSignature],
      [acme, beta],
      'partial',
      'outside',
    ],
    ['a removed domain', [acmeSignature], [{ ...acme, domains: [] }], 'partial', 'outside'],
    ['a replaced key', [acmeSignature], [{ ...acme, thumbprints: ['C'] }], 'untrusted', 'removed'],
    ['a removed signer', [acmeSignature], [{ ...acme, name: 'other' }], 'untrusted', 'removed'],
  ])('%s', (_, signatures, signers, state, reason) => {
    expect(
      evaluateTrust({ outcome: 'valid', signatures }, 'eu.acme.example', signers),
    ).toMatchObject({
      state,
      reason: expect.stringContaining(reason),
    });
  });

  test('a stored card that fails verification with a key enrolled later is untrusted', () => {
    const failure = { outcome: 'invalid', signer: 'acme', kid: 'k', reason: 'Edited.' } as const;
    expect(evaluateTrust(failure, 'acme.example', [acme]).state).toBe('untrusted');
  });
});

describe('isWithinDomain', () => {
  test.each([
    ['acme.example', 'acme.example', true],
    ['A.B.Acme.example.', 'ACME.example', true],
    ['a.xn--bcher-kva.example', 'bücher.example', true],
    ['[::1]', '0:0:0:0:0:0:0:1', true],
    ['127.0.0.1', '127.0.0.1', true],
    ['127.0.0.1', '0.1', false],
    ['notacme.example', 'acme.example', false],
    ['acme.example.other.example', 'acme.example', false],
    ['example', 'acme.example', false],
    ['acme.example.', '', false],
  ])('%s within %j: %s', (host, domain, expected) => {
    expect(isWithinDomain(host, domain)).toBe(expected);
  });
});

describe('readJwks', () => {
  const exportJwk = (key: KeyObject) => ({ ...key.export({ format: 'jwk' }), kid: 'k' });
  const keyPair = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const validJwk = exportJwk(keyPair.publicKey);

  test('returns the thumbprint of RFC 8037, appendix A.3, and omits unused members', async () => {
    const jwk = {
      kty: 'OKP',
      crv: 'Ed25519',
      x: '11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo',
      kid: 'k',
      exp: 5,
    };
    expect(await readJwks({ keys: [{ ...jwk, x5u: 'https://example.com/', use: 'sig' }] })).toEqual(
      [{ jwk, thumbprint: 'kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k' }],
    );
  });

  test.each([
    ['is not a JSON Web Key', 'text'],
    ['is a shared secret', { kty: 'oct', k: 'AAAA', kid: 'k' }],
    ['is a private key', exportJwk(keyPair.privateKey)],
    ['needs a "kid"', { ...validJwk, kid: undefined }],
    ['its "use"', { ...validJwk, use: 'enc' }],
    ['its "key_ops"', { ...validJwk, key_ops: ['encrypt'] }],
    ['"exp"', { ...validJwk, exp: '2030-01-01' }],
    ['"exp"', { ...validJwk, exp: Date.UTC(2030, 0) }],
    ['use ES256', { ...validJwk, alg: 'HS256' }],
    ['is not a valid', { ...validJwk, y: validJwk.x }],
    ['"X25519"', exportJwk(generateKeyPairSync('x25519').publicKey)],
    ['has 1024 bits', exportJwk(generateKeyPairSync('rsa', { modulusLength: 1024 }).publicKey)],
  ])(
    'reports %j for an unusable key, or omits it with skipUnusable',
    async (expectedMessage, invalidJwk) => {
      const jwks = { keys: [validJwk, invalidJwk] };
      await expect(readJwks(jwks)).rejects.toMatchObject({
        field: 'jwks.keys[1]',
        message: expect.stringContaining(expectedMessage),
      });
      expect(await readJwks(jwks, { skipUnusable: true })).toHaveLength(1);
    },
  );

  test('rejects a value that is not a key set', async () => {
    await expect(readJwks(validJwk)).rejects.toThrow('{"keys": [...]}');
  });

  test('rejects more than 100 keys', async () => {
    await expect(readJwks({ keys: Array(101).fill(validJwk) })).rejects.toThrow('the limit is 100');
  });

  test('accepts an empty key set only with skipUnusable', async () => {
    await expect(readJwks({ keys: [] })).rejects.toThrow('is empty');
    expect(await readJwks({ keys: [] }, { skipUnusable: true })).toEqual([]);
  });
});
