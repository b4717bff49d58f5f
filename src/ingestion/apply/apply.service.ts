import { Injectable } from '@nestjs/common';
import type { Caller } from '../../auth/caller.js';
import { resolveAgentKey } from '../../auth/namespaces/namespace-parameter.js';
import { Problem, type Warning } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import type { AgentState, LeaseRecord } from '../../domain/agents/agent.js';
import {
  findPermanentLease,
  getSupersededCardWarnings,
  listChangedMembers,
} from '../../domain/agents/declaration.js';
import { getAgentId, getNamespace } from '../../domain/agents/namespace.js';
import type { Registration } from '../../domain/agents/register.js';
import { getDiscoveryWarnings } from '../../domain/agents/warnings.js';
import { parseDocument } from '../../domain/cards/document.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { buildAgentView } from '../../registry/agent-view.js';
import { IngestionPipeline, resolveCard, toRegistration } from '../pipeline.js';
import { parseAgentItemOffloaded } from '../registration/registration-request.js';
import {
  deriveAgentId,
  getOutcome,
  isReportableRejection,
  listWarnings,
} from '../registration/registration.service.js';
import { RejectionsRepository } from '../registration/rejections.repository.js';
import { getSplitWarnings } from '../registration/rollout-warnings.js';
import type { AppliedAgent, ApplyQuery, ResolvedItem } from './apply.schemas.js';
import { SetsService } from './sets.service.js';

interface ItemRequest {
  caller: Caller;
  body: Buffer;
  mediaType?: string;
}

/** Converges an agent and one of its permanent instances on an item, in one change. */
@Injectable()
export class ApplyService {
  constructor(
    private readonly pipeline: IngestionPipeline,
    private readonly follower: LogFollower,
    private readonly rejections: RejectionsRepository,
    private readonly sets: SetsService,
  ) {}

  async resolve(request: ItemRequest): Promise<ResolvedItem> {
    const { agentId, endpoint, card } = (await this.readItem(request)).registration;
    return {
      id: getAgentId(agentId),
      endpoint: { url: endpoint.url, tenant: endpoint.tenant },
      restriction: card.profile.restriction,
      memberNames: Object.keys(parseDocument(Buffer.from(card.text)).value ?? {}),
    };
  }

  async apply(request: ItemRequest, { dryRun, summary }: ApplyQuery): Promise<AppliedAgent> {
    const { registration, warnings } = await this.readItem(request);
    const { agentId, instanceId, card, declaration } = registration;
    const result = await this.submit(request.caller, registration, dryRun === 'true');
    const { before } = result;
    const after = result.after as AgentState;
    const lease = findPermanentLease(after, instanceId) as LeaseRecord;
    const supersededWarnings = getSupersededCardWarnings(after, lease);
    const isOverridden =
      [...getDiscoveryWarnings(after.agent, lease), ...supersededWarnings].length > 0;
    const outcome = getOutcome(result);
    const split = summary === 'true' && declaration?.trafficSplit;
    return {
      outcome: outcome === 'unchanged' && isOverridden ? 'overridden' : outcome,
      member: {
        kind: 'agent',
        namespace: getNamespace(agentId),
        id: getAgentId(agentId),
        leaseId: lease.id,
      },
      instanceId,
      changes: before && outcome === 'updated' ? listChangedMembers(before, after, instanceId) : [],
      warnings: [
        ...warnings,
        ...listWarnings(registration, result),
        ...supersededWarnings,
        ...(split ? getSplitWarnings(split, buildAgentView(after).instances) : []),
        ...card.warnings,
      ],
      permanentInstances: summary === 'true' ? this.listPermanentInstances(after) : undefined,
    };
  }

  private async readItem({
    caller,
    body,
    mediaType,
  }: ItemRequest): Promise<{ registration: Registration; warnings: Warning[] }> {
    const request = await parseAgentItemOffloaded(body, mediaType);
    const { owner, trafficSplit, deprecation, capabilities = [], ...options } = request.options;
    if (owner !== undefined && owner !== caller.owner && !caller.isAdmin) {
      const detail = `Only an admin may set "owner" to ${quote(owner)}. The credential's owner is ${quote(caller.owner)}.`;
      throw new Problem('insufficient_scope', detail, { field: 'owner' });
    }
    const registrant = { ...caller, owner: owner ?? caller.owner };
    const loaded = await this.pipeline.loadCard(request.source, registrant);
    const agentId = resolveAgentKey(caller, options.id ?? deriveAgentId(loaded.card));
    const resolved = resolveCard(agentId, loaded, { ...options, capabilities });
    const declaration = { owner, trafficSplit, deprecation };
    const registration = { ...toRegistration(resolved, registrant), declaration };
    return { registration, warnings: request.warnings };
  }

  private async submit(
    caller: Caller,
    registration: Registration,
    isDryRun: boolean,
  ): ReturnType<IngestionPipeline['dryRun']> {
    try {
      // Another replica may have committed the run's rules, or the change that a check must detect.
      await this.follower.catchUp();
      const verified = await this.pipeline.verifyCard(registration);
      const submit = isDryRun ? 'dryRun' : 'commit';
      return await this.pipeline[submit]({ action: 'agent.registered', cards: [verified] });
    } catch (error) {
      if (!isDryRun && isReportableRejection(error))
        await this.rejections.record(caller, registration.agentId, error);
      throw error;
    }
  }

  private listPermanentInstances(state: AgentState): AppliedAgent['permanentInstances'] {
    const urlById = new Map(state.instances.map(({ id, url }) => [id, url]));
    return state.leases
      .filter(({ ttl }) => ttl === null)
      .map(({ id, instanceId }) => ({
        id: instanceId,
        url: urlById.get(instanceId) ?? '',
        isInSet: this.sets.countSets(id) > 0,
      }));
  }
}
