import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { getSelectedNamespace, type Viewer } from '../../domain/agents/access.js';
import { STATUSES } from '../../domain/agents/agent.js';
import { getNamespaceZone } from '../../domain/agents/namespace.js';
import { getServiceName } from '../../domain/cards/names.js';
import { TopK } from '../../common/top-k.js';
import { deduplicate } from '../../common/collections.js';
import { forEachYielding } from '../../common/time-slice.js';
import { compareText } from '../../common/text.js';
import { Settings } from '../../platform/config/settings.js';
import { decodeCursor, encodeCursor } from '../../platform/http/cursor.js';
import { withEtag, type EtagBody } from '../../platform/http/etag-body.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import type { Generation } from '../../registry/generations.js';
import {
  countProviders,
  isCapabilityName,
  listCapabilityNames,
} from '../../registry/index/capabilities.js';
import type { SlotSet } from '../../registry/index/postings.js';
import { hasMatchingAgent } from '../../registry/index/queries.js';
import { selectVisibleRows } from '../../registry/index/selection.js';
import type { Filter } from '../../registry/match.js';
import type { CapabilitiesPage, CapabilitiesQuery, Capability } from './list.schemas.js';
import { findSimilarNames } from './similar-names.js';
import { ResponseCache } from './response-cache.js';

@Injectable()
export class CapabilitiesService {
  constructor(
    private readonly settings: Settings,
    private readonly registry: AgentRegistry,
    private readonly cache: ResponseCache,
  ) {}

  async listCapabilities(viewer: Viewer, url: string, query: CapabilitiesQuery): Promise<EtagBody> {
    const cached = this.cache.get(viewer, url);
    if (cached) return cached;
    const generation = this.registry.getGeneration();
    const body = withEtag(JSON.stringify(await this.getPage(viewer, query)));
    return this.cache.set(viewer, url, { generation }, body);
  }

  async getPage(viewer: Viewer, { limit, cursor }: CapabilitiesQuery): Promise<CapabilitiesPage> {
    const { registry } = this;
    const after = decodeCursor(z.string(), cursor) ?? '';
    const getVisibleRows = this.trackVisibleRows(viewer);
    const topK = new TopK<string>(limit + 1, compareText);
    let total = 0;
    // Iterates without copying: there may be millions of keys, and many concurrent requests.
    await forEachYielding(listCapabilityNames(registry.index), (key) => {
      if (!isCapabilityName(registry.index, getVisibleRows(), key)) return;
      total++;
      if (key > after) topK.add(key);
    });

    const names = topK.toSorted();
    const pageNames = deduplicate(names.slice(0, limit));
    const zone = getNamespaceZone(getSelectedNamespace(viewer), this.settings.dns.zone);
    const capabilities: Capability[] = [];
    await forEachYielding(pageNames, (name) => {
      const counts = countProviders(registry.index, getVisibleRows(), name);
      capabilities.push({ name, dnsName: `${getServiceName(name)}.${zone}`, ...counts });
    });
    return {
      capabilities,
      total,
      next: names.length > limit ? encodeCursor(pageNames.at(-1)) : null,
    };
  }

  /**
   * If `filter` requires a capability that no agent visible to `viewer` has, returns similar names
   * from visible agents.
   */
  async suggestNames(
    viewer: Viewer,
    { capabilities = [], skills = [], tags = [] }: Filter,
  ): Promise<string[] | undefined> {
    const unknownKey = [...capabilities, ...skills, ...tags].find(
      (key) => !this.hasProvider(viewer, key, STATUSES),
    );
    if (unknownKey === undefined) return undefined;
    return findSimilarNames(unknownKey, listCapabilityNames(this.registry.index), (key) =>
      this.hasProvider(viewer, key),
    );
  }

  /** Returns a getter that selects the rows again if the registry has changed. */
  private trackVisibleRows(viewer: Viewer): () => SlotSet {
    let selection: { rows: SlotSet; generation: Generation } | undefined;
    return () => {
      if (!selection?.generation.isCurrent) {
        const rows = selectVisibleRows(this.registry.index, viewer);
        selection = { rows, generation: this.registry.getGeneration() };
      }
      return selection.rows;
    };
  }

  private hasProvider(viewer: Viewer, key: string, statuses?: Filter['statuses']): boolean {
    return hasMatchingAgent(this.registry.index, viewer, { capabilities: [key], statuses });
  }
}
