import { getSelectedNamespace, type Viewer } from '../../domain/agents/access.js';
import { getServiceName } from '../../domain/cards/names.js';

export const NAMESPACES_LABEL = '_ns';
/** 255 bytes in wire format. */
const MAX_NAME_LENGTH = 253;

/** The names of one namespace, as visible to one viewer. */
export interface Subzone {
  namespace: string;
  /** The name that they are relative to: the zone's, or `<namespace>._ns.<zone>`. */
  origin: string;
  viewer: Viewer;
}

/** The subzone at the zone's own name. `viewer` must select the default namespace. */
export function createRootSubzone(viewer: Viewer, zone: string): Subzone {
  return { namespace: getSelectedNamespace(viewer), origin: zone, viewer };
}

/** The subzone below `_ns` of the namespace that `viewer` selects. */
export function createNamespaceSubzone(viewer: Viewer, zone: string): Subzone {
  const namespace = getSelectedNamespace(viewer);
  return { namespace, origin: `${namespace}.${NAMESPACES_LABEL}.${zone}`, viewer };
}

/**
 * Whether an instance's name below `capability` is within the length limit. The limit on the zone's
 * length ensures that every other name is, including the instance's name without a capability.
 */
export function hasInstanceName(
  instanceId: string,
  capability: string | undefined,
  origin: string,
): boolean {
  return `${instanceId}.${getServiceName(capability)}.${origin}`.length <= MAX_NAME_LENGTH;
}
