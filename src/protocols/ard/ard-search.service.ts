import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { canView, type Viewer } from '../../domain/agents/access.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { encodeCursor } from '../../platform/http/cursor.js';
import { hitSortKeySchema, type Hit } from '../../search/text/ranking.js';
import { SearchService } from '../../search/text/search.service.js';
import { ArdEntries } from './ard-entries.js';
import type { ArdResult, SearchRequest, SearchResponse } from './ard.schemas.js';
import { hasConstraint, parseConstraints, toSelection, withHealthyDefault } from './constraints.js';
import { parseIdentifier } from './identifiers.js';
import { decodePageToken } from './page-token.js';
import { toPeerQuery } from './peer-query.js';
import { mergePeerResults } from './peer-results.js';
import { Peers } from './peers.js';

/** The sort key of the last local hit returned, and the number of peer results returned. */
const positionSchema = z.strictObject({
  local: hitSortKeySchema.optional(),
  remote: z.int().min(0),
});

/** A peer that runs Rollcall 0.1 returns agents in these states by default. */
const UNAVAILABLE_STATUSES = new Set<unknown>(['unknown', 'draining', 'unhealthy']);

export interface ArdSearchResult {
  response: SearchResponse;
  /** Warnings about incomplete results, for which the ARD response has no member. */
  notices: string[];
}

@Injectable()
export class ArdSearchService {
  constructor(
    private readonly registry: AgentRegistry,
    private readonly entries: ArdEntries,
    private readonly local: SearchService,
    private readonly peers: Peers,
  ) {}

  async search(viewer: Viewer, request: SearchRequest): Promise<ArdSearchResult> {
    const { query, federation, pageSize } = request;
    const constraints = parseConstraints(query);
    const selection = withHealthyDefault(toSelection(viewer, constraints, this.entries));
    const position = decodePageToken(positionSchema, request.pageToken) ?? { remote: 0 };
    const peerQuery = toPeerQuery(query, viewer, this.entries.publisher);
    const [page, remote] = await Promise.all([
      this.local.getPage(query.text, selection, Math.max(1, pageSize), position.local),
      federation === 'auto' && peerQuery
        ? this.peers.search(peerQuery)
        : { results: [], notices: [] },
    ]);
    const hasStatusFilter = hasConstraint(constraints, 'metadata.status');
    const remoteResults = mergePeerResults(
      remote.results
        .filter(({ metadata }) => hasStatusFilter || !UNAVAILABLE_STATUSES.has(metadata?.status))
        .filter((result) => !this.shadowsLocal(viewer, result)),
      hasConstraint(constraints, 'version'),
    );

    // The sort is stable, so each list keeps its order, and a local result wins a tie.
    const merged: { result: ArdResult; hit?: Hit }[] = [
      ...page.matches.map((hit) => ({ result: this.toResult(hit), hit })),
      ...remoteResults.slice(position.remote).map((result) => ({ result })),
    ];
    const pageItems = merged.sort((a, b) => b.result.score - a.result.score).slice(0, pageSize);
    const next: z.infer<typeof positionSchema> = {
      local: pageItems.findLast(({ hit }) => hit)?.hit?.sortKey ?? position.local,
      remote: position.remote + pageItems.filter(({ hit }) => !hit).length,
    };
    const referrals = peerQuery ? this.peers.listReferrals() : [];
    return {
      response: {
        results: pageItems.map(({ result }) => result),
        referrals: federation === 'referrals' ? referrals : undefined,
        pageToken: page.hasMore || merged.length > pageSize ? encodeCursor(next) : undefined,
      },
      notices: [page.method.notice ?? [], remote.notices].flat(),
    };
  }

  private toResult(hit: Hit): ArdResult {
    const score = Math.ceil(100 * Math.min(1, hit.score));
    return { ...this.entries.buildEntry(hit), score, source: this.entries.baseUrl };
  }

  /**
   * Only agents visible to `viewer` count. Otherwise an omitted result would reveal a hidden agent.
   */
  private shadowsLocal(viewer: Viewer, { identifier }: ArdResult): boolean {
    const view = this.registry.get(parseIdentifier(this.entries.publisher, identifier) ?? '');
    return view !== undefined && canView(viewer, view.agent);
  }
}
