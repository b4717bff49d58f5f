import type { V1EndpointSlice } from '@kubernetes/client-node';
import {
  toEndpointSlice,
  toNamespace,
  toService,
} from '../../../src/ingestion/kubernetes/objects.js';
import { planService, type ServicePlan } from '../../../src/ingestion/kubernetes/service-plan.js';

export interface PlanInput {
  namespace?: string;
  createdAt?: string;
  annotations?: Record<string, string>;
  spec?: object;
  slices?: V1EndpointSlice[];
  namespaceLabels?: Record<string, string>;
}

export function buildSlice(addresses: string[], overrides: object = {}): V1EndpointSlice {
  return {
    addressType: 'IPv4',
    ports: [{ name: 'http', port: 8080 }],
    endpoints: addresses.map((address) => ({ addresses: [address] })),
    ...overrides,
  };
}

/** Plans the Service `retail/till`, which by default has one pod at 10.0.0.1. */
export function buildPlan({
  namespace = 'retail',
  createdAt = '2030-01-01',
  annotations,
  spec,
  slices = [buildSlice(['10.0.0.1'])],
  namespaceLabels: labels,
}: PlanInput = {}): ServicePlan {
  const service = toService({
    metadata: { namespace, name: 'till', annotations, creationTimestamp: new Date(createdAt) },
    spec: { ipFamilies: ['IPv4'], ports: [{ name: 'http', port: 80 }], ...spec },
  });
  return planService(
    {
      service,
      slices: slices.map(toEndpointSlice),
      namespace: toNamespace({ metadata: { name: namespace, labels } }),
    },
    'cluster.test',
  );
}
