import { Readable } from 'node:stream';
import { Injectable } from '@nestjs/common';
import { SingleFlight } from '../../common/single-flight.js';
import { VERSION } from '../../common/package.js';
import { sha256 } from '../../common/text.js';
import { getViewerKey, type Viewer } from '../../domain/agents/access.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { withEtag, type EtagBody } from '../../platform/http/etag-body.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { findMatchingAgents, getMostSelectiveKey } from '../../registry/index/queries.js';
import { matchAgent, type Filter, type Match } from '../../registry/match.js';
import { ResponseCache } from '../../search/capability/response-cache.js';
import { joinIntoChunks, orderViews, type FeedRenderer } from './feed.js';

/** A longer feed is streamed, and only its ETag is cached: sending it at once would block. */
const MAX_BUFFERED_LENGTH = 2 * 1024 * 1024;

export interface FeedRequest {
  viewer: Viewer;
  url: string;
  filter: Filter;
  render: FeedRenderer;
}

/** `content` is empty if the feed exceeds `MAX_BUFFERED_LENGTH`. */
interface PreparedFeed extends EtagBody {
  /** Renders the same registry state on every call. */
  renderChunks: () => AsyncGenerator<string>;
}

@Injectable()
export class FeedsService {
  private readonly preparations = new SingleFlight<PreparedFeed>();

  constructor(
    private readonly registry: AgentRegistry,
    private readonly cache: ResponseCache,
    private readonly follower: LogFollower,
  ) {}

  async getFeed(request: FeedRequest): Promise<EtagBody<string | Readable>> {
    const { viewer, url } = request;
    const cached = this.cache.get(viewer, url);
    if (cached?.content) return cached;
    const { content, etag, renderChunks } = await this.preparations.runFresh(
      getViewerKey(viewer) + url,
      () => this.prepareFeed(request),
    );
    return { etag, content: content || Readable.from(renderChunks(), { objectMode: false }) };
  }

  private async prepareFeed({ viewer, url, filter, render }: FeedRequest): Promise<PreparedFeed> {
    // These are read before the first `await`, so they are of the same state.
    const { index } = this.registry;
    const cached = this.cache.get(viewer, url);
    const generation = this.registry.getGeneration(getMostSelectiveKey(index, filter));
    const stateKey = JSON.stringify([VERSION, this.follower.position, getViewerKey(viewer), url]);
    const views = await orderViews(findMatchingAgents(index, viewer, filter));

    const listMatches = (): Iterable<Match> =>
      views.values().map((view) => matchAgent(view, viewer, filter) as Match);
    const renderChunks = (): AsyncGenerator<string> => joinIntoChunks(render(listMatches));
    const { content, etag } =
      cached ??
      this.cache.set(viewer, url, { generation }, await bufferChunks(renderChunks(), stateKey));
    return { content, etag, renderChunks };
  }
}

/** If the feed exceeds `MAX_BUFFERED_LENGTH`, stops there and derives the ETag from `stateKey`. */
async function bufferChunks(chunks: AsyncIterable<string>, stateKey: string): Promise<EtagBody> {
  let content = '';
  for await (const chunk of chunks) {
    content += chunk;
    if (content.length > MAX_BUFFERED_LENGTH) return withEtag('', sha256(stateKey));
  }
  return withEtag(content);
}
