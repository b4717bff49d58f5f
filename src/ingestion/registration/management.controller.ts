import { Body, Controller, Delete, HttpCode, Param, Patch, Query } from '@nestjs/common';
import { ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { Problem, type Warning } from '../../common/problem.js';
import type { AgentRecord, AgentState } from '../../domain/agents/agent.js';
import { getNamespace, toAgentKey } from '../../domain/agents/namespace.js';
import { RulesService } from '../admission/rules.service.js';
import {
  patchAgent,
  patchInstance,
  patchInstances,
  removeAgent,
  removeInstance,
  type AgentPatch,
  type InstancePatch,
} from '../../domain/agents/manage.js';
import { CurrentCaller, type Caller } from '../../auth/caller.js';
import { AgentKey } from '../../auth/namespaces/namespace-parameter.js';
import { Requires } from '../../auth/permission.js';
import { WRITE } from '../../auth/scopes.js';
import { Settings } from '../../platform/config/settings.js';
import type { Action } from '../../platform/change-log/actions.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { buildAgentView } from '../../registry/agent-view.js';
import { AgentWriter } from '../../registry/agent-writer.js';
import { buildEntry, entrySchema, type Entry } from '../../registry/entry.js';
import { idSchema } from '../../platform/http/schemas.js';
import {
  agentPatchSchema,
  instancePatchSchema,
  instanceSelectorSchema,
  patchedAgentSchema,
  removalSchema,
  type InstanceSelector,
  type PatchedAgent,
  type Removal,
} from './management.schemas.js';
import {
  describeMissingVersion,
  getSplitWarnings,
  getSuccessorWarnings,
} from './rollout-warnings.js';

@Controller('agents/:id')
export class ManagementController {
  constructor(
    private readonly settings: Settings,
    private readonly registry: AgentRegistry,
    private readonly writer: AgentWriter,
    private readonly rules: RulesService,
  ) {}

  @Patch()
  @Requires(WRITE)
  @ApiOperation({
    summary: "Change an agent's owner, visibility or traffic split, or deprecate or suspend it",
  })
  @ApiOkResponse({ standardSchema: patchedAgentSchema })
  async update(
    @CurrentCaller() caller: Caller,
    @AgentKey() id: string,
    @Body({ schema: agentPatchSchema }) patch: AgentPatch,
  ): Promise<PatchedAgent> {
    const updated = await this.writer.updateAsCaller(
      caller,
      id,
      getPatchAction(patch),
      (state, now) => this.rules.apply(patchAgent(state, caller, patch, now), now),
    );
    const entry = buildEntry(this.writer.getView(updated), this.settings.publicUrl);
    const warnings = this.getPatchWarnings(caller, updated, patch);
    return warnings.length > 0 ? { ...entry, warnings } : entry;
  }

  @Delete()
  @Requires(WRITE)
  @HttpCode(204)
  @ApiOperation({ summary: 'Delete an agent with its history' })
  @ApiNoContentResponse()
  remove(
    @CurrentCaller() caller: Caller,
    @AgentKey() id: string,
    @Query({ schema: removalSchema }) { force }: Removal,
  ): Promise<void> {
    return this.writer.updateAsCaller(caller, id, 'agent.deleted', (state) =>
      removeAgent(state, caller, force === 'true'),
    );
  }

  @Patch('instances')
  @Requires(WRITE)
  @ApiOperation({ summary: 'Drain or reweight all instances of a version, in one change' })
  @ApiOkResponse({ standardSchema: entrySchema })
  async updateInstances(
    @CurrentCaller() caller: Caller,
    @AgentKey() id: string,
    @Query({ schema: instanceSelectorSchema }) { version }: InstanceSelector,
    @Body({ schema: instancePatchSchema }) patch: InstancePatch,
  ): Promise<Entry> {
    const updated = await this.writer.updateAsCaller(caller, id, 'instance.updated', (state, now) =>
      patchInstances(state, selectInstanceIds(state, version), patch, now),
    );
    return buildEntry(this.writer.getView(updated), this.settings.publicUrl);
  }

  @Patch('instances/:instanceId')
  @Requires(WRITE)
  @ApiOperation({ summary: 'Drain or reweight an instance' })
  @ApiOkResponse({ standardSchema: entrySchema })
  async updateInstance(
    @CurrentCaller() caller: Caller,
    @AgentKey() id: string,
    @Param('instanceId', { schema: idSchema }) instanceId: string,
    @Body({ schema: instancePatchSchema }) patch: InstancePatch,
  ): Promise<Entry> {
    const updated = await this.writer.updateAsCaller(caller, id, 'instance.updated', (state, now) =>
      patchInstance(state, instanceId, patch, now),
    );
    return buildEntry(this.writer.getView(updated), this.settings.publicUrl);
  }

  @Delete('instances/:instanceId')
  @Requires(WRITE)
  @HttpCode(204)
  @ApiOperation({ summary: 'Remove an instance with its leases' })
  @ApiNoContentResponse()
  async removeInstance(
    @CurrentCaller() caller: Caller,
    @AgentKey() id: string,
    @Param('instanceId', { schema: idSchema }) instanceId: string,
  ): Promise<void> {
    await this.writer.updateAsCaller(caller, id, 'instance.removed', (state, now) =>
      removeInstance(state, instanceId, now),
    );
  }

  private getPatchWarnings(
    caller: Caller,
    state: AgentState,
    { trafficSplit, deprecation }: AgentPatch,
  ): Warning[] {
    const successor = deprecation?.successor;
    const findAgent = (id: string): AgentRecord | undefined =>
      this.registry.get(toAgentKey(getNamespace(state.agent.id), id))?.agent;
    return [
      ...(trafficSplit ? getSplitWarnings(trafficSplit, buildAgentView(state).instances) : []),
      ...(successor ? getSuccessorWarnings(successor, findAgent(successor), caller) : []),
    ];
  }
}

/** Throws `not_found` if no instance serves a card with `version`. */
function selectInstanceIds(state: AgentState, version: string): string[] {
  const { instances } = buildAgentView(state);
  const selected = instances.filter(({ card }) => card.profile.version === version);
  if (selected.length > 0) return selected.map(({ record }) => record.id);
  throw new Problem('not_found', describeMissingVersion(version, instances), { field: 'version' });
}

function getPatchAction({ suspended }: AgentPatch): Action {
  if (suspended === undefined) return 'agent.updated';
  return suspended ? 'agent.suspended' : 'agent.resumed';
}
