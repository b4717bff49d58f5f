import { Injectable } from '@nestjs/common';
import { findInstance, type AgentState, type Timestamp } from '../domain/agents/agent.js';
import type { Caller } from '../auth/caller.js';
import type { Action } from '../platform/change-log/actions.js';
import { AgentRegistry } from '../registry/agent-registry.js';
import { AgentWriter } from '../registry/agent-writer.js';

type StateUpdate = (state: AgentState, now: Timestamp) => AgentState;

/** Commits changes to an instance's health, each under the action that webhooks filter by. */
@Injectable()
export class StatusWriter {
  constructor(
    private readonly registry: AgentRegistry,
    private readonly writer: AgentWriter,
  ) {}

  /** Without `caller`, the change is a system change. */
  async update(
    agentId: string,
    instanceId: string,
    update: StateUpdate,
    caller?: Caller,
  ): Promise<void> {
    const state = this.registry.getState(agentId);
    if (!state) return;
    const action = getAction(state, update(state, new Date().toISOString()), instanceId);
    await (caller
      ? this.writer.updateAsCaller(caller, agentId, action, update)
      : this.writer.updateAsSystem(agentId, action, update));
  }
}

/** `instance.updated` if the published status is unchanged, as when a report masks a probe result. */
function getAction(before: AgentState, after: AgentState, instanceId: string): Action {
  const [previous, next] = [before, after].map((state) => findInstance(state, instanceId));
  const isUnchanged = previous?.health === next?.health && previous?.reason === next?.reason;
  return !next || isUnchanged ? 'instance.updated' : `instance.${next.health}`;
}
