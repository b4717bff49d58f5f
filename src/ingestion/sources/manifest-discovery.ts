// Finds the documents in which a source publishes its entries (ARD §5.1).
import { z } from 'zod';
import { parseDocument } from '../../domain/cards/document.js';
import { appendPath } from '../../domain/cards/urls.js';
import { getErrorMessage } from '../../common/problem.js';
import { validate } from '../../platform/http/validation.js';
import { OutboundError } from '../../platform/outbound/outbound-error.js';
import type { OutboundResponse } from '../../platform/outbound/outbound-request.js';
import { listAgentmapEntries, listPageEntries } from './page-entries.js';
import type { SourceHttp } from './source-http.js';

const WELL_KNOWN_PATHS = ['.well-known/ard.json', '.well-known/ai-catalog.json'];
const NONEXISTENT_PATH = '.well-known/rollcall-nonexistent.json';
const NOT_FOUND_STATUSES = [404, 410];

/** `entries` may be large, so its items are validated one at a time, yielding to the event loop. */
const manifestSchema = z.object({ entries: z.custom<unknown[]>(Array.isArray, 'must be a list') });

export interface Manifest {
  entries: unknown[];
  /** The base for relative entry URLs. */
  url: URL;
}

/** The result of a request for `url`. Only `failed` may hide entries that exist. */
export type Lookup = { url: URL } & (
  { status: 'found'; manifest: Manifest } | { status: 'absent' | 'failed'; reason: string }
);

/** A site is read through every mechanism. Any other URL is a manifest, or a page that links to one. */
export async function discoverManifests(http: SourceHttp): Promise<Lookup[]> {
  const { base } = http;
  if (base.pathname !== '/') return [await lookUp(base, () => fetchPage(http, base))];
  const robotsUrl = getSiteUrl(http, 'robots.txt');
  return Promise.all([
    ...WELL_KNOWN_PATHS.map((path) => getSiteUrl(http, path)).map((url) =>
      lookUp(url, () => fetchWellKnown(http, url)),
    ),
    lookUp(base, () => fetchHomePage(http)),
    lookUp(robotsUrl, () => fetchRobots(http, robotsUrl)),
  ]);
}

export function lookUpManifest(http: SourceHttp, url: URL): Promise<Lookup> {
  return lookUp(url, async () => parseManifest(await http.getResponse(url)));
}

export function toManifest(value: unknown, url: URL): Manifest {
  return { ...validate(manifestSchema, value), url };
}

/** `fetchManifest` returns the reason if the document is absent, and throws if it fails. */
async function lookUp(url: URL, fetchManifest: () => Promise<Manifest | string>): Promise<Lookup> {
  try {
    const result = await fetchManifest();
    return typeof result === 'string'
      ? { url, status: 'absent', reason: result }
      : { url, status: 'found', manifest: result };
  } catch (error) {
    return { url, status: 'failed', reason: getErrorMessage(error) };
  }
}

async function fetchWellKnown(http: SourceHttp, url: URL): Promise<Manifest | string> {
  const response = await http.getResponse(url);
  try {
    return parseManifest(response);
  } catch (error) {
    if (await isNotFoundResponse(http, response)) return getErrorMessage(error);
    throw error;
  }
}

/** An object store answers a nonexistent path with 403, and a single-page application with 200. */
async function isNotFoundResponse(http: SourceHttp, response: OutboundResponse): Promise<boolean> {
  if (NOT_FOUND_STATUSES.includes(response.status)) return true;
  if (isTransientStatus(response.status)) return false;
  const { status, headers, body } = await http.getResponse(getSiteUrl(http, NONEXISTENT_PATH));
  return (
    status === response.status &&
    headers['content-type'] === response.headers['content-type'] &&
    (status !== 200 || body.equals(response.body) || /html/i.test(headers['content-type'] ?? ''))
  );
}

async function fetchPage(http: SourceHttp, url: URL): Promise<Manifest> {
  const response = await http.getResponse(url);
  try {
    return parseManifest(response);
  } catch (error) {
    const entries = response.status === 200 ? await listPageEntries(response) : [];
    if (entries.length === 0) throw error;
    return { entries, url: response.url };
  }
}

/** A redirect to a login page or a code host leads to the entries of another publisher. */
async function fetchHomePage(http: SourceHttp): Promise<Manifest | string> {
  const response = await fetchOptional(http, http.base);
  if (typeof response === 'string') return response;
  if (getSiteHost(response.url) !== getSiteHost(http.base))
    return `it redirects to another site, ${response.url.origin}`;
  return readOptional(response, readHomePage);
}

async function fetchRobots(http: SourceHttp, url: URL): Promise<Manifest | string> {
  const response = await fetchOptional(http, url);
  if (typeof response === 'string') return response;
  return readOptional(response, ({ body }) => listAgentmapEntries(body.toString()));
}

/** Returns the reason if a redirect is rejected. */
async function fetchOptional(http: SourceHttp, url: URL): Promise<OutboundResponse | string> {
  try {
    return await http.getResponse(url);
  } catch (error) {
    const isRedirectRejected =
      error instanceof OutboundError &&
      ['bad_redirect', 'egress_forbidden'].includes(error.failure);
    if (isRedirectRejected) return error.message;
    throw error;
  }
}

/** Few sites advertise entries in these documents, so only a transient status is a failure. */
async function readOptional(
  response: OutboundResponse,
  listEntries: (response: OutboundResponse) => unknown[] | Promise<unknown[]>,
): Promise<Manifest | string> {
  if (isTransientStatus(response.status)) throw new Error(`HTTP ${response.status}`);
  const entries = response.status === 200 ? await listEntries(response) : [];
  return entries.length > 0 ? { entries, url: response.url } : 'no entries';
}

async function readHomePage(response: OutboundResponse): Promise<unknown[]> {
  try {
    return parseManifest(response).entries;
  } catch {
    return listPageEntries(response);
  }
}

/** The media type is ignored, as §5.1 requires. */
function parseManifest({ status, body, url }: OutboundResponse): Manifest {
  if (status !== 200) throw new Error(`HTTP ${status}`);
  return toManifest(parseDocument(body, 'json').value, url);
}

function getSiteUrl({ base }: SourceHttp, path: string): URL {
  return appendPath(base, path + base.search);
}

function getSiteHost({ host }: URL): string {
  return host.replace(/^www\./, '');
}

function isTransientStatus(status: number): boolean {
  return status >= 500 || status === 408 || status === 429;
}
