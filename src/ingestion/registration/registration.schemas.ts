import { z } from 'zod';
import { RESERVED_AGENT_ID, VISIBILITIES } from '../../domain/agents/agent.js';
import { MAX_INDEXED_NAME, MAX_SKILLS, MAX_URL_LENGTH } from '../../domain/cards/limits.js';
import { parseHttpUrl } from '../../domain/cards/urls.js';
import {
  MAX_PROBE_INTERVAL_SECONDS,
  MIN_PROBE_INTERVAL_SECONDS,
} from '../../platform/config/environment.js';
import { abridgedEntrySchema, timestampSchema } from '../../registry/entry.js';
import {
  cardSchema,
  httpUrlSchema,
  labelSchema,
  scopesSchema,
  warningSchema,
} from '../../platform/http/schemas.js';
import { healthReportSchema } from '../leases/leases.schemas.js';

const MIN_TTL_SECONDS = 2;
const MAX_TTL_SECONDS = 30 * 86_400;
const MAX_LABELS = 32;
const MAX_SERVED_NAME_LENGTH = 256;

/** The range of an SRV record's priority and weight. */
export const uint16Schema = z.int().min(0).max(65_535);

const labelsSchema = z
  .record(
    z
      .string()
      .regex(/^[A-Za-z0-9][\w./-]{0,127}$/, 'a name must be up to 128 letters, digits and . _ - /'),
    z.string().max(256),
  )
  .refine(
    (labels) => Object.keys(labels).length <= MAX_LABELS,
    `must have at most ${MAX_LABELS} entries`,
  );

/** A second slash or a backslash after the first slash would make the path name another host. */
const PROBE_PATH = /^\.?\/(?!\/)[^\s\\]*$/;

const probeUrlSchema = z.string().transform((text, context) => {
  if (text.length <= MAX_URL_LENGTH && PROBE_PATH.test(text)) return text;
  const url = parseHttpUrl(text);
  if (typeof url !== 'string') return url.href;
  context.addIssue({ code: 'custom', message: url });
  return z.NEVER;
});

const probeSchema = z.union(
  [z.enum(['a2a', 'card', 'none', 'assume']), z.strictObject({ http: probeUrlSchema })],
  {
    error:
      'must be "a2a", "card", "none", "assume" or {"http": URL}, with a path that starts with "/" or "./", or an http or https URL that has no user or password',
  },
);

export const registrationSchema = z.strictObject({
  card: cardSchema.optional(),
  cardUrl: httpUrlSchema
    .optional()
    .describe("In place of `card`: the card's URL, or a base URL to find it under."),
  fetchedFrom: httpUrlSchema
    .optional()
    .describe(
      'With `card`: the URL that you fetched it from. It determines the endpoint as `cardUrl` would, and is neither requested nor stored.',
    ),
  id: labelSchema
    .refine((id) => id !== RESERVED_AGENT_ID, 'is reserved')
    .optional()
    .describe("By default, made from the card's name."),
  endpoint: z.string().optional().describe("By default, the card's preferred interface."),
  ttl: z
    .int()
    .min(MIN_TTL_SECONDS)
    .max(MAX_TTL_SECONDS)
    .optional()
    .describe('Seconds. Without it, the registration is permanent.'),
  probe: probeSchema.optional(),
  probeInterval: z
    .number()
    .min(MIN_PROBE_INTERVAL_SECONDS)
    .max(MAX_PROBE_INTERVAL_SECONDS)
    .optional(),
  report: healthReportSchema.optional().describe("The process's own health, as in a renewal."),
  servedName: z
    .string()
    .min(1)
    .max(MAX_SERVED_NAME_LENGTH)
    .optional()
    .describe("The name in the card that the endpoint serves, if it is not this card's name."),
  visibility: z.enum(VISIBILITIES).optional(),
  scopes: scopesSchema
    .optional()
    .describe(
      'Holders of one of these may see a restricted agent. Without `visibility`, it implies `restricted`.',
    ),
  priority: uint16Schema.optional(),
  weight: uint16Schema.optional(),
  labels: labelsSchema.optional(),
  capabilities: z
    .array(z.string().trim().min(1, 'must not be blank').max(MAX_INDEXED_NAME))
    .max(MAX_SKILLS)
    .optional()
    .describe('Capability names that the card lacks. No signature covers them.'),
});

export const leaseSchema = z
  .object({ id: z.string(), ttl: z.int(), expiresAt: timestampSchema })
  .meta({ id: 'Lease' });

export const renewedSchema = leaseSchema.extend({
  warnings: z
    .array(warningSchema)
    .optional()
    .describe('Why discovery does not return the instance or its card. Absent if it does.'),
});

export const registeredSchema = z.object({
  outcome: z.enum(['created', 'updated', 'unchanged']).describe('What this did to the agent.'),
  agent: abridgedEntrySchema,
  instanceId: z.string().describe('The instance that this registration is for.'),
  lease: leaseSchema.nullable(),
  warnings: z.array(warningSchema),
});

export const refreshedSchema = z.object({
  instances: z.array(
    z.object({
      id: z.string(),
      result: z.enum(['updated', 'unchanged', 'failed']),
      error: z.string().optional(),
    }),
  ),
});

export const refusalSchema = z
  .object({
    at: timestampSchema,
    agent: z.string().optional().describe('Absent if the request was too broken to tell.'),
    namespace: z.string(),
    owner: z.string(),
    caller: z.string(),
    code: z.string(),
    detail: z.string(),
    field: z.string().optional(),
  })
  .meta({ id: 'Refusal' });

export const refusalsSchema = z.object({ refusals: z.array(refusalSchema) });

export type Refreshed = z.infer<typeof refreshedSchema>;
export type Refusal = z.infer<typeof refusalSchema>;
export type RegistrationBody = z.infer<typeof registrationSchema>;
export type Lease = z.infer<typeof leaseSchema>;
export type Renewed = z.infer<typeof renewedSchema>;
export type Registered = z.infer<typeof registeredSchema>;
