import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import type { Caller } from '../auth/caller.js';
import { RequestQuotas } from '../auth/request-quotas.js';
import { Problem, type Warning } from '../common/problem.js';
import { getSelectedNamespace } from '../domain/agents/access.js';
import { findInstance, type AgentState } from '../domain/agents/agent.js';
import { getDefaultProbe, getProbeUrl } from '../domain/agents/health.js';
import { deriveInstanceId, type Registration } from '../domain/agents/register.js';
import { findAttestation } from '../domain/agents/trust.js';
import type { Card } from '../domain/cards/card.js';
import { resolveEndpoint } from '../domain/cards/endpoint.js';
import { tokeniseCardTextOffloaded, withSearchTerms } from '../domain/cards/search-terms.js';
import { getHostAndPort, toEndpointUrl } from '../domain/cards/urls.js';
import type { CommandResult, StateChange } from '../platform/change-log/change.js';
import {
  CardFetcher,
  describeFetchFailures,
  isTransientFailure,
} from '../platform/outbound/card-fetcher.js';
import { DestinationCheck } from '../platform/outbound/destination-check.js';
import { AgentRegistry } from '../registry/agent-registry.js';
import { AgentWriter, type AgentCommand } from '../registry/agent-writer.js';
import { CardVerifier } from '../verification/card-verifier.js';
import {
  checkAdmission,
  getSubmittedKey,
  type ResolvedCard,
  type Submission,
  type Verified,
} from './admission/admission.js';
import { RulesService } from './admission/rules.service.js';

export const CARD_FETCH_TIMEOUT_MS = 5000;
const CARD_RETRY_AFTER_SECONDS = 2;

/** An inline card, the reason why one is invalid, or the URL to fetch a card from. */
export type CardSource =
  { card: Card } | { error: Pick<Problem, 'code' | 'message' | 'field'> } | { url: string };

export interface LoadedCard {
  card: Card;
  /** Absent for an inline card. */
  url?: URL;
  /** The URL that the endpoint is derived from. The default is `url`. */
  sourceUrl?: URL;
}

type Options = Registration['options'] & { id?: string };

/** Determines the endpoint, and so the instance, that a card is for. */
export function resolveCard(
  agentId: string,
  { card, url, sourceUrl = url }: LoadedCard,
  options: Options,
): ResolvedCard {
  const cardUrl = options.fetchedFrom ? new URL(options.fetchedFrom) : sourceUrl;
  const endpoint = resolveEndpoint(card, { endpoint: options.endpoint, cardUrl });
  return {
    agentId,
    isIdDerived: options.id === undefined,
    instanceId: deriveInstanceId(agentId, endpoint),
    card,
    cardUrl: url?.href ?? null,
    endpoint,
    options,
  };
}

/** With `origin`, the lease has no `cardUrl`: the source's sync fetches the card, not the refresher. */
export function toRegistration(
  resolved: ResolvedCard,
  registrant: Registration['registrant'],
  origin?: Registration['origin'],
): Registration {
  const cardUrl = origin ? null : resolved.cardUrl;
  return { ...resolved, registrant, origin, cardUrl, leaseId: randomUUID() };
}

/**
 * Registration, preview, refresh and import all run `resolveCard`, `verifyCard`, `checkAdmission`
 * and `commit`. `checkAdmission` runs inside `commit` or `dryRun`, on the state that the writer has.
 */
@Injectable()
export class IngestionPipeline {
  constructor(
    private readonly registry: AgentRegistry,
    private readonly writer: AgentWriter,
    private readonly fetcher: CardFetcher,
    private readonly verifier: CardVerifier,
    private readonly destinations: DestinationCheck,
    private readonly rules: RulesService,
    private readonly quotas: RequestQuotas,
  ) {}

  async loadCard(source: CardSource, caller: Caller): Promise<LoadedCard> {
    if ('card' in source) return source;
    if ('error' in source) throw new Problem(source.error.code, source.error.message, source.error);
    const options = {
      timeoutMs: CARD_FETCH_TIMEOUT_MS,
      onBehalfOf: caller.owner,
      namespace: getSelectedNamespace(caller),
    };
    const result = await this.quotas.cardDownloads.runTask(caller, () =>
      this.fetcher.find(new URL(source.url), options),
    );
    if ('card' in result) return result;
    const forbidden = result.failures.find(({ reason }) => reason === 'egress_forbidden');
    if (forbidden) throw new Problem('egress_forbidden', forbidden.message, { field: 'cardUrl' });
    const failures = describeFetchFailures(result.failures);
    if (!result.failures.some(isTransientFailure))
      throw new Problem('card_not_found', `No card was found. ${failures}`, { field: 'cardUrl' });
    const detail = `The card is unavailable, as during a cold start; retry in ${CARD_RETRY_AFTER_SECONDS} s. ${failures}`;
    throw new Problem('card_unavailable', detail, {
      field: 'cardUrl',
      retryAfterSeconds: CARD_RETRY_AFTER_SECONDS,
    });
  }

