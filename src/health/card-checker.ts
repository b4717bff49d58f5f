import { Injectable } from '@nestjs/common';
import { isClientError } from '../common/problem.js';
import { getProbeStatus } from '../domain/agents/health.js';
import { getCardScope, hasCardAtEndpoint } from '../domain/agents/identity.js';
import { listCardLocations, type CardLocation } from '../domain/cards/locations.js';
import { getOriginCardUrls, toEndpointUrl } from '../domain/cards/urls.js';
import { Settings } from '../platform/config/settings.js';
import {
  CardFetcher,
  type CardFetchFailure,
  type FoundCard,
  type RequestOptions,
} from '../platform/outbound/card-fetcher.js';
import { AgentRegistry } from '../registry/agent-registry.js';
import type { InstanceView } from '../registry/agent-view.js';
import { CardCheck } from './card-check.js';
import {
  applyCardEvidence,
  evaluateDiscoveredCard,
  evaluateRegisteredCard,
  NO_CARD,
  type CardEvidence,
  type ExpectedAgent,
} from './card-evidence.js';
import type { ProbeOutcome } from './probe-outcome.js';

/** Fetches the card that an instance's endpoint serves, and compares it with the agent's cards. */
@Injectable()
export class CardChecker {
  constructor(
    private readonly fetcher: CardFetcher,
    private readonly registry: AgentRegistry,
    private readonly settings: Settings,
  ) {}

  /** `isNew` is false for an instance that another replica, or an earlier process, has checked. */
  createCheck(isNew: boolean): CardCheck {
    const ageMs = Math.random() * this.settings.cardRefreshSeconds * 1000;
    return new CardCheck(isNew ? undefined : performance.now() - ageMs);
  }

  /** Combines `outcome`, a pass or undecided, with the card evidence, which it fetches if due. */
  async checkOutcome(
    instance: InstanceView,
    check: CardCheck,
    outcome: ProbeOutcome,
    options: RequestOptions,
  ): Promise<ProbeOutcome> {
    const { health } = getProbeStatus(instance.record);
    const isRequired = check.isRequired(outcome, health);
    if (isRequired || this.countProbe(instance, check, outcome)) {
      const isFullSearch = isRequired || isFullSearchDue(check);
      const evidence = await this.fetchEvidence(instance, check, isFullSearch, options);
      check.record(evidence, outcome, health, performance.now());
    }
    return applyCardEvidence(outcome, check.evidence ?? NO_CARD);
  }

  evaluateRegisteredCard(
    instance: InstanceView,
    result: FoundCard | CardFetchFailure,
  ): CardEvidence {
    return evaluateRegisteredCard(result, this.getExpectedAgent(instance));
  }

  private countProbe(instance: InstanceView, check: CardCheck, outcome: ProbeOutcome): boolean {
    const isRefreshed = !check.discoveredUrl && isRegisteredCardSufficient(instance);
    return check.countProbe({
      outcome,
      freshSince: performance.now() - this.settings.cardRefreshSeconds * 1000,
      requestCount: isRefreshed || check.discoveredUrl ? 1 : countCheckRequests(instance, check),
      isRefreshed,
    });
  }

  private async fetchEvidence(
    instance: InstanceView,
    check: CardCheck,
    isFullSearch: boolean,
    options: RequestOptions,
  ): Promise<CardEvidence> {
    if (check.discoveredUrl) {
      const result = await this.fetcher.fetch(new URL(check.discoveredUrl), options);
      const evidence = await this.evaluateServedCard(instance, result, options);
      if (evidence.kind !== 'absent') return evidence;
      check.discoveredUrl = undefined;
    }
    const registeredUrl = getRegisteredCardUrl(instance);
    if (!registeredUrl) return this.searchEndpoint(instance, check, isFullSearch, options);

    const result = await this.fetcher.fetch(new URL(registeredUrl), options);
    const evidence = this.evaluateRegisteredCard(instance, result);
    // An upgrade may have moved a card that is gone, as from `agent.json` to `agent-card.json`.
    const isGone = evidence.kind === 'gone';
    if (!isGone && isRegisteredCardSufficient(instance)) return evidence;
    const served = await this.searchEndpoint(instance, check, isFullSearch || isGone, options);
    if (served.kind === 'own' || served.kind === 'other') return served;
    // A card at another path does not refute `wrong_agent` while the endpoint's own fails to load.
    return served.kind !== 'absent' && check.evidence?.kind === 'other' ? served : evidence;
  }

