import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import type { Viewer } from '../../domain/agents/access.js';
import { createTermResolver } from '../../domain/ard/terms.js';
import { TopK } from '../../common/top-k.js';
import { forEachYielding } from '../../common/time-slice.js';
import { compareText } from '../../common/text.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import type { AgentView } from '../../registry/agent-view.js';
import { matchAllInstances, type Match } from '../../registry/match.js';
import { encodeCursor } from '../../platform/http/cursor.js';
import { SearchService } from '../../search/text/search.service.js';
import { matchSelection, type Selection } from '../../search/text/selection.js';
import { ArdEntries } from './ard-entries.js';
import type {
  ExploreRequest,
  ExploreResponse,
  Facet,
  ListQuery,
  ListResponse,
} from './ard.schemas.js';
import { parseConstraints, toConstraints, toSelection, withHealthyDefault } from './constraints.js';
import { readField, resolveField } from './fields.js';
import { parseListFilter, parseListOrder, type ListOrder } from './list-filter.js';
import { decodePageToken } from './page-token.js';

/** One value for each field of the order, then the agent key. */
type Position = string[];

/** Implements ARD's list and explore operations. */
@Injectable()
export class BrowseService {
  constructor(
    private readonly entries: ArdEntries,
    private readonly registry: AgentRegistry,
    private readonly search: SearchService,
  ) {}

  async list(viewer: Viewer, query: ListQuery): Promise<ListResponse> {
    const selection = this.buildListSelection(viewer, query.filter);
    const orders = parseListOrder(query.orderBy);
    const after = decodePageToken(z.array(z.string()).length(orders.length + 1), query.pageToken);
    const compare = createComparator(orders);
    // Otherwise the index has decided, and only the agents of the page are matched.
    const needsMatch =
      selection.condition !== undefined ||
      orders.some(({ field }) => field === 'displayName' || field === 'updatedAt');

    const topK = new TopK<{ view: AgentView; position: Position }>(query.pageSize + 1, (a, b) =>
      compare(a.position, b.position),
    );
    let total = 0;
    await forEachYielding(await this.entries.listCandidates(selection), (view) => {
      const match = needsMatch ? matchSelection(view, selection) : matchAllInstances(view);
      if (!match) return;
      total++;
      const position = orders.map(({ field }) => this.getSortValue(match, field));
      position.push(view.agent.id);
      if (!after || compare(position, after) > 0) topK.add({ view, position });
    });

    const sortedItems = topK.toSorted();
    const pageItems = sortedItems.slice(0, query.pageSize);
    return {
      items: pageItems
        .flatMap(({ view }) => matchSelection(view, selection) ?? [])
        .map((match) => this.entries.buildEntry(match)),
      total,
      pageToken:
        sortedItems.length > pageItems.length
          ? encodeCursor(pageItems.at(-1)?.position)
          : undefined,
    };
  }

  async explore(
    viewer: Viewer,
    { query = {}, resultType }: ExploreRequest,
  ): Promise<ExploreResponse> {
    const { entries } = this;
    const filtered = toSelection(viewer, parseConstraints(query), entries);
    const selection = query.text ? withHealthyDefault(filtered) : filtered;
    const resolveTerm = createTermResolver(query['@context']);
    const facetCounters = resultType.facets.map(({ field: key, ...limits }) => ({
      ...limits,
      key,
      field: resolveField(key, resolveTerm),
      counts: new Map<string, number>(),
    }));
    const views = query.text
      ? (await this.search.findAgentIds(query.text, selection)).map((id) => this.registry.get(id))
      : await entries.listCandidates(selection);
    await forEachYielding(views, (view) => {
      const match = view && matchSelection(view, selection);
      if (!match) return;
      for (const { field, counts } of facetCounters) {
        for (const value of readField(field, match, entries))
          counts.set(value, (counts.get(value) ?? 0) + 1);
      }
    });

    const facets = new Map<string, Facet>();
    for (const { key, counts, limit, minCount } of facetCounters)
      facets.set(key, await toFacet(counts, limit, minCount));
    return { resultType: 'facets', facets: Object.fromEntries(facets) };
  }

  private buildListSelection(viewer: Viewer, expression: string | undefined): Selection {
    const { constraints, createdAfter, updatedAfter } = parseListFilter(expression);
    const selection = toSelection(viewer, toConstraints(constraints), this.entries);
    if (Math.max(createdAfter, updatedAfter) === -Infinity) return selection;
    const condition = (match: Match): boolean =>
      Date.parse(match.view.agent.createdAt) > createdAfter &&
      Date.parse(this.entries.getUpdatedAt(match)) > updatedAfter &&
      (selection.condition?.(match) ?? true);
    return { ...selection, condition };
  }

  private getSortValue(match: Match, field: ListOrder['field']): string {
    switch (field) {
      case 'identifier':
        return '';
      case 'displayName':
        return match.card.profile.name.toLowerCase();
      case 'createdAt':
        return match.view.agent.createdAt;
      case 'updatedAt':
        return this.entries.getUpdatedAt(match);
    }
  }
}

/** The agent key sorts in the direction of the last field. */
function createComparator(orders: ListOrder[]): (a: Position, b: Position) => number {
  const directions = [...orders, ...orders.slice(-1)].map(({ direction }) => direction);
  return (a, b) =>
    directions.reduce<number>(
      (order, direction, index) => order || direction * compareText(a[index] ?? '', b[index] ?? ''),
      0,
    );
}

async function toFacet(
  counts: Map<string, number>,
  limit: number,
  minCount: number,
): Promise<Facet> {
  const topK = new TopK<Facet['buckets'][number]>(
    limit,
    (a, b) => b.count - a.count || compareText(a.value, b.value),
  );
  let total = 0;
  await forEachYielding(counts, ([value, count]) => {
    if (count < minCount) return;
    total += count;
    topK.add({ value, count });
  });
  const buckets = topK.toSorted();
  return {
    buckets,
    otherCount: buckets.reduce((remaining, { count }) => remaining - count, total),
  };
}
