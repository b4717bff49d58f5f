import { Injectable } from '@nestjs/common';
import { AGENT_CARD_TYPE } from '../../domain/ard/vocabulary.js';
import { parseAddress } from '../../common/networks.js';
import { Settings } from '../../platform/config/settings.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { buildCardUrl } from '../../registry/entry.js';
import { getCapabilities, type AgentView } from '../../registry/agent-view.js';
import { findMatchingAgents } from '../../registry/index/queries.js';
import type { Match } from '../../registry/match.js';
import { SearchIndex } from '../../search/text/search-index.js';
import type { Selection } from '../../search/text/selection.js';
import type { ArdEntry } from './ard.schemas.js';
import type { SelectionContext } from './constraints.js';
import { getMetadata } from './fields.js';
import { buildIdentifier } from './identifiers.js';

/** Maps the registry's agents to ARD entries. */
@Injectable()
export class ArdEntries implements SelectionContext {
  /**
   * The domain in each identifier. It is the registry's, because a domain in a card is unverified.
   */
  readonly publisher: string;
  readonly baseUrl: string;

  constructor(
    private readonly settings: Settings,
    private readonly registry: AgentRegistry,
    private readonly index: SearchIndex,
  ) {
    const { hostname } = new URL(settings.publicUrl);
    const isDomain = /^[a-z\d-]+(\.[a-z\d-]+)+$/.test(hostname) && !parseAddress(hostname);
    this.publisher = settings.search.ardPublisher ?? (isDomain ? hostname : settings.dns.zone);
    this.baseUrl = `${settings.publicUrl}/ard`;
  }

  /** The agents that match `selection.filter`, in unspecified order. It ignores `condition`. */
  async listCandidates({ viewer, filter }: Selection): Promise<AgentView[]> {
    await this.index.waitUntilCurrent();
    return findMatchingAgents(this.registry.index, viewer, filter);
  }

  isCapabilityAlias(key: string): boolean {
    return this.registry.index.fields.alias.get(key) !== undefined;
  }

  getUrl({ card }: Match): string {
    return buildCardUrl(card, this.settings.publicUrl);
  }

  /** When the card was registered. */
  getUpdatedAt({ card, view }: Match): string {
    return this.index.slots.findCard(card)?.registeredAt ?? view.agent.createdAt;
  }

  buildEntry(match: Match): ArdEntry {
    const { card } = match;
    return {
      identifier: buildIdentifier(this.publisher, card.agentId),
      displayName: card.profile.name,
      type: AGENT_CARD_TYPE,
      url: this.getUrl(match),
      description: card.profile.description || undefined,
      tags: card.profile.tags,
      capabilities: getCapabilities(card),
      version: card.profile.version || undefined,
      updatedAt: this.getUpdatedAt(match),
      metadata: getMetadata(match),
    };
  }
}
