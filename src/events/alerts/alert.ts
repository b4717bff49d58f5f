import { compareText } from '../../common/text.js';
import { getAgentId, getNamespace } from '../../domain/agents/namespace.js';
import {
  getCapabilityRank,
  listVariants,
  TAG_RANK,
  type AgentView,
} from '../../registry/agent-view.js';

export type AlertAction = 'capability.unavailable' | 'capability.available';

/** The record of an alert, in the log and in webhooks. */
export interface Alert {
  namespace: string;
  /** The last healthy provider, without its namespace. A recovery names that of its outage. */
  agentId: string;
  owner: string;
  /** Skills first. */
  capabilities: string[];
  /** These three describe the last provider in `capability.unavailable`. */
  reason?: string;
  message?: string;
  url?: string;
  /** In `capability.available`: a healthy agent for each of `capabilities`, without duplicates. */
  providers?: string[];
}

/** `view` is the current state of `agentKey`, or undefined if that agent was deleted. */
export function buildAlert(
  agentKey: string,
  owner: string,
  capabilities: string[],
  view: AgentView | undefined,
): Alert {
  const skillIds = new Set(view?.card.profile.skillIds);
  const skillNames = new Set(view?.card.profile.skillNames);
  const getRank = (name: string): number =>
    skillIds.has(name) ? 0 : skillNames.has(name) ? 1 : TAG_RANK;
  return {
    namespace: getNamespace(agentKey),
    agentId: getAgentId(agentKey),
    owner,
    capabilities: capabilities.toSorted((a, b) => getRank(a) - getRank(b) || compareText(a, b)),
  };
}

/** Explains why the agent with the current state `view` no longer provides `capability`. */
export function describeCause(
  view: AgentView | undefined,
  capability: string,
): Pick<Alert, 'reason' | 'message' | 'url'> {
  if (!view) return { reason: 'agent_deleted' };
  const { suspension, departure } = view.agent;
  if (suspension) return { reason: 'suspended', message: suspension.reason };
  if (departure)
    return { reason: departure.reason, message: departure.lastReport, url: departure.lastUrl };

  const instance = view.instances
    .flatMap(listVariants)
    .find(({ card }) => getCapabilityRank(card, capability) !== undefined);
  if (instance) {
    const { reason, lease, record } = instance;
    return { reason, message: lease.report?.message, url: record.url };
  }
  const [excluded] = view.excludedInstances;
  if (!excluded) return { reason: 'capability_removed' };
  const { lease, record } = excluded;
  return { reason: 'rule_violation', message: lease.violation?.message, url: record.url };
}