  /** Throws `invalid_signature` if a signature does not match the card. */
  async verifyCard<Resolved extends ResolvedCard>(resolved: Resolved): Promise<Verified<Resolved>> {
    const { agentId, card, endpoint } = resolved;
    if (!card.profile.signed) return { ...resolved, attestation: undefined };
    const agent = this.registry.get(agentId)?.agent;
    const stored = agent && findAttestation(agent, card.digest);
    const { host } = getHostAndPort(toEndpointUrl(endpoint.url));
    return {
      ...resolved,
      attestation: await this.verifier.attestCard(agentId, card, host, stored),
    };
  }

  async commit(
    submission: Submission,
  ): Promise<CommandResult<AgentState> & { warnings: Warning[] }> {
    const { command, warnings } = await this.prepareCommand(submission);
    return { ...(await this.writer.submit(command)), warnings };
  }

  /** Returns or throws what `commit` would, and stores nothing. */
  async dryRun(submission: Submission): Promise<StateChange<AgentState> & { warnings: Warning[] }> {
    const { command, warnings } = await this.prepareCommand(submission);
    return { ...this.writer.dryRun(command), warnings };
  }

  /** Adds `searchSize`, for the memory limits, and the terms of each card that is not in use yet. */
  private async tokeniseCards<Original extends Submission>(
    submission: Original,
  ): Promise<Original> {
    if (submission.cards.every(({ card }) => card.searchTerms)) return submission;
    const cardByDigest = new Map<string, Card>();
    const cards: ResolvedCard[] = [];
    for (const resolved of submission.cards) {
      const card = cardByDigest.get(resolved.card.digest) ?? (await this.tokeniseCard(resolved));
      cardByDigest.set(card.digest, card);
      cards.push({ ...resolved, card });
    }
    return { ...submission, cards };
  }

  private async tokeniseCard({ agentId, card }: ResolvedCard): Promise<Card> {
    const storedCard = this.registry
      .getState(agentId)
      ?.cards.find(({ digest }) => digest === card.digest);
    const searchSize = storedCard?.profile.searchSize;
    return withSearchTerms(
      card,
      searchSize ? { searchSize } : await tokeniseCardTextOffloaded(card.text),
    );
  }

  private async prepareCommand(
    submission: Submission,
  ): Promise<{ command: AgentCommand; warnings: Warning[] }> {
    const warnings = await this.checkProbeTargets(submission);
    return { command: this.toCommand(await this.tokeniseCards(submission)), warnings };
  }

  /** Throws `egress_forbidden` for an instance that could never be probed. */
  private async checkProbeTargets({ action, cards }: Submission): Promise<Warning[]> {
    const advice = action === 'agent.registered' ? 'Or register with "probe": "none".' : '';
    const checks = cards.map(async (resolved) => {
      const { agentId, instanceId, card, cardUrl, endpoint, options } = resolved;
      // A refresh is checked only if it moves the lease. A new instance inherits the previous probe.
      const previousId = 'lease' in resolved ? resolved.lease.instanceId : undefined;
      if (previousId === instanceId) return [];
      const state = this.registry.getState(agentId);
      const stored =
        state && (findInstance(state, instanceId) ?? findInstance(state, previousId ?? instanceId));
      const inheritedProbe = 'declaration' in resolved ? undefined : stored?.probe;
      const probe =
        options.probe ?? inheritedProbe ?? getDefaultProbe(card.profile, endpoint.protocols[0]);
      const url = getProbeUrl(probe, endpoint.url, cardUrl);
      const field = typeof probe === 'object' ? 'probe.http' : 'endpoint';
      return url ? this.destinations.check(url, field, advice) : [];
    });
    return (await Promise.all(checks)).flat();
  }

  private toCommand(submission: Submission): AgentCommand {
    const { action, cards } = submission;
    const card = cards[0]?.card;
    const caller = action === 'agent.registered' ? cards[0].registrant : undefined;
    return {
      id: getSubmittedKey(submission),
      actor: caller?.id ?? null,
      caller,
      action,
      bytes: card && card.profile.bytes + (card.searchTerms?.length ?? 0),
      decide: (stored, now) => checkAdmission(stored, submission, this.rules.rules, now),
    };
  }
}
