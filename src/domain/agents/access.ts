import { Problem } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import { isPendingApproval, getLastApprovedRevision, type AgentRecord } from './agent.js';
import {
  ALL_NAMESPACES,
  DEFAULT_NAMESPACE,
  getNamespace,
  isSelected,
  type NamespaceSelection,
} from './namespace.js';

/** The identity and permissions of a registry reader, for every protocol. */
export interface Viewer {
  /** False for an anonymous viewer, which can view only public agents. */
  readonly canReadInternal: boolean;
  readonly isAdmin: boolean;
  readonly owner?: string;
  readonly scopes: readonly string[];
  /** The credential's namespace. `owner` applies only there. */
  readonly namespace: string;
  /** The namespaces that the request reads. */
  readonly selectedNamespaces: NamespaceSelection;
  /** The selected namespaces to which `canReadInternal` does not apply. */
  readonly publicOnlyNamespaces?: readonly string[];
}

/** An unauthenticated viewer of the default namespace. */
export const ANONYMOUS_VIEWER: Viewer = {
  canReadInternal: false,
  isAdmin: false,
  scopes: [],
  namespace: DEFAULT_NAMESPACE,
  selectedNamespaces: [DEFAULT_NAMESPACE],
};
/** An unauthenticated viewer that the operator allows to read internal agents. */
export const ANONYMOUS_INTERNAL_VIEWER: Viewer = { ...ANONYMOUS_VIEWER, canReadInternal: true };

/** The visibility rule. `selectVisibleRows` applies it to the index. */
export function canView(viewer: Viewer, agent: AgentRecord): boolean {
  const namespace = getNamespace(agent.id);
  if (!isSelected(viewer.selectedNamespaces, namespace)) return false;
  if (canManage(viewer, agent)) return true;
  if (!isListed(agent)) return false;
  if (!agent.requiredScopes.every((scope) => viewer.scopes.includes(scope))) return false;
  switch (agent.visibility) {
    case 'public':
      return true;
    case 'internal':
      return viewer.canReadInternal && !viewer.publicOnlyNamespaces?.includes(namespace);
    case 'restricted':
      return agent.scopes.some((scope) => viewer.scopes.includes(scope));
  }
}

/** False if only its owner and admins can view `agent`, whatever its `visibility`. */
export function isListed(agent: AgentRecord): boolean {
  return !agent.suspension && getLastApprovedRevision(agent) !== undefined;
}

export function getVisibleRevisions(viewer: Viewer, agent: AgentRecord): string[] {
  return agent.revisions.filter(
    (digest) => canManage(viewer, agent) || !isPendingApproval(agent, digest),
  );
}

/** Two viewers have the same key only if they can view the same agents. */
export function getViewerKey(viewer: Viewer): string {
  const { canReadInternal, isAdmin, owner, scopes } = viewer;
  const namespaces = [
    owner && viewer.namespace,
    viewer.selectedNamespaces,
    viewer.publicOnlyNamespaces,
  ];
  return JSON.stringify([canReadInternal, isAdmin, owner, scopes.toSorted(), namespaces]);
}

/** The namespace that a request about one agent is for. */
export function getSelectedNamespace({ selectedNamespaces, namespace }: Viewer): string {
  const isSingle = selectedNamespaces !== ALL_NAMESPACES && selectedNamespaces.length === 1;
  return (isSingle && selectedNamespaces[0]) || namespace;
}

export function canManage(viewer: Viewer, agent: AgentRecord): boolean {
  if (viewer.isAdmin) return true;
  return viewer.owner === agent.owner && viewer.namespace === getNamespace(agent.id);
}

/** Throws the same `not_found` error whether `entry` is missing or hidden from `viewer`. */
export function requireVisible<T extends { agent: AgentRecord }>(
  viewer: Viewer,
  id: string,
  entry: T | undefined,
): T {
  if (entry && canView(viewer, entry.agent)) return entry;
  throw createAgentNotFoundError(id);
}

export function createAgentNotFoundError(id: string): Problem {
  return new Problem('not_found', `There is no agent ${quote(id)}.`);
}

export function requireManageable<T extends { agent: AgentRecord }>(
  viewer: Viewer,
  id: string,
  entry: T | undefined,
): T {
  if (entry && canManage(viewer, entry.agent)) return entry;
  requireVisible(viewer, id, entry);
  throw new Problem('not_owner', `Only the owner of "${id}" or an admin may change it.`);
}
