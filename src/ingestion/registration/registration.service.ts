import { Injectable } from '@nestjs/common';
import type { Caller } from '../../auth/caller.js';
import { resolveAgentKey } from '../../auth/namespaces/namespace-parameter.js';
import { isClientError, Problem, type Warning } from '../../common/problem.js';
import { canManage } from '../../domain/agents/access.js';
import { RESERVED_AGENT_ID, type AgentState } from '../../domain/agents/agent.js';
import {
  getDeclaredNames,
  getRegisteredEndpoint,
  type Registration,
} from '../../domain/agents/register.js';
import { getAttestedTrust } from '../../domain/agents/trust.js';
import { getRegistrationWarnings } from '../../domain/agents/warnings.js';
import type { Card } from '../../domain/cards/card.js';
import { withDeclaredCapabilities } from '../../domain/cards/declared-capabilities.js';
import { toAgentId } from '../../domain/cards/names.js';
import { readStoredCardOffloaded } from '../../domain/cards/read-card.js';
import { collectFindingsOffloaded } from '../../domain/findings/findings.js';
import type { StateChange } from '../../platform/change-log/change.js';
import { Settings } from '../../platform/config/settings.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { getCapabilities } from '../../registry/agent-view.js';
import { CardStore } from '../../registry/card-store.js';
import { AgentWriter } from '../../registry/agent-writer.js';
import { buildAbridgedEntry } from '../../registry/entry.js';
import type { Verified } from '../admission/admission.js';
import { toLease } from '../leases/leases.service.js';
import { IngestionPipeline, resolveCard, toRegistration } from '../pipeline.js';
import type { Preview } from './preview.schemas.js';
import { parseRegistrationRequestOffloaded } from './registration-request.js';
import type { Registered } from './registration.schemas.js';
import { RejectionsRepository } from './rejections.repository.js';
import { getSrvWarnings } from './srv-warning.js';
import { getAgentId } from '../../domain/agents/namespace.js';

interface DryRunResult extends Pick<Preview, 'outcome' | 'refusal' | 'warnings'> {
  /** Absent if the registration was rejected. */
  after?: AgentState;
  /** Absent if `verifyCard` rejected the card. */
  verified?: Verified<Registration>;
}

@Injectable()
export class RegistrationService {
  constructor(
    private readonly settings: Settings,
    private readonly pipeline: IngestionPipeline,
    private readonly rejections: RejectionsRepository,
    private readonly registry: AgentRegistry,
    private readonly cards: CardStore,
    private readonly writer: AgentWriter,
  ) {}

  async register(caller: Caller, body: Buffer, mediaType?: string): Promise<Registered> {
    // Set as early as possible, for the rejection log.
    let id = '';
    try {
      const { source, options, warnings } = await parseRegistrationRequestOffloaded(
        body,
        mediaType,
      );
      id = options.id ?? '';
      const loaded = await this.pipeline.loadCard(source, caller);
      id ||= deriveAgentId(loaded.card);
      const resolved = resolveCard(resolveAgentKey(caller, id), loaded, options);
      const registration = toRegistration(resolved, caller);
      const verified = await this.pipeline.verifyCard(registration);
      const result = await this.pipeline.commit({ action: 'agent.registered', cards: [verified] });
      const { instanceId, leaseId, card } = registration;
      return {
        outcome: getOutcome(result),
        agent: buildAbridgedEntry(
          this.writer.getView(result.after as AgentState),
          instanceId,
          this.settings.publicUrl,
        ),
        instanceId,
        lease: options.ttl === undefined ? null : toLease(leaseId, options.ttl, result.committedAt),
        warnings: [...warnings, ...listWarnings(registration, result), ...card.warnings],
      };
    } catch (error) {
      if (isReportableRejection(error))
        await this.rejections.record(caller, resolveAgentKey(caller, id), error);
      throw error;
    }
  }

