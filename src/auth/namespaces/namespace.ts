import { z } from 'zod';
import { deduplicate } from '../../common/collections.js';
import type { Viewer } from '../../domain/agents/access.js';
import { DEFAULT_NAMESPACE } from '../../domain/agents/namespace.js';
import { labelSchema } from '../../platform/http/schemas.js';

export const MAX_NAMESPACES = 1000;
export const ANONYMOUS_READS = ['none', 'public', 'internal'] as const;

/** The maximum counts for one owner in one namespace. */
export interface Quotas {
  agents?: number;
  instances?: number;
  watchers?: number;
}

export interface Namespace {
  id: string;
  /** The networks whose DNS queries see internal agents. The default is `dns.internal`. */
  dnsNetworks?: string[];
  anonymousReads?: (typeof ANONYMOUS_READS)[number];
  quotas?: Quotas;
  /** An agent that is offline for this long is deleted. By default none is. */
  offlineRetentionSeconds?: number;
}

/** The members of a client, or of a grant in the identity file, that name its namespaces. */
export const namespaceAccessSchema = z.object({
  namespace: labelSchema.optional().describe('Where it reads and writes. Defaults to `default`.'),
  readNamespaces: z
    .array(labelSchema)
    .max(MAX_NAMESPACES)
    .transform((names) => deduplicate(names))
    .optional()
    .describe('Other namespaces that it may read.'),
});

export type NamespaceAccess = z.output<typeof namespaceAccessSchema>;

/** The namespace members of an identity, for a request without `?namespace=`. */
export function toNamespaceMembers({
  namespace = DEFAULT_NAMESPACE,
  readNamespaces = [],
}: NamespaceAccess): Pick<Viewer, 'namespace' | 'selectedNamespaces'> & {
  readNamespaces: string[];
} {
  return { namespace, readNamespaces, selectedNamespaces: [namespace] };
}
