// The media types and identifiers of ARD 1.0, and the spellings of its drafts that are still in use.

export const AGENT_CARD_TYPE = 'application/a2a-agent-card+json';
export const CATALOG_TYPE = 'application/ai-catalog+json';
export const REGISTRY_TYPE = 'application/ai-registry+json';

const TYPE_BY_ALIAS = new Map([
  ['application/a2a-agent+json', AGENT_CARD_TYPE],
  ['application/ai-registry', REGISTRY_TYPE],
]);

/** Resolves an alias. Any other `type` is returned unchanged. */
export function resolveTypeAlias(type: string): string {
  return TYPE_BY_ALIAS.get(type) ?? type;
}

/** Returns `type` in lower case, without parameters, and with an alias resolved. */
export function toCanonicalType(type: string): string {
  return resolveTypeAlias(type.replace(/;.*/s, '').trim().toLowerCase());
}

/** Resolves the prefix `urn:ai:`. Appendix C forbids any other normalisation. */
export function toCanonicalIdentifier(identifier: string): string {
  return identifier.replace(/^urn:ai:/, 'urn:air:');
}