  /** Throws as `register` does if the card, its id or its endpoint cannot be resolved. */
  async preview(caller: Caller, body: Buffer, mediaType?: string): Promise<Preview> {
    const request = await parseRegistrationRequestOffloaded(body, mediaType);
    const loaded = await this.pipeline.loadCard(request.source, caller);
    const agentId = resolveAgentKey(caller, request.options.id ?? deriveAgentId(loaded.card));
    const registration = toRegistration(resolveCard(agentId, loaded, request.options), caller);
    const { outcome, refusal, warnings, after, verified } = await this.dryRun(registration);
    const { card, endpoint } = registration;
    const { profile } = withDeclaredCapabilities(card, getDeclaredNames(after, registration));
    const { owner } = after?.agent ?? caller;
    const trust = verified
      ? getAttestedTrust(verified.attestation, profile, getRegisteredEndpoint(registration), owner)
      : ({ state: 'untrusted', reason: refusal?.detail ?? '' } as const);
    return {
      outcome,
      refusal,
      id: getAgentId(agentId),
      name: card.profile.name,
      description: card.profile.description,
      version: card.profile.version,
      endpoint: endpoint.url,
      capabilities: getCapabilities({ profile }),
      trust: trust.state,
      trustReason: trust.reason,
      findings: await collectFindingsOffloaded(card, {
        previous: await this.loadCurrentCard(caller, agentId),
        endpoint: endpoint.url,
        verification: verified?.attestation?.verification,
      }),
      warnings: [...request.warnings, ...warnings],
    };
  }

  private async dryRun(registration: Registration): Promise<DryRunResult> {
    let verified: Verified<Registration> | undefined;
    try {
      verified = await this.pipeline.verifyCard(registration);
      const result = await this.pipeline.dryRun({ action: 'agent.registered', cards: [verified] });
      const warnings = listWarnings(verified, result);
      const isPending = warnings.some(({ code }) => code === 'pending_approval');
      const outcome = isPending ? 'held' : getOutcome(result);
      return { outcome, warnings, after: result.after, verified };
    } catch (error) {
      if (!isClientError(error)) throw error;
      const refusal = { code: error.code, detail: error.message, field: error.field };
      const warnings = listWarnings(registration);
      return { outcome: 'refused', refusal, warnings, verified };
    }
  }

  /** Only if `caller` can manage the agent: a diff would disclose the stored card's content. */
  private async loadCurrentCard(caller: Caller, agentId: string): Promise<Card | undefined> {
    const view = this.registry.get(agentId);
    if (!view || !canManage(caller, view.agent)) return undefined;
    return readStoredCardOffloaded(await this.cards.readText(view.card));
  }
}

export function isReportableRejection(error: unknown): error is Problem {
  return (error instanceof Problem && error.code === 'card_unavailable') || isClientError(error);
}

export function deriveAgentId({ profile }: Card): string {
  const id = toAgentId(profile.name);
  if (id !== RESERVED_AGENT_ID) return id;
  const detail = `The id "${id}" is reserved. Register with another "id".`;
  throw new Problem('invalid_request', detail, { field: 'id' });
}

export function getOutcome({ before, after }: StateChange<AgentState>): Registered['outcome'] {
  if (!before || before.agent.origin) return 'created';
  return after === before ? 'unchanged' : 'updated';
}

/** Excludes the card's own warnings. `result` is absent if the registration was rejected. */
export function listWarnings(
  registration: Registration,
  result?: StateChange<AgentState> & { warnings: Warning[] },
): Warning[] {
  const { endpoint } = registration;
  // An imported agent's visibility is not inherited.
  const before = result?.before?.agent.origin ? undefined : result?.before;
  return [
    ...(result?.after ? getRegistrationWarnings(before, result.after, registration) : []),
    ...endpoint.warnings,
    ...(result?.warnings ?? []),
    ...getSrvWarnings(registration),
  ];
}
