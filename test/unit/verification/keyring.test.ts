import { Keyring } from '../../../src/verification/signer.js';

const EXPIRY_MS = 2_000_000;
const signer = {
  id: 'acme',
  domains: ['example.com'],
  keys: [{ jwk: { kid: 'k', exp: EXPIRY_MS / 1000 }, thumbprint: 't' }],
  jwksUrl: null,
  refreshInterval: 5,
  fetchError: null,
};

test('a keyring is valid until a key expires', () => {
  const keyring = new Keyring([signer], EXPIRY_MS - 10);
  expect([keyring.isValidAt(EXPIRY_MS - 1), keyring.isValidAt(EXPIRY_MS)]).toEqual([true, false]);
});

test('a keyring is invalid once the clock steps back before an expiry', () => {
  const keyring = new Keyring([signer], EXPIRY_MS + 10);
  expect([keyring.isValidAt(EXPIRY_MS), keyring.isValidAt(EXPIRY_MS - 1)]).toEqual([true, false]);
});