  private async searchEndpoint(
    instance: InstanceView,
    check: CardCheck,
    isFullSearch: boolean,
    options: RequestOptions,
  ): Promise<CardEvidence> {
    if (instance.lease.protocols[0].binding === 'GRPC') return NO_CARD;
    try {
      const locations = listSearchLocations(instance, isFullSearch);
      const found = await this.fetcher.find(toEndpointUrl(instance.record.url), options, locations);
      const result = 'failures' in found ? found.failures[0] : found;
      const evidence = await this.evaluateServedCard(instance, result, options);
      if ('card' in result && evidence.kind !== 'absent') check.discoveredUrl = result.url.href;
      return evidence;
    } catch (error) {
      // The search resolves the endpoint of a card at the origin, which fails for an invalid card.
      if (isClientError(error)) return NO_CARD;
      throw error;
    }
  }

  /** Another agent's card under the endpoint's path is a gateway's if the origin also serves it. */
  private async evaluateServedCard(
    instance: InstanceView,
    result: FoundCard | CardFetchFailure,
    options: RequestOptions,
  ): Promise<CardEvidence> {
    const evidence = evaluateDiscoveredCard(result, this.getExpectedAgent(instance));
    if (evidence.kind !== 'other' || 'reason' in result) return evidence;
    if (getCardScope(result.card, result.url, instance.record) !== 'prefixed') return evidence;
    const originUrl = getOriginCardUrls(toEndpointUrl(instance.record.url)).find(({ pathname }) =>
      result.url.pathname.endsWith(pathname),
    );
    const atOrigin = originUrl && (await this.fetcher.fetch(originUrl, options));
    const isGatewayCard =
      atOrigin && 'card' in atOrigin && atOrigin.card.profile.name === result.card.profile.name;
    return isGatewayCard ? NO_CARD : evidence;
  }

  private getExpectedAgent({ record, card }: InstanceView): ExpectedAgent {
    return { instance: record, cards: this.registry.getState(record.agentId)?.cards ?? [card] };
  }
}

/** The URL that the instance's card was registered from, if its endpoint serves that URL. */
export function getRegisteredCardUrl({ lease, record }: InstanceView): string | undefined {
  return (hasCardAtEndpoint(lease, record.url) && lease.cardUrl) || undefined;
}

/**
 * True if the registered card URL shows which agent answers at the endpoint. Any other path at the
 * endpoint's origin may be routed to another server. A gRPC endpoint has no card locations.
 */
export function isRegisteredCardSufficient(instance: InstanceView): boolean {
  const registeredUrl = getRegisteredCardUrl(instance);
  if (!registeredUrl) return false;
  if (instance.lease.protocols[0].binding === 'GRPC') return true;
  const { pathname } = new URL(registeredUrl);
  return listSearchLocations(instance, true).some(({ url }) => url.pathname === pathname);
}

/** A periodic search is full only if no search has finished, or a discovered card has gone. */
function isFullSearchDue(check: CardCheck): boolean {
  return !check.isConclusive || check.discoveredUrl !== undefined;
}

/** A partial search has at most two locations, so the request budget allows it more often. */
function listSearchLocations({ record }: InstanceView, isFullSearch: boolean): CardLocation[] {
  const locations = listCardLocations(toEndpointUrl(record.url));
  const current = locations.filter(({ url }) => url.pathname.endsWith('/agent-card.json'));
  return isFullSearch || current.length === 0 ? locations : current;
}

/** The number of requests in a periodic check that finds no card at the endpoint's locations. */
function countCheckRequests(instance: InstanceView, check: CardCheck): number {
  const locationCount = listSearchLocations(instance, isFullSearchDue(check)).length;
  return locationCount + (getRegisteredCardUrl(instance) ? 1 : 0);
}
