import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import pTimeout from 'p-timeout';
import type { CardRecord } from '../../domain/agents/agent.js';
import { decodeSkills } from '../../domain/cards/search-terms.js';
import { Batcher } from '../../common/batcher.js';
import { Problem } from '../../common/problem.js';
import { forEachYielding, TimeSlice } from '../../common/time-slice.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import { Database } from '../../platform/database/database.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { getCardKey, listVariants, type AgentView } from '../../registry/agent-view.js';
import { CardSlots, type IndexedCard } from './card-slots.js';
import { LexicalIndex } from './lexical/lexical-index.js';
import { loadSearchTerms } from './stored-terms.js';

const UPDATE_INTERVAL_MS = 200;
/** Above this event loop utilisation, background indexing is throttled in favour of requests. */
const BUSY_UTILISATION = 0.5;
const AGENTS_PER_UPDATE = { busy: 32, idle: 10_000 };
/** Throttling leaves at most this many agents unindexed, which bounds the wait of the next search. */
const MAX_BACKLOG = 20_000;
const AGENT_BATCH_SIZE = 200;
const READ_TIMEOUT_MS = 10_000;
const MAX_QUEUED_REQUESTS = 1000;
const RETRY_AFTER_SECONDS = 2;

interface SearchIndexEvents {
  add: [IndexedCard];
  remove: [IndexedCard];
}

/** `read` runs with exclusive access, after up to `maxAgentCount` dirty agents are indexed. */
interface IndexRequest {
  maxAgentCount: number;
  read?: () => Promise<unknown>;
}

/** Indexes the registry asynchronously: a change only adds the agent's id to `dirtyAgentIds`. */
@Injectable()
export class SearchIndex extends EventEmitter<SearchIndexEvents> {
  readonly slots = new CardSlots();
  readonly lexical = new LexicalIndex();

  /** In FIFO order. */
  private readonly dirtyAgentIds = new Set<string>();
  /** Set by a reload. Listing every agent takes too long for its event listener. */
  private isAllDirty = false;
  private isUpdating = false;
  private lastUtilisation = performance.eventLoopUtilization();
  /** Batched requests share one index update, which starts after all of them were queued. */
  private readonly requests = new Batcher<IndexRequest, unknown>(
    (requests) => this.processRequests(requests),
    {
      maxBatchWeight: MAX_QUEUED_REQUESTS,
      maxQueueSize: MAX_QUEUED_REQUESTS,
    },
  );

  constructor(
    private readonly registry: AgentRegistry,
    private readonly database: Database,
    private readonly scheduler: Scheduler,
  ) {
    super();
    registry.on('change', ({ change }) => this.dirtyAgentIds.add(change.subject));
    registry.on('load', () => (this.isAllDirty = true));
    scheduler.repeat('index cards for search', UPDATE_INTERVAL_MS, () => this.updateInBackground());
  }

  get isCurrent(): boolean {
    return this.dirtyAgentIds.size === 0 && !this.isAllDirty && !this.isUpdating;
  }

  /** Resolves once every change before the call is indexed. */
  async waitUntilCurrent(): Promise<void> {
    if (!this.isCurrent) await this.read(() => Promise.resolve());
  }

  /**
   * Runs `read` once every change before the call is indexed, so that results are complete. Index
   * updates and other readers are blocked until it settles.
   */
  async read<T>(read: () => Promise<T>): Promise<T> {
    const request: IndexRequest = { maxAgentCount: Infinity, read };
    const rejectRequest = (): never => {
      request.read = undefined;
      throw this.isUpdating ? createIndexBuildingError() : createOverloadedError();
    };
    const result = this.requests.add(request) as Promise<T>;
    return pTimeout(result, { milliseconds: READ_TIMEOUT_MS, fallback: rejectRequest });
  }

  private async updateInBackground(): Promise<void> {
    const isBusy =
      performance.eventLoopUtilization(this.lastUtilisation).utilization > BUSY_UTILISATION;
    const backlog = this.dirtyAgentIds.size;
    const maxAgentCount = Math.max(
      AGENTS_PER_UPDATE[isBusy ? 'busy' : 'idle'],
      backlog - MAX_BACKLOG,
    );
    if (backlog > 0 || this.isAllDirty) await this.requests.add({ maxAgentCount });
    this.lastUtilisation = performance.eventLoopUtilization();
  }

