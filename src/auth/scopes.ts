export const READ = 'agents:read';
export const WRITE = 'agents:write';
export const ADMIN = 'admin';

export type BuiltInScope = typeof READ | typeof WRITE | typeof ADMIN;

export function hasScope(scopes: readonly string[], scope: string): boolean {
  return scopes.includes(scope) || ((scope === READ || scope === WRITE) && scopes.includes(ADMIN));
}

/**
 * Returns the scopes of a token. `requested` scopes that are not `available` are dropped without an
 * error. `agents:read` is implied, so that a caller that requests an agent's scope can still
 * discover agents.
 */
export function grantScopes(available: readonly string[], requested: readonly string[]): string[] {
  if (requested.length === 0) return [...available];
  return [...new Set([...requested, READ])].filter((scope) => hasScope(available, scope));
}

/**
 * True if a token acts as its client's owner. False if `agents:read` is implied and it has no other
 * built-in scope, since such a token is intended to be forwarded to agents.
 */
export function grantsOwnerAccess(
  available: readonly string[],
  requested: readonly string[],
): boolean {
  if (requested.length === 0) return true;
  return [READ, WRITE, ADMIN].some(
    (scope) => requested.includes(scope) && hasScope(available, scope),
  );
}

/**
 * For a token or session of release 0.1.0, which recorded only the `granted` scopes. An implied
 * `agents:read` was appended, so one in the last position is treated as implied.
 */
export function inferOwnerAccess(granted: readonly string[]): boolean {
  return granted.at(-1) !== READ || granted.includes(WRITE) || granted.includes(ADMIN);
}
