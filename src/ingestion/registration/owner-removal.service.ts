import { Injectable } from '@nestjs/common';
import type { Caller } from '../../auth/caller.js';
import { Problem } from '../../common/problem.js';
import { compareText, quote } from '../../common/text.js';
import type { AgentState } from '../../domain/agents/agent.js';
import { getAgentId, getNamespace, isSelected } from '../../domain/agents/namespace.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { AgentWriter } from '../../registry/agent-writer.js';
import type { OwnerRemoval, OwnerRemovalQuery } from './owner-removal.schemas.js';

@Injectable()
export class OwnerRemovalService {
  constructor(
    private readonly registry: AgentRegistry,
    private readonly writer: AgentWriter,
    private readonly follower: LogFollower,
  ) {}

  async removeAgents(caller: Caller, query: OwnerRemovalQuery): Promise<OwnerRemoval> {
    const [force, dryRun] = [query.force === 'true', query.dryRun === 'true'];
    const isTarget = ({ agent }: AgentState): boolean =>
      agent.owner === query.owner && isSelected(caller.selectedNamespaces, getNamespace(agent.id));

    await this.follower.catchUp();
    const targets = this.registry.listStates().filter(isTarget).toArray();
    if (!force) assertNoLiveLeases(query.owner, targets);
    const keys = targets.map(({ agent }) => agent.id).sort(compareText);
    const removedKeys = dryRun
      ? keys
      : await this.writer.deleteAgents(
          caller.id,
          keys,
          (state) => isTarget(state) && (force || !hasLiveLease(state)),
        );
    const agents = removedKeys.map((key) => ({
      id: getAgentId(key),
      namespace: getNamespace(key),
    }));
    return { dryRun, agents };
  }
}

function hasLiveLease({ leases }: AgentState): boolean {
  return leases.some(({ ttl }) => ttl !== null);
}

function assertNoLiveLeases(owner: string, states: AgentState[]): void {
  const live = states.filter(hasLiveLease);
  if (!live[0]) return;
  const detail = `No agent was deleted: ${live.length} of the ${states.length} agent(s) of owner ${quote(owner)}, such as "${getAgentId(live[0].agent.id)}", have live leases, whose holders would register again. Stop them first, or add force=true.`;
  throw new Problem('has_live_leases', detail, { field: 'force' });
}
