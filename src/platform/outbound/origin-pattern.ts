import { parseHttpUrl } from '../../domain/cards/urls.js';

const WILDCARD_PREFIX = /^(https?:\/\/)\*\./i;
const FIRST_LABEL = /^(https?:\/\/)[^.]+\./;
/** Replaces the wildcard, so that a pattern can be parsed as a URL. */
const PLACEHOLDER_LABEL = 'wildcard';

/**
 * Returns the only pattern that matches `origin`. As in a TLS certificate, `*` is exactly one label,
 * so a pattern cannot include hosts under a public suffix that is nested in its domain.
 */
export function toOriginPattern(origin: string): string {
  return origin.replace(FIRST_LABEL, '$1*.');
}

/** Normalises an origin, or a pattern such as `https://*.example.com`. */
export function parseOriginOrPattern(text: string): { origin: string } | { error: string } {
  const concreteText = replaceWildcard(text);
  if (concreteText.includes('*'))
    return { error: 'may have "*" only as the whole first label, as in https://*.example.com' };
  const url = parseHttpUrl(concreteText);
  if (typeof url === 'string') return { error: url };
  if (url.href !== `${url.origin}/`)
    return { error: 'must have no path or query: a credential applies to the entire origin' };
  return { origin: concreteText === text ? url.origin : toOriginPattern(url.origin) };
}

/** True if `origin` is a pattern whose hosts can belong to unrelated parties, as in `*.co.uk`. */
export async function coversPublicSuffix(origin: string): Promise<boolean> {
  if (!WILDCARD_PREFIX.test(origin)) return false;
  // Loaded on demand: it contains the Public Suffix List.
  const { getSubdomain } = await import('tldts');
  const host = new URL(replaceWildcard(origin)).hostname.replace(/\.$/, '');
  return !getSubdomain(host, { allowPrivateDomains: true });
}

function replaceWildcard(text: string): string {
  return text.replace(WILDCARD_PREFIX, `$1${PLACEHOLDER_LABEL}.`);
}
