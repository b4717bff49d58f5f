import { z } from 'zod';
import { createLimitSchema } from '../../platform/http/schemas.js';
import { queryTextSchema } from '../../search/text/search.schemas.js';

export const MAX_PAGE_SIZE = 100;
const MAX_FILTER_KEYS = 32;
const MAX_FILTER_VALUES = 32;
const MAX_TEXT_LENGTH = 2048;
const MAX_FACETS = 16;
const MAX_BUCKETS = 1000;

const textSchema = z.string().max(MAX_TEXT_LENGTH);
const pageTokenSchema = textSchema.optional().describe('The `pageToken` of the page before.');
/** An absolute URI, in the characters of RFC 3986. */
const identifierSchema = z.string().regex(/^[a-zA-Z][a-zA-Z0-9+.-]*:[\w.~!$&'()*+,;=:@/?#%[\]-]+$/);
/** Excludes the schemes that make a client run a script or read a local file. */
const artifactUrlSchema = z.url({ protocol: /^(?!(javascript|vbscript|data|file)$)/ });
const contextSchema = z.union([z.string(), z.looseObject({}), z.array(z.unknown())]);

const querySchema = z.strictObject({
  '@context': z
    .unknown()
    .optional()
    .describe('A JSON-LD context for the keys of `filter` and of facets.'),
  text: queryTextSchema.optional(),
  filter: z
    .record(textSchema, z.union([textSchema, z.array(textSchema).max(MAX_FILTER_VALUES)]))
    .refine(
      (filter) => Object.keys(filter).length <= MAX_FILTER_KEYS,
      `must have at most ${MAX_FILTER_KEYS} keys`,
    )
    .optional()
    .describe(
      'By term, or by a path such as `$.tags[*]`. Any value of a key, and all of the keys.',
    ),
});

export const searchRequestSchema = z.strictObject({
  query: querySchema.extend({ text: queryTextSchema }),
  federation: z.enum(['auto', 'referrals', 'none']).default('auto'),
  pageSize: z
    .union([z.literal(0), createLimitSchema(10, MAX_PAGE_SIZE).unwrap()], {
      error: `must be an integer from 0 to ${MAX_PAGE_SIZE}`,
    })
    .default(10),
  pageToken: pageTokenSchema,
});

export const exploreRequestSchema = z.strictObject({
  query: querySchema.optional(),
  resultType: z.object({
    facets: z
      .array(
        z.strictObject({
          field: textSchema,
          limit: createLimitSchema(20, MAX_BUCKETS),
          minCount: z.int().min(0).default(1),
        }),
      )
      .max(MAX_FACETS),
  }),
});

export const listQuerySchema = z.strictObject({
  filter: textSchema
    .optional()
    .describe("Such as `tags = 'retail' AND createdAfter > '2027-01-01'`."),
  orderBy: textSchema.optional().describe('Such as `name, created_at DESC`.'),
  pageSize: createLimitSchema(20, MAX_PAGE_SIZE),
  pageToken: pageTokenSchema,
});

export const ardEntrySchema = z
  .object({
    '@context': contextSchema.optional().describe("Only in a peer's result."),
    identifier: identifierSchema,
    displayName: z.string().optional(),
    type: z.string().min(1),
    url: artifactUrlSchema.optional(),
    data: z.unknown().optional().describe("Only in a peer's result, instead of `url`."),
    digest: z.string().optional().describe("Only in a peer's result."),
    publisher: z
      .object({
        identifier: z.string(),
        displayName: z.string(),
        identityType: z.string().optional(),
      })
      .optional()
      .describe("Only in a peer's result."),
    description: z.string().optional(),
    tags: z.array(z.string()).optional(),
    capabilities: z.array(z.string()).optional(),
    representativeQueries: z.array(z.string()).optional(),
    version: z.string().optional(),
    updatedAt: z.iso.datetime({ offset: true }).optional(),
    metadata: z
      .record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.null()]))
      .optional(),
  })
  .meta({ id: 'ArdEntry' });

const resultSchema = ardEntrySchema.extend({
  score: z.int().min(0).max(100).describe('Relevance, and never trust.'),
  source: z.string().describe('The registry that gave this result.'),
});

export const searchResponseSchema = z.object({
  results: z.array(resultSchema),
  referrals: z.array(ardEntrySchema).optional(),
  pageToken: z.string().optional(),
});

const facetSchema = z.object({
  buckets: z.array(z.object({ value: z.string(), count: z.int() })),
  otherCount: z.int(),
});

export const exploreResponseSchema = z.object({
  resultType: z.literal('facets'),
  facets: z.record(z.string(), facetSchema),
});

export const listResponseSchema = z.object({
  items: z.array(ardEntrySchema),
  total: z.int(),
  pageToken: z.string().optional(),
});

export const manifestSchema = z.object({
  specVersion: z.literal('1.0'),
  host: z.object({ displayName: z.string(), documentationUrl: z.string() }),
  entries: z.array(ardEntrySchema),
});

export const ardErrorSchema = z.object({ errorCode: z.string(), message: z.string() });

export type ArdEntry = z.infer<typeof ardEntrySchema>;
export type ArdQuery = z.infer<typeof querySchema>;
export type ArdResult = z.infer<typeof resultSchema>;
export type SearchRequest = z.infer<typeof searchRequestSchema>;
export type SearchResponse = z.infer<typeof searchResponseSchema>;
export type ExploreRequest = z.infer<typeof exploreRequestSchema>;
export type ExploreResponse = z.infer<typeof exploreResponseSchema>;
export type Facet = z.infer<typeof facetSchema>;
export type ListQuery = z.infer<typeof listQuerySchema>;
export type ListResponse = z.infer<typeof listResponseSchema>;
