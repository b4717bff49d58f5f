import { z } from 'zod';
import { ownerSchema } from '../../auth/owner.js';
import { toCapabilityKey } from '../../domain/cards/names.js';
import { parseEgressPolicy } from '../../platform/config/egress-policy.js';
import { timestampSchema } from '../../registry/entry.js';
import { nameSchema, scopeSchema } from '../../platform/http/schemas.js';
import { resourceNamespaceSchema } from '../../auth/namespaces/resource-namespace.js';

const MAX_ENTRIES = 200;

const capabilitySchema = z.string().min(1).max(256).transform(toCapabilityKey).pipe(z.string());
const createListSchema = <Item extends z.ZodType>(item: Item): z.ZodArray<Item> =>
  z.array(item).min(1).max(MAX_ENTRIES);

const hostPatternSchema = z
  .string()
  .toLowerCase()
  .refine(
    (entry) => entry !== 'public' && typeof parseEgressPolicy([entry]) !== 'string',
    'must be a host, a pattern such as *.example.com, or a CIDR',
  );

/** Selects the agents that a rule applies to. Without `owners` and `capabilities`, it selects all. */
const selectorShape = {
  owners: createListSchema(ownerSchema).optional(),
  capabilities: createListSchema(capabilitySchema).optional(),
};

const commonShape = { name: nameSchema, namespace: resourceNamespaceSchema };

function createRuleSchema<Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<typeof commonShape & { type: z.ZodLiteral<Type> } & Shape, z.core.$strict> {
  return z.strictObject({ ...commonShape, type: z.literal(type), ...shape });
}

export const ruleSchema = z.discriminatedUnion('type', [
  createRuleSchema('require-verified', selectorShape),
  createRuleSchema('require-approval', selectorShape),
  createRuleSchema('reserve-capability', {
    capability: capabilitySchema,
    owners: createListSchema(ownerSchema).optional(),
    signers: createListSchema(nameSchema).optional(),
  }).refine(({ owners, signers }) => owners ?? signers, {
    message: 'name the "owners" or "signers" that it is reserved for',
    path: ['owners'],
  }),
  createRuleSchema('confine-owner', {
    owner: ownerSchema,
    hosts: createListSchema(hostPatternSchema),
  }),
  createRuleSchema('require-scope', { capability: capabilitySchema, scope: scopeSchema }),
]);

const storedRuleSchema = z
  .looseObject({ name: z.string(), type: z.string(), namespace: z.string().optional() })
  .meta({ id: 'Rule' });

export const ruleListSchema = z.object({ rules: z.array(storedRuleSchema) });

export const ruleReportSchema = z.object({
  rule: storedRuleSchema,
  violations: z
    .array(
      z.object({
        agent: z.string(),
        namespace: z.string(),
        instance: z.string(),
        detail: z.string(),
      }),
    )
    .describe('Up to 100 of the registered instances that it keeps out of discovery.'),
  violationCount: z.int(),
  hiddenAgents: z
    .array(z.string())
    .optional()
    .describe('For `require-scope`: up to 100 of the agents that it hides.'),
  hidden: z
    .array(z.object({ agent: z.string(), namespace: z.string() }))
    .optional()
    .describe('`hiddenAgents`, each with its namespace.'),
});

export const ruleQuerySchema = z.strictObject({
  dryRun: z
    .enum(['true', 'false'])
    .optional()
    .describe('If true, the rule is checked and reported on, but not stored.'),
});

export const decisionSchema = z.strictObject({
  digest: z
    .string()
    .optional()
    .describe('The card that was reviewed. It may be left out if only one is waiting.'),
});

export const approvalsSchema = z.object({
  approvals: z
    .array(
      z.object({
        agent: z.string(),
        namespace: z.string(),
        owner: z.string(),
        name: z.string(),
        version: z.string(),
        digest: z.string().describe('Identifies this item in a decision.'),
        cardDigest: z
          .string()
          .describe('Differs from `digest` if only `capabilities` are pending.'),
        cardUrl: z.string(),
        since: timestampSchema,
        isNewAgent: z.boolean(),
        capabilities: z
          .array(z.string())
          .optional()
          .describe(
            'Names that the `capabilities` option adds to the card, and that this decision covers.',
          ),
        endpoints: z.array(z.string()).describe('Where it has been registered.'),
      }),
    )
    .describe('The 500 that have waited longest.'),
  total: z.int(),
});

export type Rule = z.infer<typeof ruleSchema>;
export type RuleQuery = z.infer<typeof ruleQuerySchema>;
export type RuleReport = z.infer<typeof ruleReportSchema>;
export type Decision = z.infer<typeof decisionSchema>;
export type Approvals = z.infer<typeof approvalsSchema>;
