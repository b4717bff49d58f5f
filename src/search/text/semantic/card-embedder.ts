import { hash } from 'node:crypto';
import { forEachYielding } from '../../../common/time-slice.js';
import type { Sql } from '../../../platform/database/sql.js';
import type { IndexedCard } from '../card-slots.js';
import { withDeclaredTags } from '../../../domain/cards/declared-capabilities.js';
import { readPassagesOffloaded } from '../../../domain/cards/passages.js';
import { readCardBatch } from '../../../registry/cards.repository.js';
import { embedAcceptedTexts, type Embed } from './accepted-texts.js';
import type { EmbeddingsRepository } from './embeddings.repository.js';
import { getPassageText } from './passage-text.js';
import type { VectorIndex } from './vector-index.js';

const DIGEST_LENGTH = 22;
const MAX_BATCH_SIZE = 32;
/** Small enough to be embedded well within `CLAIM_TTL`. */
const TEXTS_PER_CLAIM = 32;
const CARDS_PER_TOUCH = 200;

/** Loads each card's vectors into the index, from the store or, on a miss, from the model. */
export class CardEmbedder {
  private readonly backlog = new Set<IndexedCard>();
  /** The concatenated text digests of each embedded card. */
  private readonly digestsByCard = new Map<IndexedCard, string>();
  /** Reset to 1 after a failure, so that a text that makes the model fail blocks no other card. */
  private batchSize = MAX_BATCH_SIZE;

  constructor(
    private readonly sql: Sql,
    private readonly store: EmbeddingsRepository,
    private readonly embed: Embed,
    private readonly vectors: VectorIndex,
    private readonly onTextRejected: (card: IndexedCard) => void,
  ) {}

  get backlogSize(): number {
    return this.backlog.size;
  }

  add(card: IndexedCard): void {
    this.backlog.add(card);
  }

  remove(card: IndexedCard): void {
    this.backlog.delete(card);
    this.digestsByCard.delete(card);
    this.vectors.remove(card.slot);
  }

  /**
   * Makes one pass over the backlog. A card with a text claimed by another replica stays queued.
   */
  async processBacklog(signal: AbortSignal): Promise<void> {
    for (
      let remainingCount = this.backlog.size;
      remainingCount > 0 && this.backlog.size > 0 && !signal.aborted;
    ) {
      const batch = await readCardBatch(this.sql, this.backlog, this.batchSize);
      remainingCount -= Math.max(1, batch.length);
      const texts = new Map<IndexedCard, string[]>();
      for (const [card, stored] of batch) {
        // Requeued at the tail, to avoid head-of-line blocking by a card that cannot complete now.
        if (!this.backlog.delete(card)) continue;
        this.backlog.add(card);
        if (!stored) continue;
        const passages = await readPassagesOffloaded(stored.text);
        texts.set(card, withDeclaredTags(passages, card.card.profile).map(getPassageText));
      }
      const previousBatchSize = this.batchSize;
      this.batchSize = 1;
      await this.embedCards(texts, signal);
      this.batchSize = Math.min(MAX_BATCH_SIZE, 2 * previousBatchSize);
    }
  }

  /** Refreshes `touchedAt` of the vectors in use, and deletes those past the retention period. */
  async pruneStore(signal: AbortSignal): Promise<void> {
    const inUse = [...this.digestsByCard.values()];
    for (let offset = 0; offset < inUse.length; offset += CARDS_PER_TOUCH) {
      if (signal.aborted) return;
      const digests = inUse.slice(offset, offset + CARDS_PER_TOUCH).join('');
      await this.store.touch(digests.match(new RegExp(`.{${DIGEST_LENGTH}}`, 'g')) ?? []);
    }
    await this.store.prune();
  }

  private async embedCards(texts: Map<IndexedCard, string[]>, signal: AbortSignal): Promise<void> {
    const textByDigest = new Map(
      [...texts.values()].flat().map((text) => [getTextDigest(text), text]),
    );
    const vectorByDigest = await this.store.read([...textByDigest.keys()]);
    const missing = [...textByDigest.keys()].filter((digest) => !vectorByDigest.has(digest));
    const rejectedDigests = new Set<string>();
    while (missing.length > 0 && !signal.aborted) {
      const claimed = await this.store.claim(missing.splice(0, TEXTS_PER_CLAIM));
      const vectors = await this.embedClaimed(claimed, textByDigest);
      for (const [index, digest] of claimed.entries()) {
        const vector = vectors[index];
        if (vector) vectorByDigest.set(digest, vector);
        else rejectedDigests.add(digest);
      }
    }

    await forEachYielding(texts, ([card, cardTexts]) => {
      const digests = cardTexts.map(getTextDigest);
      const isPending = (digest: string): boolean =>
        !vectorByDigest.has(digest) && !rejectedDigests.has(digest);
      if (digests.some(isPending) || !this.backlog.delete(card)) return;
      const vectors = digests.map((digest) => vectorByDigest.get(digest));
      if (vectors.includes(undefined)) this.onTextRejected(card);
      const dimensions = vectors.find((vector) => vector !== undefined)?.length;
      if (dimensions === undefined) return;
      // A zero vector is similar to no query, and keeps the positions of the other passages.
      this.vectors.set(
        card.slot,
        vectors.map((vector) => vector ?? new Int8Array(dimensions)),
      );
      this.digestsByCard.set(card, digests.join(''));
    });
  }

  /** The result has undefined for each text that the model rejects. */
  private async embedClaimed(
    digests: string[],
    texts: Map<string, string>,
  ): Promise<(Int8Array | undefined)[]> {
    if (digests.length === 0) return [];
    try {
      const vectors = await embedAcceptedTexts(
        this.embed,
        digests.map((digest) => texts.get(digest) ?? ''),
      );
      const acceptedDigests = digests.filter((_, index) => vectors[index]);
      await this.store.write(
        acceptedDigests,
        vectors.filter((vector) => vector !== undefined),
      );
      if (acceptedDigests.length < digests.length)
        await this.store.release(digests.filter((_, index) => !vectors[index]));
      return vectors;
    } catch (error) {
      await this.store.release(digests);
      throw error;
    }
  }
}

function getTextDigest(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, DIGEST_LENGTH);
}
