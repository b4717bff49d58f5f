import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { getAgentId } from '../domain/agents/namespace.js';
import { Problem } from '../common/problem.js';
import { getStringBytes } from '../common/string-bytes.js';
import { Settings } from '../platform/config/settings.js';
import { Database } from '../platform/database/database.js';
import { AgentRegistry } from './agent-registry.js';
import {
  readCardTexts,
  readRevisions,
  storeProfiles,
  type CardKey,
  type StoredRevision,
} from './cards.repository.js';

const ENTRY_OVERHEAD_BYTES = 200;

/** Reads card texts from the database. `AgentRegistry` does not keep them in memory. */
@Injectable()
export class CardStore {
  /** Content-addressed, so entries never need invalidation. */
  private readonly textByDigest: LRUCache<string, string>;

  constructor(
    private readonly database: Database,
    { memory }: Settings,
    registry: AgentRegistry,
  ) {
    // If this fails, the next snapshot reparses the remaining cards again.
    registry.on('reparse', (items) => void storeProfiles(database, items).catch(() => undefined));
    this.textByDigest = new LRUCache({
      maxSize: memory.cardTextCacheBytes,
      sizeCalculation: (text) => ENTRY_OVERHEAD_BYTES + getStringBytes(text),
    });
  }

  async readText(card: CardKey): Promise<string> {
    const text = (await this.readTexts([card])).get(card.digest);
    if (text === undefined) {
      throw new Problem(
        'not_found',
        `Cannot read card ${card.digest} of agent "${getAgentId(card.agentId)}": it was deleted during the request.`,
      );
    }
    return text;
  }

  /** Returns texts by digest, omitting cards that were deleted concurrently. */
  async readTexts(cards: CardKey[]): Promise<Map<string, string>> {
    const texts = new Map<string, string>();
    const missing = cards.filter(({ digest }) => {
      const text = this.textByDigest.get(digest);
      if (text !== undefined) texts.set(digest, text);
      return text === undefined;
    });
    if (missing.length === 0) return texts;

    for (const { digest, text } of await readCardTexts(this.database, missing)) {
      this.textByDigest.set(digest, text);
      texts.set(digest, text);
    }
    return texts;
  }

  readRevisions(agentId: string, digests: string[]): Promise<StoredRevision[]> {
    return readRevisions(this.database, agentId, digests);
  }
}
