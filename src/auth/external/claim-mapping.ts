import { deduplicate } from '../../common/collections.js';
import { Problem } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import type { Identity } from '../caller.js';
import { EXTERNAL_NAME_PATTERN } from '../owner.js';
import { toNamespaceMembers, type NamespaceAccess } from '../namespaces/namespace.js';
import { ADMIN, READ, WRITE } from '../scopes.js';
import { DEFAULT_NAMESPACE } from '../../domain/agents/namespace.js';

/** These claims contain space-separated values (RFC 8693, section 4.2). */
const SCOPE_CLAIMS = ['scope', 'scp'];
/** Prefixes an owner derived from a subject, so that it cannot collide with a team name. */
const SUBJECT_OWNER_PREFIX = '~';

export type Claims = Record<string, unknown>;

export interface Grant extends NamespaceAccess {
  /** Each claim must have a value that matches one of its patterns. */
  when: Record<string, string[]>;
  scopes: string[];
  owner?: string;
}

export interface ClaimMapping {
  /** The prefix of every id and derived owner, which prevents collisions between issuers. */
  name: string;
  ownerClaim?: string;
  /** The scopes that are granted if the token claims them. */
  tokenScopes?: string[];
  grants: Grant[];
}

/** `claims` must already be verified. */
export function mapClaimsToIdentity(
  mapping: ClaimMapping,
  subject: unknown,
  claims: Claims,
): Identity {
  if (typeof subject !== 'string' || !EXTERNAL_NAME_PATTERN.test(subject))
    throw new Problem(
      'invalid_token',
      'The subject of the credential must be a string of 1 to 512 printable characters.',
    );

  const claimedScopes = getClaimedScopes(claims);
  const tokenScopes = (mapping.tokenScopes ?? []).filter((scope) => claimedScopes.includes(scope));
  const { scopes, owner, ...access } = combineGrants([
    { scopes: tokenScopes },
    ...findMatchingGrants(mapping, claims),
  ]);
  return {
    ...toNamespaceMembers(access),
    id: `${mapping.name}/${subject}`,
    owner: owner ?? `${mapping.name}/${getTeam(mapping, claims) ?? SUBJECT_OWNER_PREFIX + subject}`,
    scopes,
    canReadInternal: true,
    isAdmin: scopes.includes(ADMIN),
  };
}

/**
 * An Entra app-only token has no `scp`, and lists its permissions for the audience in `roles`. In
 * any other token, `roles` describes the user, and may be those of another application.
 */
function getClaimedScopes(claims: Claims): string[] {
  const scopes = SCOPE_CLAIMS.flatMap((claim) => getClaimValues(claims, claim));
  const isEntraAccessToken = 'tid' in claims && ('appid' in claims || 'azpacr' in claims);
  return isEntraAccessToken && scopes.length === 0 ? getClaimValues(claims, 'roles') : scopes;
}

/**
 * An identity has one namespace: that of the first grant that names one. A grant for another
 * namespace adds only the right to read it, so that `agents:write` never moves between namespaces.
 */
function combineGrants(grants: Omit<Grant, 'when'>[]): Omit<Grant, 'when'> {
  const canWrite = grants.some(({ scopes }) => scopes.includes(WRITE));
  const isReadOnly = (scopes: string[]): boolean =>
    scopes.includes(READ) && !scopes.includes(WRITE);
  const { namespace = DEFAULT_NAMESPACE } =
    grants.find((grant) => grant.namespace && !(canWrite && isReadOnly(grant.scopes))) ?? {};
  const isOwn = (grant: NamespaceAccess): boolean => (grant.namespace ?? namespace) === namespace;
  const readNamespaces = grants.flatMap((grant) => [
    ...(grant.readNamespaces ?? []),
    ...(!isOwn(grant) && grant.scopes.includes(READ) ? [grant.namespace as string] : []),
  ]);
  const scopes = grants.flatMap((grant) =>
    grant.scopes.filter((scope) => isOwn(grant) || scope === READ || scope === ADMIN),
  );
  return {
    namespace,
    readNamespaces: deduplicate(readNamespaces),
    scopes: deduplicate(scopes),
    owner: grants.find((grant) => grant.owner && isOwn(grant))?.owner,
  };
}

export function findMatchingGrants({ grants }: ClaimMapping, claims: Claims): Grant[] {
  // Cached per claim: a token may list hundreds of groups, with a grant for each in the file.
  const valuesByClaim = new Map<string, Set<string>>();
  const hasMatchingValue = (claim: string, pattern: string): boolean => {
    const values = valuesByClaim.getOrInsertComputed(
      claim,
      () => new Set(getClaimValues(claims, claim)),
    );
    if (!pattern.includes('*')) return values.has(pattern);
    return [...values].some((value) => matchesPattern(pattern, value));
  };
  return grants.filter(({ when }) =>
    Object.entries(when).every(([claim, patterns]) =>
      patterns.some((pattern) => hasMatchingValue(claim, pattern)),
    ),
  );
}

/** `pattern` may contain one `*`, which matches any substring. */
export function matchesPattern(pattern: string, value: string): boolean {
  const [prefix = '', suffix] = pattern.split('*');
  if (suffix === undefined) return value === pattern;
  return value.startsWith(prefix) && value.slice(prefix.length).endsWith(suffix);
}

function getTeam({ ownerClaim }: ClaimMapping, claims: Claims): string | undefined {
  if (!ownerClaim) return undefined;
  const [team, ...extraValues] = getClaimValues(claims, ownerClaim);
  if (!team && extraValues.length === 0) return undefined;
  if (
    team &&
    extraValues.length === 0 &&
    EXTERNAL_NAME_PATTERN.test(team) &&
    !team.startsWith(SUBJECT_OWNER_PREFIX)
  )
    return team;
  throw new Problem(
    'invalid_token',
    `The claim ${quote(ownerClaim)} must contain exactly one owner: a printable string that does not start with "${SUBJECT_OWNER_PREFIX}".`,
  );
}

/**
 * `claim` is a name or, if it starts with a slash, a JSON Pointer. Dots are not separators, since
 * claim names often contain them.
 */
function getClaimValues(claims: Claims, claim: string): string[] {
  const keys = claim.startsWith('/') ? claim.split('/').slice(1).map(unescapePointer) : [claim];
  const values = [keys.reduce<unknown>(getOwnProperty, claims)]
    .flat()
    .filter((value) => ['string', 'number', 'boolean'].includes(typeof value))
    .map(String);
  return SCOPE_CLAIMS.includes(claim) ? values.flatMap((value) => value.split(' ')) : values;
}

function unescapePointer(key: string): string {
  return key.replaceAll('~1', '/').replaceAll('~0', '~');
}

function getOwnProperty(parent: unknown, key: string): unknown {
  const isPresent = typeof parent === 'object' && parent !== null && Object.hasOwn(parent, key);
  return isPresent ? (parent as Claims)[key] : undefined;
}
