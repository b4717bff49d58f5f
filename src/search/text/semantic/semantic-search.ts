import { join } from 'node:path';
import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import pTimeout from 'p-timeout';
import { Settings } from '../../../platform/config/settings.js';
import { Scheduler } from '../../../platform/scheduler/scheduler.js';
import { Database } from '../../../platform/database/database.js';
import { OutboundClient } from '../../../platform/outbound/outbound-client.js';
import { LOGGER, type Logger } from '../../../platform/telemetry/logger.js';
import { SingleFlight } from '../../../common/single-flight.js';
import type { Mask, Scores } from '../scores.js';
import { SearchIndex } from '../search-index.js';
import { embedAcceptedTexts, type Embed } from './accepted-texts.js';
import { CardEmbedder } from './card-embedder.js';
import { EmbedderError, type Embedder } from './embedder.js';
import { EmbeddingsRepository } from './embeddings.repository.js';
import { EndpointEmbedder } from './endpoint-embedder.js';
import { LocalEmbedder } from './local-embedder.js';
import { NOISE_TEXTS, VectorIndex, type HybridScores } from './vector-index.js';

const EMBED_INTERVAL_MS = 100;
const PRUNE_CHECK_INTERVAL_MS = 2000;
const PRUNE_INTERVAL_MS = 24 * 3_600_000;
const MIN_RETRY_MS = 500;
const MAX_RETRY_MS = 60_000;
/** After a timeout, queries fall back to lexical search for `QUERY_COOLDOWN_MS`. */
const QUERY_TIMEOUT_MS = 2000;
const QUERY_COOLDOWN_MS = 3000;
const MAX_CACHED_QUERIES = 1000;
/**
 * A query waits briefly for a backlog up to this size, so that it finds a newly registered agent.
 */
const MAX_AWAITED_BACKLOG = 32;
const BACKLOG_TIMEOUT_MS = 500;

type FuseScores = (lexical: Scores, eligible: Mask) => Promise<HybridScores>;

/** The state that is available after the model's first response. */
interface LoadedModel {
  embed: Embed;
  vectors: VectorIndex;
  cards: CardEmbedder;
}

/** Loads the model and embeds cards in the background, and embeds queries while it is available. */
@Injectable()
export class SemanticSearch implements OnApplicationShutdown {
  private readonly embedder?: Embedder;
  private model?: LoadedModel;
  private readonly passes = new SingleFlight<void, Embedder>();
  private retryMs = 0;
  private retryAt = 0;
  private queriesResumeAt = 0;
  private pruneAt = 0;
  private readonly queryVectors = new LRUCache<string, Int8Array>({ max: MAX_CACHED_QUERIES });

  constructor(
    private readonly settings: Settings,
    private readonly database: Database,
    private readonly index: SearchIndex,
    private readonly scheduler: Scheduler,
    outbound: OutboundClient,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    const embedder = (this.embedder = createEmbedder(settings, outbound));
    if (!embedder) return;
    index.on('add', (card) => this.model?.cards.add(card));
    index.on('remove', (card) => this.model?.cards.remove(card));

    // Shutdown waits for each job, and must not wait for a download or a stalled endpoint.
    const { signal } = scheduler;
    scheduler.repeat('embed cards', EMBED_INTERVAL_MS, () =>
      pTimeout(this.embedBacklog(embedder), { milliseconds: Infinity, signal }),
    );
    scheduler.repeat('prune embeddings', PRUNE_CHECK_INTERVAL_MS, () => this.pruneEmbeddings());
  }

  get isConfigured(): boolean {
    return this.embedder !== undefined;
  }

  /**
   * Embeds `text`. Returns a function that fuses its similarities with lexical scores, or undefined
   * if the model is unavailable.
   */
  async prepareQuery(text: string): Promise<FuseScores | undefined> {
    const { embedder, model } = this;
    if (!embedder || !model) return undefined;
    const vector = this.queryVectors.get(text) ?? (await this.embedQuery(model, text));
    if (!vector) return undefined;

    const { backlogSize } = model.cards;
    if (backlogSize > 0 && backlogSize <= MAX_AWAITED_BACKLOG && this.retryMs === 0) {
      // The second pass covers cards that were queued after the pass in progress started.
      const passes = this.embedBacklog(embedder).then(() => this.embedBacklog(embedder));
      // The background job encounters the same error, and logs it.
      await pTimeout(passes, { milliseconds: BACKLOG_TIMEOUT_MS }).catch(() => undefined);
    }
    return (lexical, eligible) => model.vectors.fuseScores(vector, lexical, eligible);
  }

