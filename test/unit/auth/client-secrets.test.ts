import * as fc from 'fast-check';
import { findSecret, rotateSecret, type Client } from '../../../src/auth/client.js';
import { hashSecret } from '../../../src/auth/secrets.js';
import { OAuthError, parseTokenRequest } from '../../../src/auth/token-request.js';

const GRANT = Buffer.from('grant_type=client_credentials');

describe('rotating a secret', () => {
  const secrets = [{ hash: hashSecret('first') }];
  const client: Client = { id: 'a', owner: 'a', scopes: [], nonce: '', createdAt: '', secrets };
  const listAcceptedSecrets = (candidate: Client, now: number) =>
    ['first', 'second', 'third'].filter((secret) => findSecret(candidate, [secret], now));
  const rotated = rotateSecret(client, 'second', new Date(1000).toISOString());

  test('keeps the old secret valid until the grace period ends', () => {
    expect(listAcceptedSecrets(rotated, 999)).toEqual(['first', 'second']);
    expect(listAcceptedSecrets(rotated, 1000)).toEqual(['second']);
  });

  test('twice revokes the oldest secret immediately', () => {
    const rotatedTwice = rotateSecret(rotated, 'third', new Date(1000).toISOString());
    expect(listAcceptedSecrets(rotatedTwice, 0)).toEqual(['second', 'third']);
  });
});

describe('parseTokenRequest', () => {
  test('decodes any Basic secret, whether or not it is form-encoded', async () => {
    await fc.assert(
      fc.property(fc.string({ unit: 'grapheme' }), fc.boolean(), (secret, isEncoded) => {
        const encodedSecret = isEncoded
          ? new URLSearchParams({ s: secret }).toString().slice(2)
          : secret;
        const header = `Basic ${Buffer.from(`ci:${encodedSecret}`).toString('base64')}`;
        expect(parseTokenRequest(GRANT, header).secrets).toContain(secret);
      }),
    );
  });

  test('throws an OAuthError for random input', async () => {
    await fc.assert(
      fc.property(fc.uint8Array(), fc.string(), (body, header) => {
        expect(() => parseTokenRequest(Buffer.from(body), header)).toThrow(OAuthError);
      }),
    );
  });
});
