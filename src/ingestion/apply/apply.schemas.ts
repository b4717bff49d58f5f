import { z } from 'zod';
import { ownerSchema } from '../../auth/owner.js';
import { VISIBILITIES } from '../../domain/agents/agent.js';
import { labelSchema, nameSchema, warningSchema } from '../../platform/http/schemas.js';
import { deprecationSchema, trafficSplitSchema } from '../registration/management.schemas.js';
import { registrationSchema } from '../registration/registration.schemas.js';
import { MAX_MEMBERS_PER_REQUEST } from './set-members.js';

const RESOURCE_KINDS = ['namespace', 'signer', 'rule', 'client', 'webhook', 'source'] as const;

export const agentItemSchema = registrationSchema.omit({ ttl: true, report: true }).extend({
  owner: ownerSchema.optional().describe('Only an admin may name another owner.'),
  trafficSplit: trafficSplitSchema.nullable().optional(),
  deprecation: deprecationSchema.nullable().optional(),
});

const flagSchema = z.enum(['true', 'false']).optional();

export const applyQuerySchema = z.strictObject({
  dryRun: flagSchema.describe('If true, nothing is stored.'),
  summary: flagSchema.describe(
    'If true, the response has `permanentInstances`, and the warnings about `trafficSplit`.',
  ),
});

export const resolvedItemSchema = z.object({
  id: z.string(),
  endpoint: z.object({ url: z.string(), tenant: z.string() }),
  restriction: z
    .object({ visibility: z.enum(VISIBILITIES), scopes: z.array(z.string()) })
    .optional()
    .describe('The access that the card itself requests.'),
  memberNames: z.array(z.string()).describe("The names of the card's top-level members."),
});

const agentMemberSchema = z.strictObject({
  kind: z.literal('agent'),
  namespace: labelSchema,
  id: labelSchema,
  leaseId: z.uuid().describe("The permanent lease of one of the agent's instances."),
});
const resourceMemberSchema = z.strictObject({
  kind: z.enum(RESOURCE_KINDS),
  namespace: labelSchema.optional().describe("The resource's `namespace` when it was applied."),
  id: nameSchema,
});
const memberSchema = z.discriminatedUnion('kind', [agentMemberSchema, resourceMemberSchema]);

export const appliedAgentSchema = z.object({
  outcome: z
    .enum(['created', 'updated', 'unchanged', 'overridden'])
    .describe('`overridden`: nothing changed, but a warning says why the item is not in effect.'),
  member: agentMemberSchema,
  instanceId: z.string(),
  changes: z.array(z.string()).describe('The members that differed from the stored state.'),
  warnings: z.array(warningSchema),
  permanentInstances: z
    .array(z.object({ id: z.string(), url: z.string(), isInSet: z.boolean() }))
    .optional(),
});

const membersSchema = z.array(memberSchema).max(MAX_MEMBERS_PER_REQUEST).optional();

export const setPatchSchema = z.strictObject({ add: membersSchema, remove: membersSchema });

export const setSchema = z.object({
  members: z.array(
    z.object({
      member: memberSchema,
      isShared: z.boolean().describe('True if another set also has this member.'),
      url: z
        .string()
        .optional()
        .describe("The instance's URL. Absent if the lease has ended, or has another owner."),
      leaseCount: z
        .int()
        .optional()
        .describe("The number of the agent's leases. Present with `url`."),
    }),
  ),
});

export const setListSchema = z.object({
  namespace: z.string(),
  sets: z.array(z.object({ name: z.string(), memberCount: z.int() })),
});

export const prunedSchema = z.object({ warnings: z.array(warningSchema) });

export type AgentItem = z.infer<typeof agentItemSchema>;
export type ApplyQuery = z.infer<typeof applyQuerySchema>;
export type ResolvedItem = z.infer<typeof resolvedItemSchema>;
export type AppliedAgent = z.infer<typeof appliedAgentSchema>;
export type AgentMember = z.infer<typeof agentMemberSchema>;
export type SetMember = z.infer<typeof memberSchema>;
export type SetPatch = z.infer<typeof setPatchSchema>;
export type SetView = z.infer<typeof setSchema>;
export type SetList = z.infer<typeof setListSchema>;
export type Pruned = z.infer<typeof prunedSchema>;
