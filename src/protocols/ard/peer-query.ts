import type { Viewer } from '../../domain/agents/access.js';
import { DEFAULT_NAMESPACE, getNamespace, isSelected } from '../../domain/agents/namespace.js';
import { toCanonicalIdentifier } from '../../domain/ard/vocabulary.js';
import type { ArdQuery } from './ard.schemas.js';
import { parseConstraints } from './constraints.js';
import { parseIdentifier } from './identifiers.js';

/**
 * Peers extend only the default namespace. Returns `query` without the names of local namespaces,
 * or undefined if the search excludes `default`.
 */
export function toPeerQuery(
  query: ArdQuery,
  viewer: Viewer,
  publisher: string,
): ArdQuery | undefined {
  if (!isSelected(viewer.selectedNamespaces, DEFAULT_NAMESPACE)) return undefined;
  if (!query.filter) return query;
  const isInDefaultNamespace = (identifier: string): boolean =>
    getNamespace(parseIdentifier(publisher, toCanonicalIdentifier(identifier)) ?? '') ===
    DEFAULT_NAMESPACE;

  const filter = { ...query.filter };
  for (const { key, field, values } of parseConstraints(query)) {
    if (field === 'metadata.namespace') {
      if (!values.includes(DEFAULT_NAMESPACE)) return undefined;
      delete filter[key];
    } else if (field === 'identifier') {
      const identifiers = values.filter(isInDefaultNamespace);
      if (identifiers.length === 0) return undefined;
      filter[key] = identifiers;
    }
  }
  return { ...query, filter };
}
