import type { Viewer } from '../../domain/agents/access.js';
import type { InstanceView, AgentView } from '../../registry/agent-view.js';
import { matchAgent, type Filter } from '../../registry/match.js';

/** The zone contains only healthy instances. */
export const HEALTHY_FILTER: Filter = { statuses: ['healthy'] };

export function createHealthyFilter(capability: string | undefined): Filter {
  return capability === undefined
    ? HEALTHY_FILTER
    : { capabilities: [capability], ...HEALTHY_FILTER };
}

export function matchesInstance(
  view: AgentView,
  instance: InstanceView,
  viewer: Viewer,
  filter: Filter,
): boolean {
  return matchAgent({ ...view, instances: [instance] }, viewer, filter) !== undefined;
}