  async onApplicationShutdown(): Promise<void> {
    await this.embedder?.stop();
  }

  private async embedQuery(model: LoadedModel, text: string): Promise<Int8Array | undefined> {
    if (performance.now() < this.queriesResumeAt) return undefined;
    try {
      const [vector] = await pTimeout(embedAcceptedTexts(model.embed, [text]), {
        milliseconds: QUERY_TIMEOUT_MS,
        message: new EmbedderError(`Query embedding timed out after ${QUERY_TIMEOUT_MS} ms.`),
      });
      this.queryVectors.set(text, vector);
      return vector;
    } catch (error) {
      if (!(error instanceof EmbedderError)) throw error;
      if (performance.now() >= this.queriesResumeAt)
        this.logger.warn({ cause: error.message }, 'A query could not be embedded');
      this.queriesResumeAt = performance.now() + QUERY_COOLDOWN_MS;
      return undefined;
    }
  }

  /** Requires an empty backlog, since the set of vectors in use is incomplete until then. */
  private async pruneEmbeddings(): Promise<void> {
    if (
      performance.now() < this.pruneAt ||
      !this.index.isCurrent ||
      this.model?.cards.backlogSize !== 0
    )
      return;
    this.pruneAt = performance.now() + PRUNE_INTERVAL_MS;
    await this.model.cards.pruneStore(this.scheduler.signal);
  }

  private embedBacklog(embedder: Embedder): Promise<void> {
    return this.passes.run(embedder, () => this.tryEmbedBacklog(embedder));
  }

  private async tryEmbedBacklog(embedder: Embedder): Promise<void> {
    if (performance.now() < this.retryAt || this.scheduler.signal.aborted) return;
    try {
      await embedder.start();
      this.model ??= await this.loadModel(embedder);
      await this.model.cards.processBacklog(this.scheduler.signal);
      this.retryMs = 0;
    } catch (error) {
      if (!(error instanceof EmbedderError)) throw error;
      this.retryMs = Math.min(MAX_RETRY_MS, Math.max(MIN_RETRY_MS, 2 * this.retryMs));
      this.retryAt = performance.now() + this.retryMs;
      this.logger.warn({ cause: error.message, retryMs: this.retryMs }, 'Cards cannot be embedded');
    }
  }

  private async loadModel(embedder: Embedder): Promise<LoadedModel> {
    const noiseVectors = await embedder.embed(NOISE_TEXTS);
    const dimensions = noiseVectors[0]?.length;
    const embed = async (texts: string[]): Promise<Int8Array[]> => {
      const vectors = await embedder.embed(texts);
      if (vectors.every(({ length }) => length === dimensions)) return vectors;
      throw new EmbedderError(
        `The model's vectors no longer have ${dimensions} dimensions, as at startup. Restart Rollcall.`,
      );
    };
    const store = new EmbeddingsRepository(this.database, `${embedder.name}, ${dimensions}`);
    const vectors = new VectorIndex(this.settings.search.minSimilarity, noiseVectors);
    const cards = new CardEmbedder(this.database, store, embed, vectors, ({ card }) =>
      this.logger.warn({ card: card.profile.name }, 'The model rejected a text of a card'),
    );
    for (const card of this.index.slots.listCards()) cards.add(card);
    this.logger.info({ model: embedder.name, dimensions }, 'Semantic search is ready');
    return { embed, vectors, cards };
  }
}

function createEmbedder(
  { search, dataDir }: Settings,
  outbound: OutboundClient,
): Embedder | undefined {
  const source = search.embeddings;
  if (!source) return undefined;
  if (source.kind === 'endpoint')
    return new EndpointEmbedder(outbound, source.url, search.endpointModel, search.endpointKey);
  return new LocalEmbedder({
    model: source.model,
    isDirectory: source.kind === 'directory',
    cacheDirectory: join(dataDir, 'models'),
  });
}
