import { z } from 'zod';

export const kubernetesEnvironment = z.object({
  ROLLCALL_KUBERNETES_SELECTOR: z.string().optional(),
  ROLLCALL_KUBERNETES_CLUSTER_DOMAIN: z
    .string()
    .regex(/^([a-z0-9-]{1,63}\.)*[a-z][a-z0-9-]{0,62}$/, 'must be a domain name in lower case')
    .default('cluster.local'),
});

export interface KubernetesSettings {
  /** A label selector for Services. The API server validates it. */
  selector: string;
  clusterDomain: string;
}

/** Returns undefined if discovery is off. */
export function toKubernetesSettings({
  ROLLCALL_KUBERNETES_SELECTOR: selector,
  ROLLCALL_KUBERNETES_CLUSTER_DOMAIN: clusterDomain,
}: z.output<typeof kubernetesEnvironment>): KubernetesSettings | undefined {
  return selector === undefined ? undefined : { selector, clusterDomain };
}
