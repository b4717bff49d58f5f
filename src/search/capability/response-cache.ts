import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { canView, getViewerKey, type Viewer } from '../../domain/agents/access.js';
import type { AgentRecord } from '../../domain/agents/agent.js';
import { forEachYielding } from '../../common/time-slice.js';
import { getStringBytes } from '../../common/string-bytes.js';
import { Settings } from '../../platform/config/settings.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import type { Generation } from '../../registry/generations.js';
import type { EtagBody } from '../../platform/http/etag-body.js';

const ENTRY_OVERHEAD_BYTES = 1024;
/** One response may take this fraction of the cache. */
const MAX_ENTRY_FRACTION = 1 / 8;
/** The fraction of the cache for `queries`. */
const QUERY_FRACTION = 1 / 4;
const MAX_SEEN_URL_CHARACTERS = 1024 * 1024;
const EVICTION_INTERVAL_MS = 5000;

/** What a response depends on. It must be read from the same registry state as the response. */
export interface Dependencies {
  generation: Generation;
  /** If set, the response depends on the viewer only through which of these agents it can view. */
  candidates?: readonly AgentRecord[];
  /** Called after `generation` has ended. Returns the current response, if that takes little work. */
  refresh?: () => (EtagBody & { generation: Generation }) | undefined;
}

interface CachedResponse extends EtagBody, Omit<Dependencies, 'candidates'> {
  byteLength: number;
}

/** A URL whose responses are shared by the viewers that can view the same `candidates`. */
interface SharedQuery extends Required<Omit<Dependencies, 'refresh'>> {
  /** Unique, so that an outdated query's responses are unreachable. */
  id: number;
  /** The last viewer and its key, since the same caller usually repeats a URL. */
  lastViewer?: Viewer;
  lastKey: string;
}

/** Caches responses by URL and by what the viewer can view, until their generation ends. */
@Injectable()
export class ResponseCache {
  private readonly queries: LRUCache<string, SharedQuery>;
  private readonly responses: LRUCache<string, CachedResponse>;
  private readonly keyByViewer = new WeakMap<Viewer, string>();
  /** A lookup is cached from its second request, so that one-off queries retain no memory. */
  private readonly seenUrls = new LRUCache<string, true>({
    maxSize: MAX_SEEN_URL_CHARACTERS,
    sizeCalculation: (_, url) => url.length,
  });
  private queryCount = 0;

  constructor(scheduler: Scheduler, { memory: { responseCacheBytes } }: Settings) {
    this.queries = new LRUCache({
      maxSize: Math.floor(QUERY_FRACTION * responseCacheBytes),
      sizeCalculation: (_, url) => getStringBytes(url) + ENTRY_OVERHEAD_BYTES,
    });
    this.responses = new LRUCache({
      maxSize: Math.floor((1 - QUERY_FRACTION) * responseCacheBytes),
      maxEntrySize: Math.floor(MAX_ENTRY_FRACTION * responseCacheBytes),
      sizeCalculation: ({ content, refresh }, key) =>
        (refresh ? 2 : 1) * getStringBytes(content) + getStringBytes(key) + ENTRY_OVERHEAD_BYTES,
    });
    scheduler.repeat('evict outdated responses', EVICTION_INTERVAL_MS, async () => {
      await evictOutdated(this.queries, ({ generation }) => generation.isCurrent);
      await evictOutdated(this.responses, refreshResponse);
    });
  }

  get(viewer: Viewer, url: string): CachedResponse | undefined {
    const query = this.queries.get(url);
    return (
      (query && this.getCurrent(getSharedKey(viewer, query))) ??
      this.getCurrent(this.getViewerKey(viewer, url))
    );
  }

  /** False for the first request of `url`. */
  isRepeated(url: string): boolean {
    if (this.seenUrls.get(url)) return true;
    this.seenUrls.set(url, true);
    return false;
  }

  /** Returns `body`. */
  set(viewer: Viewer, url: string, dependencies: Dependencies, body: EtagBody): EtagBody {
    const { generation, candidates, refresh } = dependencies;
    if (!generation.isCurrent && !refresh) return body;
    const key = candidates
      ? getSharedKey(viewer, this.getSharedQuery(url, generation, candidates))
      : this.getViewerKey(viewer, url);
    const { content, etag, byteLength = Buffer.byteLength(content) } = body;
    this.responses.set(key, { content, etag, byteLength, generation, refresh });
    return body;
  }

  private getCurrent(key: string): CachedResponse | undefined {
    const response = this.responses.get(key);
    return response && refreshResponse(response) ? response : undefined;
  }

  private getSharedQuery(
    url: string,
    generation: Generation,
    candidates: readonly AgentRecord[],
  ): SharedQuery {
    let query = this.queries.get(url);
    if (!query?.generation.isCurrent)
      this.queries.set(
        url,
        (query = { id: this.queryCount++, generation, candidates, lastKey: '' }),
      );
    return query;
  }

  private getViewerKey(viewer: Viewer, url: string): string {
    return this.keyByViewer.getOrInsertComputed(viewer, getViewerKey) + url;
  }
}

/** Starts with a digit, which a key from `getViewerKey` does not. */
function getSharedKey(viewer: Viewer, query: SharedQuery): string {
  if (query.lastViewer === viewer) return query.lastKey;
  const { id, candidates } = query;
  let key = String(id);
  for (let index = 0; index < candidates.length; index++)
    if (!canView(viewer, candidates[index] as AgentRecord)) key += ` ${index}`;
  query.lastViewer = viewer;
  return (query.lastKey = key);
}

/** An outdated entry retains the records of changed or deleted agents. */
function evictOutdated<T extends object>(
  cache: LRUCache<string, T>,
  isCurrent: (entry: T) => boolean,
): Promise<void> {
  return forEachYielding([...cache.keys()], (key) => {
    const entry = cache.peek(key);
    if (entry && !isCurrent(entry)) cache.delete(key);
  });
}

/** Updates `response` in place if its generation has ended. Returns whether it is then current. */
function refreshResponse(response: CachedResponse): boolean {
  if (response.generation.isCurrent) return true;
  const refreshed = response.refresh?.();
  if (!refreshed) return false;
  const { content, byteLength = Buffer.byteLength(content) } = refreshed;
  Object.assign(response, refreshed, { byteLength });
  return true;
}
