// Resolves JSON-LD terms against the ARD base context (§4.1). No remote context is fetched.

const DEFAULT_NAMESPACE_IRI = 'https://agenticresourcediscovery.org/ns#';
const COMPACT_IRI = /^([^:]+):(?!\/\/)(.*)$/s;
/** Bounds a cyclic definition. */
const MAX_DEFINITION_DEPTH = 8;

/** Returns the name of `term` in ARD's default namespace, or undefined if it is in another. */
export type TermResolver = (term: string) => string | undefined;

/** All the entries of a JSON-LD graph share its context, which may be large. */
const definitionsByContext = new WeakMap<object, ReadonlyMap<string, unknown>>();

/** `context` is the `@context` of an entry or a query. */
export function createTermResolver(context: unknown): TermResolver {
  const definitions = getDefinitions(context);
  const expandTerm = (term: string, depth: number): string | undefined => {
    if (depth > MAX_DEFINITION_DEPTH) return undefined;
    const definition = definitions.get(term);
    const iri = isRecord(definition) ? definition['@id'] : definition;
    if (iri === null) return undefined;
    if (typeof iri === 'string' && iri !== term) return expandTerm(iri, depth + 1);

    const [, prefix = '', suffix = ''] = COMPACT_IRI.exec(term) ?? [];
    if (prefix && definitions.has(prefix)) return expandTerm(prefix, depth + 1)?.concat(suffix);
    return term.includes(':') ? term : DEFAULT_NAMESPACE_IRI + term;
  };
  return (term) => {
    const iri = expandTerm(term, 0);
    return iri?.startsWith(DEFAULT_NAMESPACE_IRI)
      ? iri.slice(DEFAULT_NAMESPACE_IRI.length)
      : undefined;
  };
}

/**
 * Returns the members of `entry`, with those that its `@context` maps to the default namespace under
 * their plain names. A member that already has the plain name takes precedence.
 */
export function compactEntry(entry: unknown): Record<string, unknown> {
  if (!isRecord(entry)) return {};
  const resolveTerm = createTermResolver(entry['@context']);
  const members = Object.entries(entry).map(([term, value]) => {
    const name = resolveTerm(term) ?? term;
    return [name, Object.hasOwn(entry, name) ? entry[name] : value] as const;
  });
  return Object.fromEntries(members);
}

function getDefinitions(context: unknown): ReadonlyMap<string, unknown> {
  if (typeof context !== 'object' || context === null) return new Map();
  return definitionsByContext.getOrInsertComputed(
    context,
    () => new Map([context].flat().flatMap((item) => (isRecord(item) ? Object.entries(item) : []))),
  );
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
