import { fetchFromAgent } from './agent-fetch.js';
import { getErrorMessage, isConnectError, RollcallError } from './errors.js';
import type { RegistrationOptions } from './types.js';

const MAX_CARD_BYTES = 1024 * 1024;
const FETCH_TIMEOUT_MS = 5000;
const WELL_KNOWN_PATHS = ['/.well-known/agent-card.json', '/.well-known/agent.json'];
const REST_CARD_PATH = '/v1/card';
const CARD_PATH = /(\.json|\/v1\/card)$/i;
/** A status page may have a `name` and a `url`, but has none of these members. */
const CARD_MEMBERS = ['skills', 'capabilities', 'supportedInterfaces', 'protocolVersion'];
const HTTP_REFERENCE = /^(https?:\/\/|\.{0,2}\/)/i;
const GRPC_ADDRESS = /^[\w.:[\]-]+:\d+$/;
/** Without `a2a-version`, a 1.0 agent with a compatibility layer serves its 0.3 card. */
const HEADERS = { accept: 'application/json', 'a2a-version': '1.0' };

/** A card object, or its JSON bytes, which are sent to the registry unchanged. */
export type Card = object | Uint8Array;

interface CardLocation {
  url: URL;
  /** Set at the origin, which several agents may share: the card must be for a URL under it. */
  requiredPath?: string;
}

/** Builds the `POST /agents` body. Bytes are not reserialised, which could invalidate a signature. */
export function buildRegistrationBody(
  card: Card,
  options: RegistrationOptions & { report?: object },
): string {
  const text = ArrayBuffer.isView(card) ? decodeCard(card as Uint8Array) : JSON.stringify(card);
  const members = JSON.stringify(options).slice(1, -1);
  return members ? `{"card":${text},${members}}` : text;
}

/** Ignores `signature` values, because an agent may sign its card again for each request. */
export function computeFingerprint(body: string): string {
  return JSON.stringify(JSON.parse(body), (key, value: unknown) =>
    key === 'signature' ? '' : value,
  );
}

/**
 * Fetches a card directly. `agentUrl` is the URL of the card or of the agent. The registry derives
 * the endpoint from the card and `fetchedFrom`.
 */
export async function fetchCard(
  agentUrl: string | URL,
): Promise<{ card: Uint8Array; fetchedFrom: string }> {
  const failures: string[] = [];
  const signal = AbortSignal.timeout(FETCH_TIMEOUT_MS);
  for (const { url, requiredPath } of listCardLocations(agentUrl)) {
    try {
      const response = await (url.protocol === 'https:' ? fetchFromAgent : fetch)(url, {
        headers: HEADERS,
        signal,
      });
      const card = await readBounded(response);
      if (!response.ok) throw new Error(`HTTP ${response.status}`);
      const document: unknown = JSON.parse(decodeCard(card));
      if (requiredPath && !`${getDeclaredPath(document, url)}/`.startsWith(`${requiredPath}/`))
        throw new Error('the card is for another endpoint');
      if (!CARD_PATH.test(url.pathname) && !hasCardMember(document))
        throw new Error(`the document is not a card: it has none of ${CARD_MEMBERS.join(', ')}`);
      return { card, fetchedFrom: getSourceUrl(document, url, new URL(response.url)).href };
    } catch (error) {
      // Omits the query string, which may contain an API key.
      failures.push(`${url.origin}${url.pathname}: ${getErrorMessage(error)}`);
      if (signal.aborted || isConnectError(error)) break;
    }
  }
  throw new RollcallError('card_not_found', `No card was found. ${failures.join('; ')}`);
}

/** The same locations, in the same order, as the registry tries for `cardUrl`. */
function listCardLocations(agentUrl: string | URL): CardLocation[] {
  const url = URL.parse(String(agentUrl));
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    const message = 'Expected a card, or an http or https URL with no username or password.';
    throw new RollcallError('invalid_card', message);
  }
  if (CARD_PATH.test(url.pathname)) return [{ url }];
  const basePath = url.pathname.replace(/\/$/, '');
  const withPath = (path: string): URL => new URL(url.origin + path + url.search);
  const nestedUrls = [...WELL_KNOWN_PATHS, REST_CARD_PATH].map((path) => withPath(basePath + path));
  const ownUrls = url.search ? [url, ...nestedUrls] : [...nestedUrls, url];
  const originPaths = basePath ? WELL_KNOWN_PATHS : [];
  return [
    ...ownUrls.map((ownUrl) => ({ url: ownUrl })),
    ...originPaths.map((path) => ({ url: withPath(path), requiredPath: basePath })),
  ];
}

/** The path of the card's first usable interface, from which the registry takes the endpoint. */
function getDeclaredPath(card: unknown, cardUrl: URL): string {
  const interfaces = [
    getMember(card, 'supportedInterfaces'),
    getMember(card, 'url') ?? getMember(card, 'endpoint'),
    getMember(card, 'additionalInterfaces'),
  ];
  for (const entry of interfaces.flat()) {
    const url = typeof entry === 'string' ? entry : getMember(entry, 'url');
    if (typeof url !== 'string') continue;
    if (GRPC_ADDRESS.test(url)) break;
    const parsed = HTTP_REFERENCE.test(url) && URL.parse(url, cardUrl.href);
    if (parsed) return parsed.pathname;
  }
  return '/';
}

/**
 * As in the registry, a redirect to a standard location moves the agent, unless it would move a
 * signed card to another host.
 */
function getSourceUrl(card: unknown, requestedUrl: URL, responseUrl: URL): URL {
  const isSigned = [getMember(card, 'signatures') ?? []].flat().length > 0;
  const isMove =
    [...WELL_KNOWN_PATHS, REST_CARD_PATH].some((path) => responseUrl.pathname.endsWith(path)) &&
    (!isSigned || responseUrl.hostname === requestedUrl.hostname);
  return isMove
    ? new URL(responseUrl.origin + responseUrl.pathname + requestedUrl.search)
    : requestedUrl;
}

function hasCardMember(document: unknown): boolean {
  return CARD_MEMBERS.some((name) => getMember(document, name) !== undefined);
}

/** Reads the member `name` in camelCase or snake_case. Null counts as absent. */
function getMember(value: unknown, name: string): unknown {
  const members = Object(value) as Record<string, unknown>;
  return members[name] ?? members[name.replace(/[A-Z]/g, '_$&').toLowerCase()] ?? undefined;
}

async function readBounded({ body }: Response): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    length += chunk.length;
    if (length > MAX_CARD_BYTES) throw new Error(`more than ${MAX_CARD_BYTES} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function decodeCard(bytes: Uint8Array): string {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    if ((JSON.parse(text) as { name?: unknown } | null)?.name) return text;
  } catch (error) {
    throw new RollcallError(
      'invalid_card',
      `The card is not JSON in UTF-8: ${getErrorMessage(error)}`,
    );
  }
  throw new RollcallError('invalid_card', 'The card has no "name".');
}
