import { z } from 'zod';
import { STATUSES } from '../../domain/agents/agent.js';
import { entrySchema, instanceEntrySchema, timestampSchema } from '../../registry/entry.js';
import { SEVERITIES } from '../../domain/findings/finding.js';
import { diagnosisSchema, lastProbeSchema } from '../../health/health.schemas.js';
import { warningSchema } from '../../platform/http/schemas.js';
import { refusalSchema } from '../../ingestion/registration/registration.schemas.js';

export const cardQuerySchema = z.strictObject({
  digest: z
    .string()
    .optional()
    .describe("A revision's digest. By default, the best instance's card."),
});

export const instanceDetailSchema = instanceEntrySchema.extend({
  status: z.enum(STATUSES),
  violation: z
    .object({ rule: z.string(), message: z.string(), since: timestampSchema })
    .optional()
    .describe(
      'Set while a rule keeps the instance, or one of its cards, out of discovery. For the owner only.',
    ),
  cardUrl: z.string(),
  trustReason: z.string(),
  signature: z
    .object({
      signer: z.string(),
      kid: z.string(),
      form: z.string().describe('The canonical form that matched.'),
      uncovered: z.array(z.string()),
    })
    .optional(),
  leases: z.int().describe('How many processes hold it.'),
  permanent: z.boolean(),
  probe: z.union([z.string(), z.object({ http: z.string() })]),
  probeInterval: z.number(),
  declaredCapabilities: z
    .array(z.string())
    .optional()
    .describe('The `capabilities` option, including names pending approval. For the owner only.'),
  cardSource: z
    .string()
    .optional()
    .describe('Where the card was fetched from. For the owner only.'),
  refreshError: z
    .object({ since: timestampSchema, message: z.string().optional() })
    .optional()
    .describe('Set while the card cannot be fetched again. The message is for the owner only.'),
  servedName: z.string().optional(),
  report: z
    .object({ since: timestampSchema, message: z.string().optional() })
    .optional()
    .describe(
      'Set while a process reports that it is unhealthy. The message is for the owner only.',
    ),
  diagnosis: diagnosisSchema.optional(),
  lastProbe: lastProbeSchema.optional(),
  uptime: z.number().optional().describe('From 0 to 1, over the last 24 hours.'),
});

export const detailSchema = entrySchema.extend({
  scopes: z.array(z.string()),
  requiredScopes: z.array(z.string()).describe('By admission rules.'),
  requiresSignature: z.boolean(),
  suspension: z.object({ since: timestampSchema, reason: z.string() }).optional(),
  heldCards: z
    .array(
      z.object({
        digest: z.string(),
        cardUrl: z.string(),
        since: timestampSchema,
        isRejected: z.boolean(),
      }),
    )
    .optional()
    .describe('Those that an admin has not approved. For the owner only.'),
  createdAt: timestampSchema,
  provider: z.string(),
  features: z.array(z.string()),
  inputModes: z.array(z.string()),
  outputModes: z.array(z.string()),
  lastHealthReason: z.string().optional().describe('Of its last instance, if it is offline.'),
  lastProbe: lastProbeSchema.optional().describe('Of its last instance, if it is offline.'),
  diagnosis: diagnosisSchema.optional(),
  lastRefusal: refusalSchema.optional().describe('For the owner only.'),
  instances: z.array(instanceDetailSchema),
  findings: z
    .array(warningSchema.extend({ severity: z.enum(SEVERITIES) }))
    .nullable()
    .describe('Null if the database is not available.'),
});

export const revisionsSchema = z.object({
  revisions: z
    .array(
      z.object({
        digest: z.string(),
        cardUrl: z.string(),
        version: z.string(),
        registeredAt: timestampSchema,
        registeredBy: z.string(),
        inUse: z.boolean(),
        isHeld: z.boolean(),
        differences: z
          .array(
            z.object({
              path: z.string(),
              kind: z.enum(['added', 'removed', 'changed']),
              from: z.unknown().optional(),
              to: z.unknown().optional(),
            }),
          )
          .describe('From the revision before it.'),
      }),
    )
    .describe('The newest first.'),
});

export type CardQuery = z.infer<typeof cardQuerySchema>;
export type InstanceDetail = z.infer<typeof instanceDetailSchema>;
export type Detail = z.infer<typeof detailSchema>;
export type Revisions = z.infer<typeof revisionsSchema>;
