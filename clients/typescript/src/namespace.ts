export const DEFAULT_NAMESPACE = 'default';
export const ALL_NAMESPACES = '*';
/** The syntax of a namespace's name, and of a capability in DNS. */
export const DNS_LABEL = /^[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?$/;

/** The routes that accept `?namespace=`. The others reject or ignore it. */
const NAMESPACED_ROUTE = /^\/(agents|approvals|audit|capabilities|events|probes|refusals)([/?]|$)/;

/**
 * Returns `<namespace>/<id>`, or only `id` in the default namespace. Unlike `id`, it is unique in a
 * result that spans namespaces.
 */
export function getAgentKey({
  id,
  namespace = DEFAULT_NAMESPACE,
}: {
  id: string;
  namespace?: string;
}): string {
  return namespace === DEFAULT_NAMESPACE ? id : `${namespace}/${id}`;
}

/** Adds `namespace` to `path` if its route accepts one and its query has none. */
export function withNamespace(path: string, namespace: string | undefined): string {
  if (namespace === undefined || !NAMESPACED_ROUTE.test(path) || /[?&]namespace=/.test(path))
    return path;
  return `${path}${path.includes('?') ? '&' : '?'}namespace=${encodeURIComponent(namespace)}`;
}
