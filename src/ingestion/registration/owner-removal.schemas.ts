import { z } from 'zod';
import { ownerSchema } from '../../auth/owner.js';

const flagSchema = z.enum(['true', 'false']).optional();

export const ownerRemovalQuerySchema = z.strictObject({
  owner: ownerSchema,
  force: flagSchema.describe('Required if any of the agents has a live lease.'),
  dryRun: flagSchema.describe('Returns the same response or error, and deletes nothing.'),
});

export const ownerRemovalSchema = z.object({
  dryRun: z.boolean(),
  agents: z
    .array(z.object({ id: z.string(), namespace: z.string() }))
    .describe('The agents that were deleted, or with `dryRun` would be.'),
});

export type OwnerRemovalQuery = z.infer<typeof ownerRemovalQuerySchema>;
export type OwnerRemoval = z.infer<typeof ownerRemovalSchema>;
