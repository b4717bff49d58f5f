import { z } from 'zod';
import { entrySchema } from '../../registry/entry.js';
import { cursorSchema, createLimitSchema } from '../../platform/http/schemas.js';
import { queryTextSchema, searchMethodSchema } from '../text/search.schemas.js';
import { filterSchema } from './filter.schema.js';

const paginationShape = { total: z.int(), next: z.string().nullable() };

export const agentsQuerySchema = filterSchema.extend({
  q: queryTextSchema
    .optional()
    .describe('The task, in your own words. Agents are then ordered by relevance.'),
  include: z.literal('card').optional().describe("Adds each entry's card."),
  limit: createLimitSchema(50, 500),
  cursor: cursorSchema,
});

export const agentsPageSchema = z.object({
  agents: z.array(
    entrySchema.extend({
      score: z.number().optional().describe('With `q`: relevance, from 0 to 1.'),
      skill: z
        .object({ id: z.string(), name: z.string() })
        .optional()
        .describe('With `q`: the skill that matched best, if any did.'),
      card: z.looseObject({}).optional(),
    }),
  ),
  ...paginationShape,
  search: searchMethodSchema.optional().describe('With `q`: how agents were matched.'),
  suggestions: z
    .array(z.string())
    .optional()
    .describe('If no agent has a capability that was asked for: names that are near it.'),
});

export const capabilitiesQuerySchema = z.strictObject({
  limit: createLimitSchema(1000, 10_000),
  cursor: cursorSchema,
});

export const capabilitySchema = z
  .object({
    name: z.string(),
    dnsName: z.string().describe('The name to ask for SRV records.'),
    agents: z.int().describe('Not counting those that are offline.'),
    healthy: z.int(),
    offline: z.int(),
  })
  .meta({ id: 'Capability' });

export const capabilitiesPageSchema = z.object({
  capabilities: z.array(capabilitySchema),
  ...paginationShape,
});

export type AgentsQuery = z.infer<typeof agentsQuerySchema>;
export type AgentsPage = z.infer<typeof agentsPageSchema>;
export type CapabilitiesQuery = z.infer<typeof capabilitiesQuerySchema>;
export type Capability = z.infer<typeof capabilitySchema>;
export type CapabilitiesPage = z.infer<typeof capabilitiesPageSchema>;
