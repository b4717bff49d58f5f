import { isUnexpired, type Client } from './client.js';
import { inferOwnerAccess } from './scopes.js';
import { hashSecret, matchesHash } from './secrets.js';

/** A browser session of a client. It is created in either `state`. */
export interface Session {
  id: string;
  clientId: string;
  /** The code of a `link` can only be exchanged, once, for the code of an `active` session. */
  state: 'link' | 'active';
  /**
   * The scopes granted at sign-in. If absent, the session has all of the client's current scopes.
   */
  scopes?: string[];
  /** Set together with `scopes`, except by release 0.1.0. */
  hasOwnerAccess?: boolean;
  expiresAt: string;
  secrets: { hash: string };
}

/** The restrictions of a session. Empty if no scope was requested. */
export type SessionLimits = Pick<Session, 'scopes' | 'hasOwnerAccess'>;

export function allowsOwnerAccess({ scopes = [], hasOwnerAccess }: SessionLimits): boolean {
  return hasOwnerAccess ?? inferOwnerAccess(scopes);
}

export function formatCode(id: string, secret: string): string {
  return `${id}.${secret}`;
}

export function parseCode(code: string): { id: string; secret: string } {
  const [id = '', secret = ''] = code.split('.', 2);
  return { id, secret };
}

/** Includes `clientSecretHash`, so that rotating that secret invalidates the sessions it opened. */
export function hashSessionSecret(secret: string, clientSecretHash: string): string {
  return hashSecret(secret + clientSecretHash);
}

/**
 * Returns the hash of the client secret that opened `session`, or undefined if either has expired
 * or `secret` does not match.
 */
export function findClientSecretHash(
  session: Session,
  secret: string,
  client: Client | undefined,
  now: number,
): string | undefined {
  if (!isUnexpired(session, now)) return undefined;
  return client?.secrets
    .filter((stored) => isUnexpired(stored, now))
    .find(({ hash }) => matchesHash(secret + hash, session.secrets.hash))?.hash;
}
