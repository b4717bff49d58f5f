// Validates and merges the search results of peers.
import { z } from 'zod';
import { compactEntry } from '../../domain/ard/terms.js';
import { selectLatest } from '../../domain/ard/versions.js';
import { resolveTypeAlias, toCanonicalIdentifier } from '../../domain/ard/vocabulary.js';
import { ardEntrySchema, type ArdResult } from './ard.schemas.js';

const requiredMembersSchema = ardEntrySchema
  .pick({ identifier: true, type: true, url: true, data: true })
  .extend({ score: z.number().min(0).max(100).transform(Math.round) })
  .refine(({ url, data }) => (url === undefined) !== (data === undefined), { path: ['url'] });
const optionalMemberSchemas = new Map<string, z.ZodType>(Object.entries(ardEntrySchema.shape));

export interface ParsedResults {
  results: ArdResult[];
  /** For each skipped result, the name of a required member that is missing or invalid. */
  invalidMembers: string[];
}

/** `source` replaces that of each result, so that a peer cannot present its result as a local one. */
export function parsePeerResults(items: unknown[], source: string): ParsedResults {
  const parsed: ParsedResults = { results: [], invalidMembers: [] };
  for (const item of items) {
    const entry = compactEntry(item);
    const { data, error } = requiredMembersSchema.safeParse({ type: entry.mediaType, ...entry });
    if (error) {
      parsed.invalidMembers.push(String(error.issues[0]?.path[0]));
      continue;
    }
    parsed.results.push({
      ...Object.fromEntries(Object.entries(entry).filter(isPreservedMember)),
      ...data,
      identifier: toCanonicalIdentifier(data.identifier),
      type: resolveTypeAlias(data.type),
      source,
    });
  }
  return parsed;
}

/**
 * Keeps the latest version of each identifier or, with `keepsAllVersions`, one result for each
 * version (§5.3.2). Returns them in descending order of score.
 */
export function mergePeerResults(results: ArdResult[], keepsAllVersions: boolean): ArdResult[] {
  const groups = Map.groupBy(results, ({ identifier, version }) =>
    keepsAllVersions ? JSON.stringify([identifier, version]) : identifier,
  );
  return [...groups.values()].map(selectLatest).sort((a, b) => b.score - a.score);
}

/**
 * True for a valid descriptive term, and for a term of another namespace (§3.4). `trustManifests` is
 * neither: Rollcall does not verify it, and so must not pass it on (§4.5.2).
 */
function isPreservedMember([name, value]: [string, unknown]): boolean {
  return optionalMemberSchemas.get(name)?.safeParse(value).success ?? name.includes(':');
}
