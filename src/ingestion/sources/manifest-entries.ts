// Parses the entries of a manifest, and selects one for each identifier.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { compactEntry } from '../../domain/ard/terms.js';
import { selectLatest } from '../../domain/ard/versions.js';
import { toCanonicalType } from '../../domain/ard/vocabulary.js';
import { readStoredCardOffloaded } from '../../domain/cards/read-card.js';
import { parseHttpUrl } from '../../domain/cards/urls.js';
import { getErrorMessage } from '../../common/problem.js';
import { quote, sha256 } from '../../common/text.js';
import type { SourceHttp } from './source-http.js';
import type { RemoteInstance, SkippedEntry } from './source.js';

const QUERY_HASH_LENGTH = 12;

const optionalStringSchema = z.string().optional().catch(undefined);
/** Lenient, so that one malformed entry does not fail the manifest. Early AI Catalog drafts use `mediaType`. */
const entrySchema = z.object({
  identifier: optionalStringSchema,
  displayName: optionalStringSchema,
  type: optionalStringSchema,
  mediaType: optionalStringSchema,
  url: optionalStringSchema,
  data: z.unknown().optional(),
  version: optionalStringSchema,
  updatedAt: optionalStringSchema,
  // Set by a Rollcall whose manifest is truncated.
  metadata: z.object({ unlistedAgents: z.number().optional() }).optional().catch(undefined),
});

export interface Entry {
  name: string;
  /** Canonical. Empty if the entry has none. */
  type: string;
  /** Resolved against the manifest's URL, but not validated. */
  url?: string;
  data?: unknown;
  version?: string;
  updatedAt?: string;
  unlistedAgentCount: number;
}

export interface EntrySelection {
  latest: Entry;
  skipped: SkippedEntry[];
}

export function parseEntry(value: unknown, base: URL): Entry {
  const { identifier, displayName, type, mediaType, url, metadata, ...members } = entrySchema.parse(
    compactEntry(value),
  );
  return {
    ...members,
    name: identifier ?? displayName ?? hashQuery(url ?? ''),
    type: toCanonicalType(type ?? mediaType ?? ''),
    url: url ? (URL.parse(url, base.href)?.href ?? url) : undefined,
    unlistedAgentCount: metadata?.unlistedAgents ?? 0,
  };
}

export function getEntryUrl(entry: Entry): URL {
  const url = entry.url ? parseHttpUrl(entry.url) : 'is missing';
  if (typeof url === 'string') throw new Error(`An entry's url ${url}.`);
  return url;
}

export async function loadCard(http: SourceHttp, entry: Entry): Promise<RemoteInstance> {
  if (entry.data) return { card: await readStoredCardOffloaded(JSON.stringify(entry.data)) };
  const url = getEntryUrl(entry);
  return { url, card: await http.getCard(url, { 'a2a-version': '1.0' }) };
}

/** Selects among the entries of one identifier. One without `version` has that of its card (§4.6). */
export async function selectLatestEntry(
  http: SourceHttp,
  entries: [Entry, ...Entry[]],
): Promise<EntrySelection> {
  const [first] = entries;
  if (entries.every((entry) => isDuplicate(entry, first))) return { latest: first, skipped: [] };

  const resolved: Entry[] = [];
  const skipped: SkippedEntry[] = [];
  for (const entry of entries) {
    try {
      const version = entry.version ?? (await loadCard(http, entry)).card.profile.version;
      resolved.push({ ...entry, version });
    } catch (error) {
      skipped.push({ name: entry.name, reason: getErrorMessage(error) });
    }
  }
  // The import of `first` reports its own failure.
  if (resolved.length === 0) return { latest: first, skipped: skipped.slice(1) };

  const latest = selectLatest(resolved);
  for (const { name, version = '' } of resolved.filter((entry) => !isDuplicate(entry, latest))) {
    const reason = `The entry with version ${quote(version)} is superseded by another, with version ${quote(latest.version ?? '')}.`;
    skipped.push({ name, reason, isExpected: true });
  }
  return { latest, skipped };
}

function isDuplicate(a: Entry, b: Entry): boolean {
  return a.version === b.version && a.url === b.url && isDeepStrictEqual(a.data, b.data);
}

/** The URL is visible to all readers. Its query may contain a secret, but may also distinguish two entries. */
function hashQuery(url: string): string {
  return url.replace(/\?.*/s, (query) => `?${sha256(query).slice(0, QUERY_HASH_LENGTH)}`);
}
