// An agent's key is `<namespace>/<id>`, or only its id in the default namespace. The stored members
// `AgentRecord.id` and `agentId` hold keys. The API shows `namespace` and `id` separately.

export const DEFAULT_NAMESPACE = 'default';
export const ALL_NAMESPACES = '*';

const SEPARATOR = '/';

export type NamespaceSelection = readonly string[] | typeof ALL_NAMESPACES;

export function toAgentKey(namespace: string, id: string): string {
  return namespace === DEFAULT_NAMESPACE ? id : namespace + SEPARATOR + id;
}

export function getNamespace(agentKey: string): string {
  const separatorIndex = agentKey.indexOf(SEPARATOR);
  return separatorIndex < 0 ? DEFAULT_NAMESPACE : agentKey.slice(0, separatorIndex);
}

export function getAgentId(agentKey: string): string {
  return agentKey.slice(agentKey.indexOf(SEPARATOR) + 1);
}

export function isSelected(selection: NamespaceSelection, namespace: string): boolean {
  return selection === ALL_NAMESPACES || selection.includes(namespace);
}

/** A rule, signer, webhook or credential without a `namespace` applies to all of them. */
export function appliesToAgent({ namespace }: { namespace?: string }, agentKey: string): boolean {
  return namespace === undefined || namespace === getNamespace(agentKey);
}

/** The path of an agent's route, such as `/agents/billing/card?digest=…&namespace=prod`. */
export function buildAgentPath(agentKey: string, suffix = ''): string {
  const namespace = getNamespace(agentKey);
  const path = `/agents/${getAgentId(agentKey)}${suffix}`;
  if (namespace === DEFAULT_NAMESPACE) return path;
  return `${path}${suffix.includes('?') ? '&' : '?'}namespace=${namespace}`;
}

/** The DNS name below which a namespace has the names that `default` has below `zone`. */
export function getNamespaceZone(namespace: string, zone: string): string {
  return namespace === DEFAULT_NAMESPACE ? zone : `${namespace}._ns.${zone}`;
}
