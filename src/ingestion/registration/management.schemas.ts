import { z } from 'zod';
import { VISIBILITIES, type TrafficSplit } from '../../domain/agents/agent.js';
import {
  getRemainingPercent,
  MAX_SPLIT_VERSIONS,
  PERCENT_STEP,
} from '../../domain/agents/traffic-split.js';
import { MAX_INDEXED_NAME } from '../../domain/cards/limits.js';
import { ownerSchema } from '../../auth/owner.js';
import { labelSchema, scopesSchema, warningSchema } from '../../platform/http/schemas.js';
import { entrySchema } from '../../registry/entry.js';
import { uint16Schema } from './registration.schemas.js';

const MAX_MESSAGE_LENGTH = 500;

const percentSchema = z.number().min(0).max(100).multipleOf(PERCENT_STEP);

/** Not a `z.record`, which silently drops the key `__proto__`. */
export const trafficSplitSchema = z
  .unknown()
  .superRefine((value, context) => {
    const issue = findSplitIssue(value);
    if (issue) context.addIssue({ code: 'custom', ...issue });
  })
  .meta({
    type: 'object',
    maxProperties: MAX_SPLIT_VERSIONS,
    additionalProperties: { type: 'number', minimum: 0, maximum: 100 },
  }) as z.ZodType<TrafficSplit>;

function findSplitIssue(value: unknown): { message: string; path?: string[] } | undefined {
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    return { message: 'must be an object of percentages by version, such as {"2.0.0": 10}' };
  const entries = Object.entries(value);
  if (entries.length > MAX_SPLIT_VERSIONS)
    return { message: `must have at most ${MAX_SPLIT_VERSIONS} versions` };
  for (const [version, percent] of entries) {
    if (version === '' || version.length > MAX_INDEXED_NAME)
      return { message: `a version must have 1 to ${MAX_INDEXED_NAME} characters` };
    if (!percentSchema.safeParse(percent).success)
      return {
        message: 'must be a number from 0 to 100, with at most 2 decimals',
        path: [version],
      };
  }
  const remainingPercent = getRemainingPercent(Object.values(value as TrafficSplit));
  if (remainingPercent >= 0) return undefined;
  const totalPercent = Number((100 - remainingPercent).toFixed(2));
  return { message: `the percentages sum to ${totalPercent}, and the maximum is 100` };
}

export const deprecationSchema = z.strictObject({
  sunset: z
    .union([z.iso.date(), z.iso.datetime({ offset: true }).max(40)], {
      error: 'must be a date such as 2030-06-30, or a time such as 2030-06-30T12:00:00Z',
    })
    .optional()
    .describe('When its owner plans to remove it. The registry takes no action at that time.'),
  successor: labelSchema.optional().describe('The id of the agent that replaces it.'),
  message: z.string().max(MAX_MESSAGE_LENGTH).optional(),
});

export const agentPatchSchema = z.strictObject({
  owner: ownerSchema.optional().describe('For admins.'),
  visibility: z.enum(VISIBILITIES).optional(),
  scopes: scopesSchema.optional(),
  requiresSignature: z
    .boolean()
    .optional()
    .describe(
      'Whether to refuse cards that no enrolled key signed. Only an admin may turn it off.',
    ),
  suspended: z
    .boolean()
    .optional()
    .describe('For admins. A suspended agent is offline, and hidden from all but its owner.'),
  reason: z.string().max(500).optional().describe('Why it is suspended.'),
  trafficSplit: trafficSplitSchema
    .nullable()
    .optional()
    .describe('Percent by card version. The other versions share the rest. Null clears it.'),
  deprecation: deprecationSchema.nullable().optional().describe('Null clears it.'),
});

export const patchedAgentSchema = entrySchema.extend({
  warnings: z
    .array(warningSchema)
    .optional()
    .describe(
      'About the `trafficSplit` or `deprecation` in the request. Absent if there are none.',
    ),
});

export const instanceSelectorSchema = z.strictObject({
  version: z.string().describe("The exact version in the instances' card."),
});

export const instancePatchSchema = z.strictObject({
  draining: z.boolean().optional(),
  priority: uint16Schema
    .nullable()
    .optional()
    .describe("Null goes back to the registration's value."),
  weight: uint16Schema
    .nullable()
    .optional()
    .describe("Null goes back to the registration's value."),
});

export const removalSchema = z.strictObject({ force: z.enum(['true', 'false']).optional() });

export type PatchedAgent = z.infer<typeof patchedAgentSchema>;
export type InstanceSelector = z.infer<typeof instanceSelectorSchema>;
export type Removal = z.infer<typeof removalSchema>;
