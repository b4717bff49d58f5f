import { z } from 'zod';
import { VISIBILITIES } from '../../domain/agents/agent.js';
import { ownerSchema } from '../../auth/owner.js';
import { timestampSchema } from '../../registry/entry.js';
import { httpUrlSchema, labelSchema, nameSchema } from '../../platform/http/schemas.js';
import { namespaceChangeSchema } from '../../auth/namespaces/resource-namespace.js';

const sourceTypeSchema = z
  .enum(['ard', 'rollcall'])
  .describe('`ard` is an ARD or AI Catalog manifest.');

const mutableFieldsSchema = z.strictObject({
  url: httpUrlSchema.describe("A manifest's URL or its site's, or another Rollcall's base URL."),
  interval: z
    .int()
    .min(1)
    .max(7 * 86_400)
    .optional()
    .describe('Seconds between syncs. By default, 300.'),
  probe: z.enum(['card', 'none', 'assume']).optional().describe("By default, each card's own."),
  clientId: nameSchema.optional().describe('For another Rollcall, with `clientSecret`.'),
  clientSecret: z.string().max(1000).optional(),
});

export const newSourceSchema = mutableFieldsSchema.extend({
  name: nameSchema,
  type: sourceTypeSchema,
  namespace: labelSchema.optional().describe('Of the imported agents. By default, `default`.'),
  remoteNamespace: labelSchema
    .optional()
    .describe("The namespace to read at another Rollcall. By default, the client's own."),
  owner: ownerSchema.optional().describe('Of the imported agents. By default, `source/<name>`.'),
  visibility: z
    .enum(VISIBILITIES)
    .optional()
    .describe('The widest that they get. By default, `internal`.'),
});

export const sourcePatchSchema = mutableFieldsSchema
  .partial()
  .extend({ namespace: namespaceChangeSchema, remoteNamespace: namespaceChangeSchema });

export const sourceSchema = z
  .object({
    name: z.string(),
    type: z.enum([...sourceTypeSchema.options, 'kubernetes']),
    url: z.string(),
    owner: z.string(),
    namespace: z.string().optional(),
    remoteNamespace: z.string().optional(),
    interval: z.int(),
    visibility: z.enum(VISIBILITIES),
    probe: z.string().optional(),
    clientId: z.string().optional(),
    selector: z.string().optional().describe('For Kubernetes: the label selector of its Services.'),
    state: z.object({
      agents: z.int(),
      since: timestampSchema
        .optional()
        .describe('Every sync from then on had this outcome. Absent before the first.'),
      error: z.string().optional().describe('Why the last sync failed. The agents stay.'),
      skipped: z
        .array(z.object({ name: z.string(), reason: z.string() }))
        .describe(
          'Up to 50 entries that were not imported, or up to 1,000 Services that have an error.',
        ),
      skippedCount: z.int().optional().describe('The total, if `skipped` is truncated.'),
      replica: z.string().optional().describe('For Kubernetes: the replica that watches.'),
    }),
  })
  .meta({ id: 'Source' });

export type NewSource = z.infer<typeof newSourceSchema>;
export type SourcePatch = z.infer<typeof sourcePatchSchema>;
export type SourceView = z.infer<typeof sourceSchema>;
