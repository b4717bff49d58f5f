import type { CardRecord } from '../../domain/agents/agent.js';
import {
  addDeclaredTermsOffloaded,
  isCurrentVersion,
  tokeniseCardTextOffloaded,
  type SearchTerms,
} from '../../domain/cards/search-terms.js';
import { TimeSlice } from '../../common/time-slice.js';
import type { Sql } from '../../platform/database/sql.js';
import {
  readAllCards,
  readSearchTerms,
  storeSearchTerms,
} from '../../registry/cards.repository.js';

export interface LoadedTerms<Item> {
  item: Item;
  /** Includes the declared capabilities of the item's card. */
  searchTerms: SearchTerms;
  registeredAt: string;
}

/** Yields the terms of each of `items` whose card is still stored. */
export async function* loadSearchTerms<Item extends { card: CardRecord }>(
  sql: Sql,
  items: readonly Item[],
): AsyncGenerator<LoadedTerms<Item>> {
  for await (const batch of readSearchTerms(sql, items)) {
    const outdated = batch.filter(([, { searchTerms }]) => !isCurrentVersion(searchTerms));
    const rebuilt = await rebuildSearchTerms(
      sql,
      outdated.map(([item]) => item),
    );
    for (const [item, stored] of batch) {
      const cardTerms = isCurrentVersion(stored.searchTerms)
        ? stored.searchTerms
        : rebuilt.get(item);
      if (cardTerms === undefined) continue;
      const { declared } = item.card.profile;
      const searchTerms = declared
        ? await addDeclaredTermsOffloaded(cardTerms, declared.names)
        : cardTerms;
      yield { item, searchTerms, registeredAt: stored.registeredAt };
    }
  }
}

/** Tokenises the text of cards that another version has stored, and stores their terms. */
async function rebuildSearchTerms<Item extends { card: CardRecord }>(
  sql: Sql,
  items: Item[],
): Promise<Map<Item, SearchTerms>> {
  const termsByItem = new Map<Item, SearchTerms>();
  const slice = new TimeSlice();
  for await (const [item, { text }] of readAllCards(sql, items)) {
    termsByItem.set(item, (await tokeniseCardTextOffloaded(text)).searchTerms);
    if (slice.isExpired) await slice.yieldToEventLoop();
  }
  const cards = [...termsByItem].map(([{ card }, searchTerms]) => ({ ...card, searchTerms }));
  // Search must work on a read-only or full database. The next start then rebuilds the terms again.
  if (cards.length > 0) await storeSearchTerms(sql, cards).catch(() => undefined);
  return termsByItem;
}
