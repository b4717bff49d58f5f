import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { requireManageable } from '../domain/agents/access.js';
import type { AgentState, Timestamp } from '../domain/agents/agent.js';
import { estimateRecordBytes } from '../domain/agents/memory-estimate.js';
import { getTrafficSplit } from '../domain/agents/traffic-split.js';
import type { Caller } from '../auth/caller.js';
import { Namespaces } from '../auth/namespaces/namespaces.js';
import { getOwnerKey } from '../auth/shared-quota.js';
import { getNamespace } from '../domain/agents/namespace.js';
import { ADMIN_CLIENT_ID } from '../platform/config/defaults.js';
import { Settings } from '../platform/config/settings.js';
import type { Action } from '../platform/change-log/actions.js';
import type { Command, CommandResult, StateChange } from '../platform/change-log/change.js';
import { LogWriter } from '../platform/change-log/log-writer.js';
import { getAgentLimits } from './agent-limits.js';
import { AgentRegistry } from './agent-registry.js';
import { buildAgentView, type AgentView } from './agent-view.js';
import { getQuotaLimits } from './namespaces/quota-limits.js';

/** The cost of a pass over an agent's records, as a fraction of the cost of storing them. */
const PASS_WEIGHT = 1 / 3;
/** The same fraction for the instances and leases that a change does not affect. */
const UNAFFECTED_WEIGHT = 1 / 32;
/** These ordinarily affect a few instances. */
const INSTANCE_ACTION = /^(instance\.|lease\.|agent\.registered$|card\.refreshed$)/;
/** System changes are exempt from the limits, except these actions, which store external data. */
const LIMITED_SYSTEM_ACTIONS: ReadonlySet<Action> = new Set(['agent.imported', 'card.refreshed']);
const REMOVAL_ACTIONS: ReadonlySet<Action> = new Set(['lease.released', 'instance.removed']);
/** Leaves capacity in the write queue for other requests during a bulk deletion. */
const MAX_CONCURRENT_DELETIONS = 128;

export interface AgentCommand extends Pick<
  Command<AgentState>,
  'id' | 'actor' | 'action' | 'bytes' | 'decide'
> {
  /** The requester. If undefined, the per-owner limits of the agent's owner apply. */
  caller?: Pick<Caller, 'owner' | 'isAdmin'>;
}

type StateUpdate<Result> = (state: AgentState, now: Timestamp) => Result;

/** Applies a state update to one agent through the change log. */
@Injectable()
export class AgentWriter {
  constructor(
    private readonly registry: AgentRegistry,
    private readonly writer: LogWriter,
    private readonly settings: Settings,
    private readonly namespaces: Namespaces,
  ) {}

  submit(command: AgentCommand): Promise<CommandResult<AgentState>> {
    return this.writer.submit(this.toLogCommand(command));
  }

  /** Returns or throws what `submit` would on this replica's current state, without committing. */
  dryRun(command: AgentCommand): StateChange<AgentState> {
    return this.writer.dryRun(this.toLogCommand(command));
  }

  /**
   * The view for the response to a write whose result is `state`. It is the registry's, which may
   * have later changes to instances, unless the agent's own record has changed since.
   */
  getView(state: AgentState): AgentView {
    const view = this.registry.get(state.agent.id);
    return view && isDeepStrictEqual(view.agent, state.agent) ? view : buildAgentView(state);
  }

  /**
   * `caller` must be the owner or an admin. If `update` returns undefined, the agent is deleted.
   */
  async updateAsCaller<Result extends AgentState | undefined>(
    caller: Caller,
    id: string,
    action: Action,
    update: StateUpdate<Result>,
  ): Promise<Result> {
    const { after } = await this.submit({
      id,
      actor: caller.id,
      caller,
      action,
      decide: (state, now) => update(requireManageable(caller, id, state), now),
    });
    return after as Result;
  }

  /** Applies `update` with a null actor. It is a no-op if the agent has been deleted. */
  async updateAsSystem(id: string, action: Action, update: StateUpdate<AgentState>): Promise<void> {
    await this.submit({
      id,
      actor: null,
      action,
      decide: (state, now) => state && update(state, now),
    });
  }

  /** Deletes each agent that matches `predicate` when its change is planned. Returns their keys. */
  async deleteAgents(
    actor: string | null,
    keys: readonly string[],
    predicate: (state: AgentState) => boolean,
  ): Promise<string[]> {
    const decide = (state?: AgentState): AgentState | undefined =>
      state && predicate(state) ? undefined : state;
    const deletedKeys: string[] = [];
    for (let start = 0; start < keys.length; start += MAX_CONCURRENT_DELETIONS) {
      const deletions = keys
        .slice(start, start + MAX_CONCURRENT_DELETIONS)
        .map((id) => this.submit({ id, actor, action: 'agent.deleted', decide }));
      for (const { before, after } of await Promise.all(deletions))
        if (before && !after) deletedKeys.push(before.agent.id);
    }
    return deletedKeys;
  }

  private toLogCommand(command: AgentCommand): Command<AgentState> {
    const { caller, actor, action } = command;
    const state = this.registry.getState(command.id);
    const isLimited = actor !== null || LIMITED_SYSTEM_ACTIONS.has(action);
    // A refresh has no `caller`, and the per-owner limits must not block it for an admin-owned
    // agent.
    const isAdmin =
      caller?.isAdmin ?? (action === 'card.refreshed' && state?.agent.owner === ADMIN_CLIENT_ID);
    const policy = {
      hasShare: !isAdmin,
      allowsSmallIncrease: caller?.isAdmin === true && action !== 'agent.registered',
    };
    const namespace = getNamespace(command.id);
    const owner = caller?.owner ?? actor ?? state?.agent.owner;
    return {
      ...command,
      collection: this.registry,
      stateBytes: state && estimateStateBytes(state, action),
      shareKey: isLimited && !isAdmin && owner ? getOwnerKey(owner, namespace) : undefined,
      getLimits: (change, deltas) =>
        isLimited && change.after && !REMOVAL_ACTIONS.has(action)
          ? [
              ...getQuotaLimits(this.namespaces.get(namespace), change.after.agent),
              ...getAgentLimits(this.settings, policy, change, deltas),
            ]
          : [],
    };
  }
}

/** The cost of `state` to a change, which bounds the number of changes in one commit. */
function estimateStateBytes(state: AgentState, action: Action): number {
  const totalBytes = estimateRecordBytes(state);
  // Under a split, the weight of each instance depends on all others.
  const passBytes =
    INSTANCE_ACTION.test(action) && !getTrafficSplit(state.agent)
      ? estimateRecordBytes({ ...state, instances: [], leases: [] })
      : totalBytes;
  return Math.round(
    PASS_WEIGHT * passBytes + UNAFFECTED_WEIGHT * Math.max(totalBytes - passBytes, 0),
  );
}
