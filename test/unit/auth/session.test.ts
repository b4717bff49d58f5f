import { rotateSecret, type Client } from '../../../src/auth/client.js';
import { hashSecret } from '../../../src/auth/secrets.js';
import {
  hashSessionSecret,
  findClientSecretHash,
  type Session,
} from '../../../src/auth/session.js';

const toTimestamp = (ms: number) => new Date(ms).toISOString();
const hash = hashSecret('first');
const client: Client = {
  id: 'ops',
  owner: 'ops',
  scopes: [],
  nonce: '',
  secrets: [{ hash }],
  createdAt: '',
};
const rotated = rotateSecret(client, 'second', toTimestamp(500));
const session: Session = {
  id: 'one',
  clientId: 'ops',
  state: 'link',
  expiresAt: toTimestamp(1000),
  secrets: { hash: hashSessionSecret('code', hash) },
};

test.each([
  ['just before it expires', client, 999, hash],
  ['when it expires', client, 1000, undefined],
  ["in the grace period of its client's secret", rotated, 499, hash],
  ['after that period', rotated, 500, undefined],
  ['without its client', undefined, 0, undefined],
])('findClientSecretHash for a code %s', (_, sessionClient, now, expected) => {
  expect(findClientSecretHash(session, 'code', sessionClient, now)).toBe(expected);
});
