import { z } from 'zod';
import { ANONYMOUS_READS } from '../../auth/namespaces/namespace.js';
import { parseNetwork } from '../../common/networks.js';
import { labelSchema } from '../../platform/http/schemas.js';

const MAX_DNS_NETWORKS = 100;

const networkSchema = z
  .string()
  .refine((text) => parseNetwork(text), 'must be an IP address or a network such as 10.0.0.0/8');
const quotaSchema = z.int().min(0).optional();

const optionsSchema = z.object({
  dnsNetworks: z
    .array(networkSchema)
    .max(MAX_DNS_NETWORKS)
    .describe('The networks whose DNS queries see internal agents, as ROLLCALL_DNS_INTERNAL does.'),
  anonymousReads: z.enum(ANONYMOUS_READS).describe('What a request without a token may read.'),
  quotas: z
    .strictObject({ agents: quotaSchema, instances: quotaSchema, watchers: quotaSchema })
    .describe('The maximum counts for each owner.'),
  offlineRetentionSeconds: z
    .int()
    .min(1)
    .describe('An agent that is offline for this long is deleted. By default none is.'),
});

export const newNamespaceSchema = z.strictObject({
  name: labelSchema,
  ...optionsSchema.partial().shape,
});

export const namespacePatchSchema = z
  .strictObject({
    dnsNetworks: optionsSchema.shape.dnsNetworks.nullable(),
    anonymousReads: optionsSchema.shape.anonymousReads.nullable(),
    quotas: optionsSchema.shape.quotas.nullable(),
    offlineRetentionSeconds: optionsSchema.shape.offlineRetentionSeconds.nullable(),
  })
  .partial()
  .describe('`null` restores the default of an option.');

export const namespaceSchema = z
  .object({
    name: z.string(),
    ...optionsSchema.partial({ dnsNetworks: true, quotas: true, offlineRetentionSeconds: true })
      .shape,
    agents: z.int().describe('The number of agents, including offline ones.'),
  })
  .meta({ id: 'Namespace' });

export type NewNamespace = z.infer<typeof newNamespaceSchema>;
export type NamespacePatch = z.infer<typeof namespacePatchSchema>;
export type NamespaceView = z.infer<typeof namespaceSchema>;
