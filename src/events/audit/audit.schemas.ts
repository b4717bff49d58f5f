import { z } from 'zod';
import { ALL_NAMESPACES } from '../../domain/agents/namespace.js';
import { cursorSchema, createLimitSchema, labelSchema } from '../../platform/http/schemas.js';
import { auditEventSchema } from './audit-event.js';

const timeSchema = z.iso
  .datetime({ offset: true, error: 'must be a time such as 2030-01-31T12:00:00Z' })
  .refine((text) => text >= '1970' && text < '9999', 'must be in a year from 1970 to 9998');

export const auditQuerySchema = z.strictObject({
  subject: z.string().optional().describe('The id of an agent, a client and so on.'),
  namespace: z
    .union([labelSchema, z.literal(ALL_NAMESPACES)], {
      error: 'must be the name of one namespace, or *',
    })
    .optional()
    .describe("Defaults to all of them for an admin, and otherwise to the caller's own."),
  kind: z.string().optional(),
  actor: z.string().optional(),
  action: z.string().optional(),
  since: timeSchema.optional(),
  until: timeSchema.optional(),
  limit: createLimitSchema(50, 500),
  cursor: cursorSchema,
});

export const auditPageSchema = z.object({
  events: z.array(auditEventSchema).describe('The newest first.'),
  next: z.string().nullable(),
});

export type AuditQuery = z.infer<typeof auditQuerySchema>;
export type AuditPage = z.infer<typeof auditPageSchema>;
