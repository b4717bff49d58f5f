// Extracts the entries that a web page or robots.txt advertises (ARD §5.1). A link to a manifest
// becomes an entry for a nested catalog.
import LinkHeader from 'http-link-header';
import { compactEntry } from '../../domain/ard/terms.js';
import { CATALOG_TYPE } from '../../domain/ard/vocabulary.js';
import { forEachYielding, TimeSlice } from '../../common/time-slice.js';
import type { OutboundResponse } from '../../platform/outbound/outbound-request.js';

const CATALOG_RELATION = /(^|\s)(ai-catalog|ard)(\s|$)/i;
const AGENTMAP_DIRECTIVE = /^[ \t]*agentmap[ \t]*:[ \t]*([^\s#]+)/gim;
const HTML_START = /^\s*</;
const CHUNK_LENGTH = 16 * 1024;
/** The parser's cost for each tag is proportional to the depth. */
const MAX_ELEMENT_DEPTH = 5000;

export function listAgentmapEntries(robotsText: string): unknown[] {
  return [...robotsText.matchAll(AGENTMAP_DIRECTIVE)].map(([, url]) => toCatalogEntry(url));
}

/** From the `Link` header, then from the `<link>` elements and JSON-LD scripts of an HTML body. */
export async function listPageEntries({
  headers,
  body,
}: Pick<OutboundResponse, 'headers' | 'body'>): Promise<unknown[]> {
  const headerEntries = listHeaderEntries([headers.link ?? []].flat().join(', '));
  const text = body.toString();
  return HTML_START.test(text) ? headerEntries.concat(await listHtmlEntries(text)) : headerEntries;
}

function listHeaderEntries(header: string): unknown[] {
  // The parser throws on a malformed header, which matters only if it may link to a manifest.
  if (!/\b(ai-catalog|ard)\b/i.test(header)) return [];
  return LinkHeader.parse(header)
    .refs.filter(({ rel }) => CATALOG_RELATION.test(rel))
    .map(({ uri }) => toCatalogEntry(uri));
}

async function listHtmlEntries(html: string): Promise<unknown[]> {
  const { Parser } = await import('htmlparser2');
  const entries: unknown[] = [];
  const scripts: string[] = [];
  let isInJsonLd = false;
  let depth = 0;
  const parser = new Parser({
    onopentag(name, { rel = '', href, type = '' }) {
      if (++depth > MAX_ELEMENT_DEPTH)
        throw new Error(`The page is nested more than ${MAX_ELEMENT_DEPTH} elements deep.`);
      if (name === 'link' && CATALOG_RELATION.test(rel)) entries.push(toCatalogEntry(href));
      isInJsonLd = name === 'script' && type.toLowerCase().startsWith('application/ld+json');
      if (isInJsonLd) scripts.push('');
    },
    ontext(text) {
      if (isInJsonLd) scripts.push(`${scripts.pop()}${text}`);
    },
    onclosetag() {
      depth--;
      isInJsonLd = false;
    },
  });
  const slice = new TimeSlice();
  for (let offset = 0; offset < html.length; offset += CHUNK_LENGTH) {
    parser.write(html.slice(offset, offset + CHUNK_LENGTH));
    if (slice.isExpired) await slice.yieldToEventLoop();
  }
  parser.end();
  await forEachYielding(scripts.values().flatMap(listMarkupNodes), (node) => {
    if (isEntryNode(node)) entries.push(node);
  });
  return entries;
}

/** Yields each node with the context that it inherits. */
function* listMarkupNodes(script: string): Generator<Record<string, unknown>> {
  for (const value of [parseMarkup(script)].flat()) {
    const root = compactEntry(value);
    for (const node of [root['@graph'] ?? root.entries ?? root].flat())
      yield compactEntry({ '@context': root['@context'], ...compactEntry(node) });
  }
}

/** Most JSON-LD describes other things. A node is an entry if its `type` is a media type. */
function isEntryNode({ identifier, type }: Record<string, unknown>): boolean {
  return Boolean(identifier) && /^\w+\/[\w.+-]/.test(String(type));
}

/** Throws only if the invalid script is meant to be an entry. */
function parseMarkup(script: string): unknown {
  try {
    return JSON.parse(script);
  } catch (error) {
    if (!/agenticresourcediscovery\.org|urn:air?:/.test(script)) return undefined;
    throw new Error('The JSON-LD of an entry is not valid JSON.', { cause: error });
  }
}

function toCatalogEntry(url: string | undefined): unknown {
  return { type: CATALOG_TYPE, url };
}
