import { z } from 'zod';
import { toPrintable, truncate } from '../../common/text.js';

const MAX_MESSAGE_LENGTH = 300;

const healthSchema = z
  .enum(['healthy', 'unhealthy'])
  .describe("The process's own health. Without it, the lease's last report stands.");
// Truncated rather than rejected, since a rejected renewal would let the lease expire.
const messageSchema = z
  .string()
  .transform((text) => toPrintable(truncate(text, MAX_MESSAGE_LENGTH)))
  .describe(`Why it is unhealthy. Truncated to ${MAX_MESSAGE_LENGTH} characters.`);

export const healthReportSchema = z
  .strictObject({ health: healthSchema.optional(), message: messageSchema.optional() })
  .refine(({ health, message }) => health !== undefined || message === undefined, {
    path: ['health'],
    error: 'is required with "message"',
  });

/** Ignores null and unknown members, since a rejected renewal would let the lease expire. */
export const renewalBodySchema = z.object({
  health: healthSchema.nullish(),
  message: messageSchema.nullish(),
});

export type RenewalBody = z.infer<typeof renewalBodySchema>;
