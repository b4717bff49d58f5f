import type { CardReader } from 'a2a-rollcall/client';
import type { Card } from '../domain/cards/card.js';
import { parseJson } from '../domain/cards/document.js';
import { parseHttpUrl, withScheme } from '../domain/cards/urls.js';
import { OperatorError } from '../common/operator-error.js';
import { resolveAccess, type AccessOptions } from './access-options.js';
import { readCardHeaders } from './card-headers.js';
import { loadCard } from './card-source.js';

type CardWithOptions = Awaited<ReturnType<CardReader>>;

/** A file is read once. A URL is fetched before each renewal, so the lease expires if the agent stops. */
export async function createCardReader(
  source: string,
  flags: AccessOptions,
  headerFile?: string,
): Promise<CardReader> {
  if (/^https?:\/\//i.test(withScheme(source))) {
    const url = parseHttpUrl(withScheme(source));
    if (typeof url === 'string') throw new OperatorError(`The URL ${url}.`);
    // Invalid headers end the command here, where a failure in the reader would be retried.
    await readCardHeaders(headerFile);
    return () => loadCardFromUrl(url, flags, headerFile);
  }
  if (headerFile) throw new OperatorError('--header-file requires a URL as the source.');
  const loaded = withAccess((await loadCard(source)).card, flags);
  return () => Promise.resolve(loaded);
}

/** `headerFile` is read for each fetch, because a token in it may be rotated. */
async function loadCardFromUrl(
  url: URL,
  flags: AccessOptions,
  headerFile?: string,
): Promise<CardWithOptions> {
  const { card, cardUrl } = await loadCard(url.href, await readCardHeaders(headerFile));
  return { ...withAccess(card, flags), fetchedFrom: cardUrl?.href };
}

function withAccess({ text }: Card, flags: AccessOptions): CardWithOptions {
  return { card: Buffer.from(text), ...resolveAccess(parseJson(text), {}, flags) };
}
