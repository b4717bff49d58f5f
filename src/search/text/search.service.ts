import { Injectable } from '@nestjs/common';
import { TimeSlice } from '../../common/time-slice.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { applyCondition, buildMasks, linkRowsToCards } from './masks.js';
import { Ranking, type HitPage, type HitSortKey } from './ranking.js';
import { SearchIndex } from './search-index.js';
import type { SearchMethod } from './search.schemas.js';
import type { Selection } from './selection.js';
import { SemanticSearch } from './semantic/semantic-search.js';

const MODEL_UNAVAILABLE_NOTICE =
  'The embedding model is not available, so agents were matched by words only.';
const EMBEDDINGS_INCOMPLETE_NOTICE =
  'Some agents are not embedded yet, and could match by words only.';

export interface SearchPage extends HitPage {
  method: SearchMethod;
}

/** Free-text search, shared by all read APIs. */
@Injectable()
export class SearchService {
  constructor(
    private readonly index: SearchIndex,
    private readonly registry: AgentRegistry,
    private readonly semantic: SemanticSearch,
  ) {}

  getPage(
    text: string,
    selection: Selection,
    limit: number,
    after?: HitSortKey,
  ): Promise<SearchPage> {
    return this.rankAgents(text, selection, (ranking, method) => ({
      ...ranking.getPage(limit, after),
      method,
    }));
  }

  findAgentIds(text: string, selection: Selection): Promise<string[]> {
    return this.rankAgents(text, selection, (ranking) => ranking.listAgentIds());
  }

  private async rankAgents<T>(
    text: string,
    selection: Selection,
    read: (ranking: Ranking, method: SearchMethod) => T,
  ): Promise<T> {
    const { index, registry, semantic } = this;
    await index.waitUntilCurrent();
    // These may be slow, so they run before `index.read`, which blocks other searches.
    const [fuseScores] = await Promise.all([
      semantic.prepareQuery(text),
      linkRowsToCards(registry.index, index.slots),
    ]);

    return index.read(async () => {
      const slice = new TimeSlice();
      const { visible, selected } = buildMasks(registry.index, index.slots, selection);
      const lexical = index.lexical.scoreQuery(text, visible);
      if (slice.isExpired) await slice.yieldToEventLoop();
      const requiredScores = fuseScores ? undefined : lexical.values;
      await applyCondition(registry.index, index.slots, selection, selected, requiredScores);
      const fused = await fuseScores?.(lexical, selected);
      const method: SearchMethod = fused
        ? { mode: 'hybrid', notice: fused.isComplete ? undefined : EMBEDDINGS_INCOMPLETE_NOTICE }
        : { mode: 'lexical', notice: semantic.isConfigured ? MODEL_UNAVAILABLE_NOTICE : undefined };
      const ranking = new Ranking(
        registry.index,
        index.slots,
        selection,
        fused ?? lexical,
        selected,
      );
      return read(ranking, method);
    });
  }
}
