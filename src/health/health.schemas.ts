import { z } from 'zod';
import { timestampSchema } from '../registry/entry.js';

export const lastProbeSchema = z
  .object({
    at: timestampSchema,
    passed: z.boolean(),
    reason: z.string(),
    message: z.string().optional().describe('For the owner only.'),
    latencyMs: z.int(),
  })
  .meta({ id: 'LastProbe' });

export const diagnosisSchema = z
  .object({
    cause: z.string().describe("For the owner, it includes the probe's or the agent's message."),
    address: z.string().optional().describe('For the owner only, if the agent is offline.'),
    fix: z.string().describe('The likely fix.'),
  })
  .meta({ id: 'Diagnosis', description: 'Absent if the status calls for no action.' });

const MAX_AGENTS_PER_REQUEST = 100;

const fractionSchema = z.number().min(0).max(1);

export const instanceHealthSchema = z.object({
  id: z.string(),
  lastProbe: lastProbeSchema,
  diagnosis: diagnosisSchema.optional(),
  uptime: fractionSchema
    .nullable()
    .describe(
      'The fraction of the probed time in the last 24 hours in which probes passed and no failure was reported.',
    ),
  recent: z
    .array(z.object({ at: timestampSchema, passed: z.boolean(), latencyMs: z.int() }))
    .describe('Oldest first.'),
  hours: z.array(
    z.object({
      hour: timestampSchema,
      uptime: fractionSchema,
      latencyMs: z.int().nullable().describe('The mean latency of the probes that passed.'),
    }),
  ),
});

export const healthSchema = z.object({
  diagnosis: diagnosisSchema.optional(),
  lastProbe: lastProbeSchema.optional().describe('Of its last instance, if the agent is offline.'),
  instances: z.array(instanceHealthSchema).describe('The instances that have been probed.'),
});

export const instanceQuerySchema = z.strictObject({
  instance: z
    .string()
    .optional()
    .describe("An instance id. Defaults to the agent's first 100 instances."),
});

export const recentHealthQuerySchema = z.strictObject({
  agent: z
    .preprocess(
      (value) => [value ?? []].flat(),
      z.array(z.string()).min(1).max(MAX_AGENTS_PER_REQUEST),
    )
    .describe(`An agent id. Repeat the parameter for up to ${MAX_AGENTS_PER_REQUEST} agents.`),
});

export const recentHealthSchema = z.object({
  agents: z
    .array(
      instanceHealthSchema
        .omit({ id: true, hours: true })
        .extend({ id: z.string(), instance: z.string() }),
    )
    .describe(
      'The highest-ranked probed instance of each agent. Unknown, offline and unprobed agents are omitted.',
    ),
});

export type Diagnosis = z.infer<typeof diagnosisSchema>;
export type LastProbe = z.infer<typeof lastProbeSchema>;
export type RecentHealthQuery = z.infer<typeof recentHealthQuerySchema>;
export type RecentHealth = z.infer<typeof recentHealthSchema>;
export type InstanceHealth = z.infer<typeof instanceHealthSchema>;
export type AgentHealth = z.infer<typeof healthSchema>;
export type InstanceQuery = z.infer<typeof instanceQuerySchema>;
