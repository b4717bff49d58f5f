import { z } from 'zod';
import { SEVERITIES } from '../../domain/findings/finding.js';
import { warningSchema } from '../../platform/http/schemas.js';
import { TRUST_STATES } from '../../domain/signatures/trust.js';

export const previewSchema = z.object({
  outcome: z
    .enum(['created', 'updated', 'unchanged', 'held', 'refused'])
    .describe('What registering would do. `held` is for an admin to approve.'),
  refusal: z
    .object({ code: z.string(), detail: z.string(), field: z.string().optional() })
    .optional()
    .describe('The problem that registering would answer with.'),
  id: z.string(),
  name: z.string(),
  description: z.string(),
  version: z.string(),
  endpoint: z.string(),
  capabilities: z.array(z.string()),
  trust: z.enum(TRUST_STATES),
  trustReason: z.string(),
  findings: z.array(warningSchema.extend({ severity: z.enum(SEVERITIES) })),
  warnings: z.array(warningSchema).describe('About the registration, rather than the card.'),
});

export type Preview = z.infer<typeof previewSchema>;
