import type { Namespace } from '../../auth/namespaces/namespace.js';
import { describeMissingNamespace } from '../../auth/namespaces/namespaces.js';
import { quote } from '../../common/text.js';
import type { AgentRecord } from '../../domain/agents/agent.js';
import { getNamespace } from '../../domain/agents/namespace.js';
import type { Limit } from '../../platform/change-log/usage.js';
import {
  AGENT_COUNT,
  createLimitError,
  getNamespaceCounter,
  getOwnerCounter,
  INSTANCE_COUNT,
} from '../agent-limits.js';

const QUOTAS = [
  { name: 'agents', counter: AGENT_COUNT, advice: 'Delete offline agents' },
  { name: 'instances', counter: INSTANCE_COUNT, advice: 'Remove instances' },
] as const;

/**
 * The limits that `namespace` sets for the owner of `agent`, whoever makes the change. A deleted
 * namespace is undefined, and accepts no new agent.
 */
export function getQuotaLimits(namespace: Namespace | undefined, agent: AgentRecord): Limit[] {
  if (!namespace) {
    const name = getNamespace(agent.id);
    const createError = (): Error => createLimitError(agent.id, describeMissingNamespace(name));
    return [{ counter: getNamespaceCounter(name), max: 0, createError }];
  }
  const { id, quotas } = namespace;
  if (!quotas) return [];
  return QUOTAS.flatMap(({ name, counter, advice }) => {
    const max = quotas[name];
    if (max === undefined) return [];
    const createError = (total: number, increase: number): Error =>
      createLimitError(
        agent.id,
        `owner ${quote(agent.owner)} has ${total} ${name} in namespace "${id}" and needs ${increase} more, but the quota "${name}" is ${max}. ${advice}, or ask an admin to raise the quota.`,
      );
    return [{ counter: getOwnerCounter(counter, agent), max, createError }];
  });
}
