import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import type { Viewer } from '../../domain/agents/access.js';
import { withoutBom } from '../../domain/cards/document.js';
import { CardStore } from '../../registry/card-store.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { EntrySerialiser } from '../../registry/entry-serialiser.js';
import type { Filter, Match } from '../../registry/match.js';
import { findPage } from '../../registry/index/find-page.js';
import { getMostSelectiveKey, listCandidates } from '../../registry/index/queries.js';
import { getSortKey, updateTotal, type Page, type PageRequest } from '../../registry/page.js';
import { decodeCursor, encodeCursor } from '../../platform/http/cursor.js';
import { appendToBody, withEtag, type EtagBody } from '../../platform/http/etag-body.js';
import { validate } from '../../platform/http/validation.js';
import { hitSortKeySchema, type Hit } from '../text/ranking.js';
import { SearchService } from '../text/search.service.js';
import { CapabilitiesService } from './capabilities.service.js';
import { toFilter } from './filter.schema.js';
import { agentsQuerySchema, type AgentsPage, type AgentsQuery } from './list.schemas.js';
import { ResponseCache, type Dependencies } from './response-cache.js';

/** A larger page is truncated, and its `next` cursor continues after the last included agent. */
const MAX_PAGE_BYTES = 4 * 1024 * 1024;
const SCORE_DIGITS = 4;

const sortKeySchema = z.tuple([z.number(), z.number(), z.number(), z.string()]);

interface ResultPage extends Page, Pick<AgentsPage, 'search' | 'suggestions'> {
  matches: (Match | Hit)[];
}

/**
 * Serves `GET /agents`. It is on the hot path of every agent call, so it concatenates cached JSON.
 */
@Injectable()
export class AgentListService {
  constructor(
    private readonly registry: AgentRegistry,
    private readonly entries: EntrySerialiser,
    private readonly cards: CardStore,
    private readonly cache: ResponseCache,
    private readonly search: SearchService,
    private readonly capabilities: CapabilitiesService,
  ) {}

  /** Returns the page as an object, without cards, for the protocol adapters. */
  async getPage(viewer: Viewer, parameters: unknown): Promise<AgentsPage> {
    const query = validate(agentsQuerySchema, parameters);
    const result = await this.findAgents(viewer, toFilter(query), query);
    const agents = result.matches.map((match) => ({
      ...this.entries.getEntry(match),
      ...getRelevance(match),
    }));
    return { agents, ...getPageMetadata(result) };
  }

  /** Adds the response to `ResponseCache`, from which `CachedLookupHook` serves it. */
  async listAgents(viewer: Viewer, url: string, parameters: unknown): Promise<EtagBody> {
    const query = validate(agentsQuerySchema, parameters);
    const filter = toFilter(query);
    const { index, recentChanges } = this.registry;
    // `findAgents` reads the index before its first `await`, so these are of the same state.
    const candidates = listCandidates(index, filter)?.map(({ agent }) => agent);
    const generation = this.registry.getGeneration(getMostSelectiveKey(index, filter));
    const registryGeneration = this.registry.getGeneration();
    const { position } = recentChanges;
    const result = await this.findAgents(viewer, filter, query);

    const cardTexts =
      query.include && (await this.cards.readTexts(result.matches.map(({ card }) => card)));
    const head = withEtag(this.renderAgents(result, cardTexts));
    const body = appendMetadata(head, result);
    if (query.q !== undefined || query.include || !this.cache.isRepeated(url)) return body;
    // Whether an empty result has `suggestions`, and which, can depend on any agent.
    if (result.total === 0)
      return this.cache.set(viewer, url, { generation: registryGeneration }, body);
    if (candidates) return this.cache.set(viewer, url, { generation, candidates }, body);
    const refresh = this.createRefresher(viewer, filter, query, { page: result, head, position });
    return this.cache.set(viewer, url, { generation, refresh }, body);
  }

