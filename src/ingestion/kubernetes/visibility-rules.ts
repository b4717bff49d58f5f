// Rules for the annotation `rollcall/visibility`. An instance's label has the value that was last
// applied, so a PATCH of the agent's visibility stays until the annotation changes.
import {
  findInstance,
  updateInstance,
  withAgent,
  type AgentState,
  type LeaseRecord,
} from '../../domain/agents/agent.js';
import {
  DEFAULT_VISIBILITY,
  getRequestedAccess,
  narrowAccess,
} from '../../domain/agents/visibility.js';
import { indexTargets, listOwnPlans } from './agent-rules.js';
import { SERVICE_LABEL, VISIBILITY_LABEL, type ServicePlan, type Target } from './service-plan.js';

/** Returns `state` if nothing changes. Unlike a registration, a changed annotation may widen access. */
export function applyVisibilityChange(state: AgentState, plans: ServicePlan[]): AgentState {
  const ownPlans = listOwnPlans(state, plans);
  const targets = indexTargets(ownPlans);
  if (!state.leases.some(({ id }) => targets.has(id))) {
    // No label has the previous value, so the annotation only narrows access.
    const next = ownPlans.reduce(
      (last, { visibility }) => narrowAccess(last, { visibility }),
      state,
    );
    return next.agent === state.agent ? state : next;
  }
  return state.leases.reduce((last, lease) => {
    const target = targets.get(lease.id);
    return target ? applyTarget(last, lease, target) : last;
  }, state);
}

function applyTarget(state: AgentState, lease: LeaseRecord, target: Target): AgentState {
  const { visibility } = target;
  const { [VISIBILITY_LABEL]: appliedVisibility, ...labels } =
    findInstance(state, lease.instanceId)?.labels ?? {};
  // If the pod also registers itself, its own labels replace those of discovery.
  const hasDiscoveryLabels = SERVICE_LABEL in labels;
  if (hasDiscoveryLabels && visibility === appliedVisibility) return state;

  const next = updateInstance(state, lease.instanceId, (instance) => ({
    ...instance,
    labels: { ...labels, ...target.labels },
  }));
  if (!hasDiscoveryLabels) return narrowAccess(next, { visibility });
  return visibility ? withAgent(next, { visibility }) : narrowToDefaultAccess(next, lease);
}

/** The default is the restriction that the lease's card declares, or else `DEFAULT_VISIBILITY`. */
function narrowToDefaultAccess(state: AgentState, { cardDigest }: LeaseRecord): AgentState {
  const card = state.cards.find(({ digest }) => digest === cardDigest);
  const cardAccess = card && getRequestedAccess({}, card.profile);
  return narrowAccess(state, { visibility: DEFAULT_VISIBILITY, ...cardAccess });
}
