import { z } from 'zod';
import { ACTIONS } from '../../platform/change-log/actions.js';
import { timestampSchema } from '../../registry/entry.js';
import { httpUrlSchema, labelSchema, nameSchema } from '../../platform/http/schemas.js';
import { matchesActionPattern, WEBHOOK_FORMATS } from './webhook.js';
import {
  namespaceChangeSchema,
  resourceNamespaceSchema,
} from '../../auth/namespaces/resource-namespace.js';

const MAX_FILTER_ENTRIES = 100;

const mutableFieldsSchema = z.strictObject({
  url: httpUrlSchema,
  events: z
    .array(
      z
        .string()
        .refine(
          (pattern) => ACTIONS.some((action) => matchesActionPattern(pattern, action)),
          'must be an action such as agent.deleted, or a pattern such as instance.*',
        ),
    )
    .max(MAX_FILTER_ENTRIES)
    .optional()
    .describe('By default, all but `capability.*`.'),
  agents: z
    .array(labelSchema)
    .max(MAX_FILTER_ENTRIES)
    .optional()
    .describe('Only changes to these agents.'),
  owners: z
    .array(
      z
        .string()
        .regex(/^\P{Cc}{1,300}$/u, 'must be 1 to 300 characters, without control characters')
        .refine((owner) => owner.isWellFormed(), 'must be valid Unicode'),
    )
    .max(MAX_FILTER_ENTRIES)
    .optional()
    .describe("Only changes to these owners' agents."),
  format: z.enum(WEBHOOK_FORMATS).optional().describe('By default, `standard`.'),
  secret: z
    .string()
    .regex(
      /^whsec_[A-Za-z0-9+/]{32,86}={0,2}$/,
      'must be "whsec_" and then 24 to 64 bytes in base64',
    )
    .optional()
    .describe('The signing key. By default, a new one.'),
});

export const newWebhookSchema = mutableFieldsSchema.extend({
  name: nameSchema,
  namespace: resourceNamespaceSchema,
});
export const webhookPatchSchema = mutableFieldsSchema
  .partial()
  .extend({ namespace: namespaceChangeSchema });

export const webhookSchema = z
  .object({
    name: z.string(),
    namespace: z.string().optional(),
    url: z.string(),
    events: z.array(z.string()),
    agents: z.array(z.string()),
    owners: z.array(z.string()),
    format: z.enum(WEBHOOK_FORMATS),
    delivery: z.object({
      state: z.enum(['up_to_date', 'delivering', 'retrying', 'disabled']),
      backlog: z.int().describe('Unprocessed changes, including those that its filters exclude.'),
      failures: z.int().describe('Consecutive failed attempts.'),
      lastError: z.string().optional(),
      lastDeliveredAt: timestampSchema.optional(),
      nextAttemptAt: timestampSchema.optional(),
    }),
  })
  .meta({ id: 'Webhook' });

export const createdWebhookSchema = webhookSchema.extend({
  secret: z.string().describe('Shown only this once.'),
});

export type NewWebhook = z.infer<typeof newWebhookSchema>;
export type WebhookPatch = z.infer<typeof webhookPatchSchema>;
export type WebhookView = z.infer<typeof webhookSchema>;
export type CreatedWebhook = z.infer<typeof createdWebhookSchema>;