  /** Some agent of a broad query changes all the time, but seldom one on the cached page. */
  private createRefresher(
    viewer: Viewer,
    filter: Filter,
    query: AgentsQuery,
    { page, head, position }: { page: ResultPage; head: EtagBody; position: number },
  ): Dependencies['refresh'] {
    const { recentChanges } = this.registry;
    const request = toPageRequest(query);
    let body: EtagBody | undefined;
    return () => {
      const changes = recentChanges.listAfter(position);
      const total = changes && updateTotal(page, changes, viewer, filter, request);
      if (!total) return undefined;
      position = recentChanges.position;
      if (!body || total !== page.total) body = appendMetadata(head, (page = { ...page, total }));
      return { ...body, generation: this.registry.getGeneration() };
    };
  }

  private async findAgents(
    viewer: Viewer,
    filter: Filter,
    query: AgentsQuery,
  ): Promise<ResultPage> {
    const { q, include } = query;
    const page: ResultPage =
      q === undefined
        ? findPage(this.registry.index, viewer, filter, toPageRequest(query))
        : await this.searchByText(viewer, filter, q, query);
    if (page.total > 0) return this.truncatePage(page, include !== undefined);
    return { suggestions: await this.capabilities.suggestNames(viewer, filter), ...page };
  }

  private async searchByText(
    viewer: Viewer,
    filter: Filter,
    text: string,
    query: AgentsQuery,
  ): Promise<ResultPage> {
    const after = decodeCursor(hitSortKeySchema, query.cursor);
    const { method, ...page } = await this.search.getPage(
      text,
      { viewer, filter },
      query.limit,
      after,
    );
    return { search: method, ...page };
  }

  private truncatePage(page: ResultPage, withCards: boolean): ResultPage {
    let bytes = 0;
    const endIndex = page.matches.findIndex((match, index) => {
      bytes += this.entries.getEntryJson(match).length + (withCards ? match.card.profile.bytes : 0);
      return index > 0 && bytes > MAX_PAGE_BYTES;
    });
    return endIndex < 0
      ? page
      : { ...page, matches: page.matches.slice(0, endIndex), hasMore: true };
  }

  /** The response up to the last agent. */
  private renderAgents(result: ResultPage, cardTexts?: Map<string, string>): string {
    const parts = ['{"agents":['];
    for (const match of result.matches) {
      if (parts.length > 1) parts.push(',');
      parts.push(this.renderEntry(match, cardTexts?.get(match.card.digest)));
    }
    return parts.join('');
  }

  private renderEntry(match: Match | Hit, cardText: string | undefined): string {
    const relevance = getRelevance(match);
    const entryJson = this.entries.getEntryJson(match);
    const json = relevance ? mergeJsonObjects(entryJson, JSON.stringify(relevance)) : entryJson;
    // `cardText` is concatenated without parsing, to preserve its exact bytes.
    return cardText === undefined
      ? json
      : mergeJsonObjects(json, `{"card":${withoutBom(cardText)}}`);
  }
}

function appendMetadata(head: EtagBody, page: ResultPage): EtagBody {
  return appendToBody(head, `],${JSON.stringify(getPageMetadata(page)).slice(1)}`);
}

function toPageRequest({ limit, cursor }: AgentsQuery): PageRequest {
  return { limit, after: decodeCursor(sortKeySchema, cursor) };
}

function getPageMetadata({
  matches,
  total,
  hasMore,
  search,
  suggestions,
}: ResultPage): Omit<AgentsPage, 'agents'> {
  const last = matches.at(-1);
  const next =
    hasMore && last ? encodeCursor('sortKey' in last ? last.sortKey : getSortKey(last)) : null;
  return { total, next, search, suggestions };
}

function getRelevance(match: Match | Hit): Pick<Hit, 'score' | 'skill'> | undefined {
  if (!('score' in match)) return undefined;
  return { score: Number(match.score.toPrecision(SCORE_DIGITS)), skill: match.skill };
}

/** Concatenates the members of two serialised, non-empty JSON objects. */
function mergeJsonObjects(first: string, second: string): string {
  return `${first.slice(0, -1)},${second.slice(1)}`;
}
