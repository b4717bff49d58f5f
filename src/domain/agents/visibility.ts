import type { CardProfile } from '../cards/card.js';
import { VISIBILITIES, withAgent, type AgentState, type Visibility } from './agent.js';

export const DEFAULT_VISIBILITY: Visibility = 'internal';

/** An omitted member keeps its stored value. */
export interface AccessRequest {
  visibility?: Visibility;
  scopes?: string[];
}

/** Without the `visibility` option, `scopes` or the card's own members restrict the agent. */
export function getRequestedAccess(
  { visibility, scopes }: AccessRequest,
  { restriction }: CardProfile,
): AccessRequest {
  if (visibility) return { visibility, scopes };
  if (scopes?.length) return { visibility: 'restricted', scopes };
  if (!restriction) return { scopes };
  const cardScopes = restriction.scopes.length > 0 ? restriction.scopes : undefined;
  return { visibility: restriction.visibility, scopes: scopes ?? cardScopes };
}

/** Never widens access. Only PATCH may do that, or change the `scopes` of a restricted agent. */
export function narrowAccess(state: AgentState, request: AccessRequest): AgentState {
  const { visibility, scopes } = state.agent;
  return withAgent(state, {
    visibility: getNarrowerVisibility(visibility, request.visibility ?? visibility),
    scopes: visibility === 'restricted' ? scopes : (request.scopes ?? scopes),
  });
}

/** True if neither `a` nor `b` is restricted, or both are restricted to the same scopes. */
export function hasEqualRestriction(a: AccessRequest, b: AccessRequest): boolean {
  const getRestrictionKey = ({ visibility, scopes = [] }: AccessRequest): string | undefined =>
    visibility === 'restricted' ? scopes.toSorted().join(' ') : undefined;
  return getRestrictionKey(a) === getRestrictionKey(b);
}

export function getNarrowerVisibility(a: Visibility, b: Visibility): Visibility {
  return VISIBILITIES.indexOf(a) > VISIBILITIES.indexOf(b) ? a : b;
}
