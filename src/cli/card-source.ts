import type { Card } from '../domain/cards/card.js';
import { parseDocument, type Document } from '../domain/cards/document.js';
import { MAX_CARD_BYTES } from '../domain/cards/limits.js';
import { getCardSourceUrl, searchCardLocations } from '../domain/cards/locations.js';
import { readCard } from '../domain/cards/read-card.js';
import { parseHttpUrl } from '../domain/cards/urls.js';
import { OperatorError } from '../common/operator-error.js';
import { getErrorCode, getErrorMessage, Problem } from '../common/problem.js';
import { readBounded } from '../common/streams.js';
import { fetchWithSecretHeaders, type CardHeaders } from './card-headers.js';
import { readInput } from './input.js';

/** The total for all candidate URLs of a card. */
const FETCH_TIMEOUT_MS = 10_000;
/** Without `a2a-version`, a 1.0 agent with a compatibility layer serves its 0.3 card. */
const REQUEST_HEADERS = { accept: 'application/json, */*;q=0.1', 'a2a-version': '1.0' };
/** Some servers close the connection instead of responding with 404. */
const CONNECTION_CLOSED_CODES = new Set(['ECONNRESET', 'UND_ERR_SOCKET']);

export interface LoadedCard {
  card: Card;
  cardUrl?: URL;
}

interface FetchFailure {
  url: URL;
  message: string;
}

/** Reads a card from a file, standard input, its URL, or the base URL of its agent. */
export async function loadCard(source: string, secretHeaders?: CardHeaders): Promise<LoadedCard> {
  const url = parseSourceUrl(source);
  if (!url)
    return { card: await withSourceName(source, async () => readCard(await readDocument(source))) };

  const signal = AbortSignal.timeout(FETCH_TIMEOUT_MS);
  const result = await searchCardLocations<LoadedCard, FetchFailure>(url, {
    fetchCard: (cardUrl) => fetchCard(cardUrl, signal, secretHeaders),
  });
  if ('card' in result) return result;
  const causes = result.failures.map((failure) => `${failure.url.pathname}: ${failure.message}`);
  throw new OperatorError(`No card was found at ${url.origin}. ${causes.join(' ')}`);
}

export function loadDocument(source: string): Promise<Document> {
  const url = parseSourceUrl(source);
  if (!url) return withSourceName(source, () => readDocument(source));
  return withSourceName(
    url.origin,
    async () => (await fetchDocument(url, AbortSignal.timeout(FETCH_TIMEOUT_MS))).document,
  );
}

async function fetchCard(
  url: URL,
  signal: AbortSignal,
  secretHeaders?: CardHeaders,
): Promise<LoadedCard | FetchFailure> {
  try {
    const { document, responseUrl } = await fetchDocument(url, signal, secretHeaders);
    const card = readCard(document);
    return { card, cardUrl: getCardSourceUrl(card, url, responseUrl) };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { url, message: error.message };
  }
}

async function readDocument(file: string): Promise<Document> {
  return parseDocument(
    await readInput(file, MAX_CARD_BYTES),
    /\.ya?ml$/i.test(file) ? 'application/yaml' : '',
  );
}

/** Throws a `Problem` if another path on the host may succeed, and otherwise an `OperatorError`. */
async function fetchDocument(
  url: URL,
  signal: AbortSignal,
  secretHeaders: CardHeaders = {},
): Promise<{ document: Document; responseUrl: URL }> {
  try {
    const response = await fetchWithSecretHeaders(
      url,
      { headers: REQUEST_HEADERS, signal },
      secretHeaders,
    );
    const { status, headers, body } = response;
    if (status === 200 && body) {
      const bytes = await readBounded(body, MAX_CARD_BYTES);
      const document = parseDocument(bytes, headers.get('content-type') ?? '');
      return { document, responseUrl: new URL(response.url) };
    }
    await body?.cancel();
    throw new Problem('card_not_found', `HTTP ${status}.`);
  } catch (error) {
    if (error instanceof Problem) throw error;
    const cause = (error as Error).cause ?? error;
    if (CONNECTION_CLOSED_CODES.has(getErrorCode(cause) ?? ''))
      throw new Problem('card_not_found', 'The server closed the connection.');
    const reason = signal.aborted
      ? `no response within ${FETCH_TIMEOUT_MS} ms`
      : getErrorMessage(cause);
    throw new OperatorError(`Cannot reach ${url.origin}: ${reason}.`);
  }
}

function parseSourceUrl(source: string): URL | undefined {
  if (!/^https?:\/\//i.test(source)) return undefined;
  const url = parseHttpUrl(source);
  if (typeof url === 'string') throw new OperatorError(`The URL ${url}.`);
  return url;
}

/** Prefixes a `Problem` message with `sourceName`, because a command may read several inputs. */
async function withSourceName<T>(sourceName: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw error instanceof Problem ? new OperatorError(`${sourceName}: ${error.message}`) : error;
  }
}
