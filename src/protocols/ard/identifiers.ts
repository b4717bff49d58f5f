/** `urn:air:<publisher>:<namespace>/<id>`, without the namespace in `default` (ARD Appendix C). */
export function buildIdentifier(publisher: string, agentKey: string): string {
  return `urn:air:${publisher}:${agentKey}`;
}

/** The inverse of `buildIdentifier`. Undefined if `identifier` has another publisher. */
export function parseIdentifier(publisher: string, identifier: string): string | undefined {
  const prefix = buildIdentifier(publisher, '');
  return identifier.startsWith(prefix) ? identifier.slice(prefix.length) : undefined;
}
