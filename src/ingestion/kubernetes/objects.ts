// The members of Kubernetes objects that discovery uses. A large cluster's objects are cached in
// this form, and an update that changes none of these members causes no work.
import type { V1EndpointSlice, V1Namespace, V1Service } from '@kubernetes/client-node';

const ANNOTATION_PREFIX = 'rollcall/';
export const NAMESPACE_LABEL = 'rollcall/namespace';
export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';

export interface Service {
  namespace: string;
  name: string;
  createdAtMs: number;
  /** Only those that start with `rollcall/`. */
  annotations: Record<string, string>;
  isExternalName: boolean;
  isHeadless: boolean;
  primaryIpFamily?: string;
  /** Only TCP ports. */
  ports: ServicePort[];
}

export interface ServicePort {
  /** Empty for an unnamed port. */
  name: string;
  port: number;
  targetPort?: number | string;
  appProtocol?: string;
}

export interface EndpointSlice {
  serviceKey: string;
  addressType: string;
  /** `name` is that of a `ServicePort`, and `port` is the number on this slice's pods. */
  ports: { name: string; port?: number }[];
  readyEndpoints: ReadyEndpoint[];
}

export interface ReadyEndpoint {
  address: string;
  podName?: string;
  podUid?: string;
}

export interface KubernetesNamespace {
  name: string;
  /** The value of `NAMESPACE_LABEL`. */
  registryNamespace?: string;
}

export function getObjectKey({ namespace, name }: { namespace?: string; name?: string }): string {
  return namespace ? `${namespace}/${name}` : (name ?? '');
}

export function toService({ metadata = {}, spec = {} }: V1Service): Service {
  const annotations = Object.entries(metadata.annotations ?? {});
  return {
    namespace: metadata.namespace ?? '',
    name: metadata.name ?? '',
    createdAtMs: new Date(metadata.creationTimestamp ?? 0).getTime(),
    annotations: Object.fromEntries(
      annotations.filter(([name]) => name.startsWith(ANNOTATION_PREFIX)),
    ),
    isExternalName: spec.type === 'ExternalName',
    isHeadless: spec.clusterIP === 'None',
    primaryIpFamily: spec.ipFamilies?.[0],
    ports: (spec.ports ?? [])
      .filter(({ protocol = 'TCP' }) => protocol === 'TCP')
      .map(({ name = '', port, targetPort, appProtocol }) => ({
        name,
        port,
        targetPort,
        appProtocol,
      })),
  };
}

export function toEndpointSlice(slice: V1EndpointSlice): EndpointSlice {
  const { metadata = {}, addressType, ports, endpoints } = slice;
  const serviceName = metadata.labels?.[SERVICE_NAME_LABEL];
  // The API server sends null for an empty `ports` or `endpoints`.
  const readyEndpoints = (endpoints ?? []).flatMap(({ addresses, conditions, targetRef }) => {
    // With `publishNotReadyAddresses`, `ready` is true even for a failing or terminating pod.
    const { ready = true, serving = true, terminating = false } = conditions ?? {};
    // The API defines no meaning for any address after the first.
    const [address] = addresses;
    if (!address || !ready || !serving || terminating) return [];
    return { address, podName: targetRef?.name, podUid: targetRef?.uid };
  });
  return {
    serviceKey: getObjectKey({ namespace: metadata.namespace, name: serviceName }),
    addressType,
    ports: (ports ?? []).map(({ name = '', port }) => ({ name, port })),
    readyEndpoints,
  };
}

export function toNamespace({ metadata = {} }: V1Namespace): KubernetesNamespace {
  return { name: metadata.name ?? '', registryNamespace: metadata.labels?.[NAMESPACE_LABEL] };
}
