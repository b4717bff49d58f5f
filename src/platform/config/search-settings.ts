import { resolve } from 'node:path';
import { z } from 'zod';
import { appendPath, parseHttpUrl } from '../../domain/cards/urls.js';
import { domainNameSchema, listSchema, createNumberSchema, reportIssue } from './setting-types.js';

const MAX_PEERS = 16;
const HUB_NAME = /^\w[\w.-]*\/\w[\w.-]*$/;

/** The provider of embedding vectors. */
export type EmbeddingsSource =
  { kind: 'endpoint'; url: URL } | { kind: 'hub' | 'directory'; model: string };

/** `url` may be an origin, a base URL such as /v1, or the full endpoint URL. Its query is kept. */
function resolveEmbeddingsUrl(url: URL): URL {
  if (/\/embeddings\/?$/.test(url.pathname)) return url;
  return appendPath(url, (url.pathname === '/' ? 'v1/embeddings' : 'embeddings') + url.search);
}

const embeddingsSourceSchema = z.string().transform((text, context): EmbeddingsSource => {
  if (text.includes('://')) {
    const url = parseHttpUrl(text);
    if (typeof url === 'string') return reportIssue(context, url);
    return { kind: 'endpoint', url: resolveEmbeddingsUrl(url) };
  }
  if (HUB_NAME.test(text)) return { kind: 'hub', model: text };
  if (/^(\.{0,2}|[a-z]:)[/\\]/i.test(text)) return { kind: 'directory', model: resolve(text) };
  return reportIssue(
    context,
    'must be a hub name such as Xenova/all-MiniLM-L6-v2, a directory that starts with / or ./, or a URL',
  );
});

const peersSchema = listSchema
  .refine((entries) => entries.length <= MAX_PEERS, `must list at most ${MAX_PEERS} registries`)
  .transform((entries, context) =>
    entries.map((entry) => {
      const url = parseHttpUrl(entry);
      return typeof url === 'string' ? reportIssue(context, `has a URL that ${url}`) : url;
    }),
  );

export const searchEnvironment = z.object({
  ROLLCALL_EMBEDDINGS: embeddingsSourceSchema.optional(),
  ROLLCALL_EMBEDDINGS_MODEL: z.string().default('text-embedding-3-small'),
  ROLLCALL_EMBEDDINGS_KEY: z.string().optional(),
  ROLLCALL_EMBEDDINGS_MIN_SIMILARITY: createNumberSchema(0, 0.99).default(0.2),
  ROLLCALL_ARD_PUBLISHER: domainNameSchema.optional(),
  ROLLCALL_ARD_PEERS: peersSchema.default([]),
});

export interface SearchSettings {
  embeddings?: EmbeddingsSource;
  /** The model name and the API key for requests to an embeddings endpoint. */
  endpointModel: string;
  endpointKey?: string;
  /** The minimum cosine similarity at which a card matches without a lexical match. */
  minSimilarity: number;
  ardPublisher?: string;
  /** Base URLs of other ARD registries. */
  ardPeers: URL[];
}

export function toSearchSettings(env: z.output<typeof searchEnvironment>): SearchSettings {
  return {
    embeddings: env.ROLLCALL_EMBEDDINGS,
    endpointModel: env.ROLLCALL_EMBEDDINGS_MODEL,
    endpointKey: env.ROLLCALL_EMBEDDINGS_KEY,
    minSimilarity: env.ROLLCALL_EMBEDDINGS_MIN_SIMILARITY,
    ardPublisher: env.ROLLCALL_ARD_PUBLISHER,
    ardPeers: env.ROLLCALL_ARD_PEERS,
  };
}
