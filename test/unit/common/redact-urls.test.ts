import * as fc from 'fast-check';
import { redactUrls } from '../../../src/common/redact-urls.js';

test.each([
  ['https://a.example/card?sv=1&sig=abc', 'https://a.example/card?sv=REDACTED&sig=REDACTED'],
  ['https://a.example/?dG9rZW4=', 'https://a.example/?REDACTED'],
  ['https://a.example/?token', 'https://a.example/?REDACTED'],
  ['https://a.example/#access_token=abc', 'https://a.example/#REDACTED'],
  ['postgres://user:p@ss@db.example/app', 'postgres://REDACTED@db.example/app'],
  [
    'GET https://a.example/?k=1 and "/b?k=2" failed',
    'GET https://a.example/?k=REDACTED and "/b?k=REDACTED" failed',
  ],
])('%s becomes %s', (text, expected) => {
  expect(redactUrls(text)).toBe(expected);
});

test.each([
  'https://a.example/@team/card.json',
  'ada@example.com',
  'Is it up? See #12.',
  'did:web:example.com#key-1',
  'agent.example.com:443',
])('%s is unchanged', (text) => {
  expect(redactUrls(text)).toBe(text);
});

test('the result does not depend on the secret parts of a URL, and is idempotent', async () => {
  const secret = fc.string({ minLength: 1, unit: 'grapheme' });
  await fc.assert(
    fc.property(secret, secret, secret, (password, value, fragment) => {
      const url = new URL('https://user@a.example/path');
      url.password = password;
      url.searchParams.set('key', value);
      url.hash = `x${fragment}`;
      const redacted = redactUrls(`Cannot fetch ${url.href} now`);
      expect(redacted).toBe(
        'Cannot fetch https://REDACTED@a.example/path?key=REDACTED#REDACTED now',
      );
      expect(redactUrls(redacted)).toBe(redacted);
    }),
  );
});
