import type { Filter } from './types.js';

export type Query = Record<string, string | number | readonly string[] | undefined>;

/** A string is shorthand for `{ capability }`. `status` defaults to `healthy`. */
export function toQuery(capabilityOrFilter: string | Filter): Query {
  const filter =
    typeof capabilityOrFilter === 'string'
      ? { capability: capabilityOrFilter }
      : capabilityOrFilter;
  return { ...filter, status: filter.status ?? 'healthy' };
}

export function withQuery(path: string, query: Query = {}): string {
  const parameters = new URLSearchParams();
  for (const [name, values = []] of Object.entries(query)) {
    for (const value of [values].flat()) parameters.append(name, String(value));
  }
  return parameters.size > 0 ? `${path}?${parameters.toString()}` : path;
}
