import type { NamespaceAccess } from './namespaces/namespace.js';
import { hashSecret, matchesHash } from './secrets.js';

export interface StoredSecret {
  hash: string;
  /** Set on a secret that has been rotated out. */
  expiresAt?: string;
}

/** An OAuth client of the built-in issuer. */
export interface Client extends NamespaceAccess {
  id: string;
  owner: string;
  scopes: string[];
  /** Included in tokens, so that a deleted client's tokens are invalid if its `id` is reused. */
  nonce: string;
  /** The current secret is at index 0. */
  secrets: StoredSecret[];
  createdAt: string;
}

export function isUnexpired({ expiresAt }: { expiresAt?: string }, now: number): boolean {
  return !expiresAt || now < Date.parse(expiresAt);
}

/** Returns the unexpired stored secret that matches one of `candidates`. */
export function findSecret(
  { secrets }: Client,
  candidates: string[],
  now: number,
): StoredSecret | undefined {
  return secrets.find(
    (stored) =>
      candidates.some((secret) => matchesHash(secret, stored.hash)) && isUnexpired(stored, now),
  );
}

/** The replaced secret is valid until `oldSecretExpiresAt`. Older ones are revoked immediately. */
export function rotateSecret(client: Client, secret: string, oldSecretExpiresAt: string): Client {
  const replaced = client.secrets
    .slice(0, 1)
    .map(({ hash }) => ({ hash, expiresAt: oldSecretExpiresAt }));
  return { ...client, secrets: [{ hash: hashSecret(secret) }, ...replaced] };
}
