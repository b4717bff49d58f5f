import type { CardRecord } from '../domain/agents/agent.js';
import { PROFILE_VERSION, type CardProfile } from '../domain/cards/card.js';
import type { SearchTerms } from '../domain/cards/search-terms.js';
import type { Sql, Statement } from '../platform/database/sql.js';

const MAX_BATCH_CARDS = 200;
/** Both count the text of a batch's cards. Their search terms are usually a third of its size. */
const MAX_BATCH_BYTES = 128 * 1024;
const MAX_TERMS_BATCH_BYTES = 512 * 1024;

const REQUESTED_CARDS = `
  unnest($1::text[], $2::text[]) WITH ORDINALITY AS requested ("agentId", digest, position)
  JOIN cards USING ("agentId", digest)`;

const READ_TEXTS: Statement = {
  name: 'read-card-texts',
  text: `SELECT position::int, digest, text FROM ${REQUESTED_CARDS}`,
};
const READ_SEARCH_TERMS: Statement = {
  name: 'read-search-terms',
  text: `SELECT position::int, "searchTerms", "registeredAt" FROM ${REQUESTED_CARDS}`,
};
const READ_PROFILES: Statement = {
  text: `SELECT position::int, profile, "profileVersion" FROM ${REQUESTED_CARDS}`,
};
const READ_REVISIONS: Statement = {
  name: 'card-revisions',
  text: `
    SELECT digest, octet_length(text) AS "byteCount", "registeredAt", "registeredBy"
    FROM cards WHERE "agentId" = $1 AND digest = ANY ($2)`,
};
const STORE_PROFILES: Statement = {
  text: `
    UPDATE cards SET profile = reparsed.profile, "profileVersion" = ${PROFILE_VERSION}
    FROM json_populate_recordset(NULL::cards, $1) AS reparsed
    WHERE (cards."agentId", cards.digest) = (reparsed."agentId", reparsed.digest)`,
};

/** Never waits for a lock, so it cannot deadlock with a commit or with another replica. */
const STORE_SEARCH_TERMS: Statement = {
  text: `
    UPDATE cards SET "searchTerms" = ($3::text[])[position]
    FROM (SELECT "agentId", digest, position FROM ${REQUESTED_CARDS} FOR UPDATE OF cards SKIP LOCKED) AS locked
    WHERE (cards."agentId", cards.digest) = (locked."agentId", locked.digest)`,
};

export type CardKey = Pick<CardRecord, 'agentId' | 'digest'>;

export interface StoredCard {
  /** The 1-based index of its key in the request. */
  position: number;
  digest: string;
  text: string;
}

export interface StoredSearchTerms extends Pick<StoredCard, 'position'> {
  searchTerms: SearchTerms | null;
  registeredAt: string;
}

export interface StoredProfile extends Pick<StoredCard, 'position'> {
  profile: CardProfile;
  profileVersion: number;
}

export interface StoredRevision {
  digest: string;
  byteCount: number;
  registeredAt: string;
  registeredBy: string;
}

export function readCardTexts(sql: Sql, keys: CardKey[]): Promise<StoredCard[]> {
  return sql.query(READ_TEXTS, toKeyColumns(keys));
}

export function readProfiles(sql: Sql, keys: CardKey[]): Promise<StoredProfile[]> {
  return sql.query(READ_PROFILES, toKeyColumns(keys));
}

export function readRevisions(
  sql: Sql,
  agentId: string,
  digests: string[],
): Promise<StoredRevision[]> {
  return sql.query(READ_REVISIONS, [agentId, digests]);
}

export async function storeProfiles(sql: Sql, items: { card: CardRecord }[]): Promise<void> {
  for (const batch of splitIntoBatches(items))
    await sql.query(STORE_PROFILES, [JSON.stringify(batch.map(({ card }) => card))]);
}

export async function storeSearchTerms(
  sql: Sql,
  cards: (CardKey & { searchTerms: SearchTerms })[],
): Promise<void> {
  await sql.query(STORE_SEARCH_TERMS, [
    ...toKeyColumns(cards),
    cards.map(({ searchTerms }) => searchTerms),
  ]);
}

/** Yields batches of those `items` whose card is still stored, each with the card's terms. */
export async function* readSearchTerms<Item extends { card: CardRecord }>(
  sql: Sql,
  items: readonly Item[],
): AsyncGenerator<[Item, StoredSearchTerms][]> {
  for (const batch of splitIntoBatches(items, MAX_BATCH_CARDS, MAX_TERMS_BATCH_BYTES)) {
    const keyColumns = toKeyColumns(batch.map(({ card }) => card));
    const rows = await sql.query<StoredSearchTerms>(READ_SEARCH_TERMS, keyColumns);
    yield rows
      .sort((a, b) => a.position - b.position)
      .map((row) => [batch[row.position - 1] as Item, row]);
  }
}

/**
 * Reads one batch from the start of `items`, and pairs each item with its stored card, or undefined
 * if that was deleted. Bypasses `CardStore`, whose cache a full scan would flush.
 */
export async function readCardBatch<Item extends { card: CardRecord }>(
  sql: Sql,
  items: Iterable<Item>,
  maxCards?: number,
): Promise<[Item, StoredCard | undefined][]> {
  const [batch = []] = splitIntoBatches(items, maxCards);
  const rows = await readCardTexts(
    sql,
    batch.map(({ card }) => card),
  );
  const byIndex = new Map(rows.map((row) => [row.position - 1, row]));
  return batch.map((item, index) => [item, byIndex.get(index)]);
}

/** Yields each of `items` whose card is still stored, reading in batches. */
export async function* readAllCards<Item extends { card: CardRecord }>(
  sql: Sql,
  items: readonly Item[],
): AsyncGenerator<[Item, StoredCard]> {
  for (const batch of splitIntoBatches(items)) {
    for (const [item, stored] of await readCardBatch(sql, batch)) if (stored) yield [item, stored];
  }
}

function* splitIntoBatches<Item extends { card: CardRecord }>(
  items: Iterable<Item>,
  maxCards = MAX_BATCH_CARDS,
  maxBytes = MAX_BATCH_BYTES,
): Generator<Item[]> {
  let [batch, byteCount]: [Item[], number] = [[], 0];
  for (const item of items) {
    byteCount += item.card.profile.bytes;
    if (batch.push(item) >= maxCards || byteCount >= maxBytes) {
      yield batch;
      [batch, byteCount] = [[], 0];
    }
  }
  if (batch.length > 0) yield batch;
}

function toKeyColumns(keys: CardKey[]): string[][] {
  return [keys.map(({ agentId }) => agentId), keys.map(({ digest }) => digest)];
}