  private async processRequests(requests: IndexRequest[]): Promise<unknown[]> {
    await this.updateIndex(Math.max(...requests.map(({ maxAgentCount }) => maxAgentCount)));
    const slice = new TimeSlice();
    const results: unknown[] = [];
    for (const request of requests) {
      if (slice.isExpired) await slice.yieldToEventLoop();
      results.push(await request.read?.().catch((error: unknown) => error));
    }
    return results;
  }

  private async updateIndex(maxAgentCount: number): Promise<void> {
    const slice = new TimeSlice();
    let agentIds: string[] = [];
    this.isUpdating = true;
    try {
      while (this.isAllDirty) await this.markAllDirty(slice);
      for (
        let remainingCount = Math.min(maxAgentCount, this.dirtyAgentIds.size);
        remainingCount > 0;
        remainingCount -= agentIds.length
      ) {
        agentIds = dequeueItems(this.dirtyAgentIds, Math.min(remainingCount, AGENT_BATCH_SIZE));
        const missing = agentIds.flatMap((id) => this.reconcileAgent(id));
        // Before adding, so that after a reload the index never holds both the old and the new cards.
        if (missing.length > 0 && this.lexical.needsCompaction) await this.lexical.compact();
        await this.addCards(missing, slice);
        if (slice.isExpired) await slice.yieldToEventLoop();
      }
      if (this.lexical.needsCompaction) await this.lexical.compact();
    } catch (error) {
      for (const id of agentIds) this.dirtyAgentIds.add(id);
      throw error;
    } finally {
      this.isUpdating = false;
    }
  }

  private async markAllDirty(slice: TimeSlice): Promise<void> {
    this.isAllDirty = false;
    const { dirtyAgentIds } = this;
    await forEachYielding(this.slots.listAgentIds(), (id) => dirtyAgentIds.add(id), slice);
    await forEachYielding(
      this.registry.listViews(),
      ({ agent }) => dirtyAgentIds.add(agent.id),
      slice,
    );
  }

  /** Removes the agent's outdated cards, and returns those that are not indexed yet. */
  private reconcileAgent(agentId: string): { card: CardRecord }[] {
    const view = this.registry.get(agentId);
    const cards = view ? getSearchableCards(view) : new Map<string, CardRecord>();
    for (const indexed of this.slots.getAgentCards(agentId)) {
      if (cards.has(getCardKey(indexed.card))) continue;
      this.slots.remove(indexed);
      this.lexical.remove(indexed.slot);
      this.emit('remove', indexed);
    }
    return [...cards.values()]
      .filter((card) => !this.slots.findCard(card))
      .map((card) => ({ card }));
  }

  private async addCards(missing: { card: CardRecord }[], slice: TimeSlice): Promise<void> {
    for await (const { item, searchTerms, registeredAt } of loadSearchTerms(
      this.database,
      missing,
    )) {
      if (this.scheduler.signal.aborted) throw createIndexBuildingError();
      const indexed = this.slots.add(item.card, registeredAt, decodeSkills(searchTerms));
      await this.lexical.add(indexed.slot, searchTerms, slice);
      this.emit('add', indexed);
    }
  }
}

function dequeueItems<T>(items: Set<T>, count: number): T[] {
  const dequeued: T[] = [];
  for (const item of items) {
    items.delete(item);
    if (dequeued.push(item) === count) break;
  }
  return dequeued;
}

/** By card key. Excludes cards that are pending approval, which must not affect search results. */
function getSearchableCards({ card, instances }: AgentView): Map<string, CardRecord> {
  const cards = new Set([
    card,
    ...instances.flatMap(listVariants).map((instance) => instance.card),
  ]);
  return new Map(cards.values().map((servedCard) => [getCardKey(servedCard), servedCard]));
}

function createIndexBuildingError(): Problem {
  const detail = `The search index is still being built; retry in ${RETRY_AFTER_SECONDS} s, or query by capability.`;
  return new Problem('index_building', detail, { retryAfterSeconds: RETRY_AFTER_SECONDS });
}

function createOverloadedError(): Problem {
  const detail = `The search was queued for more than ${READ_TIMEOUT_MS} ms; retry in ${RETRY_AFTER_SECONDS} s.`;
  return new Problem('overloaded', detail, { retryAfterSeconds: RETRY_AFTER_SECONDS });
}
