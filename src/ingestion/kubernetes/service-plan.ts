import { withBrackets } from '../../common/networks.js';
import { getErrorMessage } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import type { Visibility } from '../../domain/agents/agent.js';
import { DEFAULT_NAMESPACE, toAgentKey } from '../../domain/agents/namespace.js';
import type { Card } from '../../domain/cards/card.js';
import { resolveEndpoint } from '../../domain/cards/endpoint.js';
import { DNS_LABEL } from '../../domain/cards/names.js';
import { getHostAndPort, isBareAddress, toEndpointUrl } from '../../domain/cards/urls.js';
import { getScheme, parseAgentId, parseAnnotations, selectPort } from './annotations.js';
import { deriveLeaseId } from './lease-id.js';
import {
  getObjectKey,
  NAMESPACE_LABEL,
  type EndpointSlice,
  type KubernetesNamespace,
  type Service,
  type ServicePort,
} from './objects.js';

export const SERVICE_LABEL = 'rollcall/service';
export const VISIBILITY_LABEL = 'rollcall/visibility';

/** One instance that a Service asks for. */
export interface Target {
  leaseId: string;
  agentKey: string;
  owner: string;
  /** The card's URL, or a base URL to find it under. */
  cardUrl: string;
  visibility?: Visibility;
  capabilities: string[];
  labels: Record<string, string>;
}

/** What the registry should hold for one Service. */
export interface ServicePlan {
  serviceKey: string;
  createdAtMs: number;
  owner: string;
  /** Absent if the id or the namespace is invalid. */
  agentKey?: string;
  visibility?: Visibility;
  targets: Target[];
  /** While the annotations are invalid, the registered instances at these hosts remain. */
  retainedHosts: string[];
  error?: string;
}

export interface ServiceObjects {
  service: Service;
  slices: EndpointSlice[];
  namespace: KubernetesNamespace;
}

interface Address {
  host: string;
  /** Undefined if the pod lacks the container port that `targetPort` names. */
  port?: number;
  podName?: string;
  podUid?: string;
}

export function planService(objects: ServiceObjects, clusterDomain: string): ServicePlan {
  const { service, namespace } = objects;
  const slices = selectSlices(service, objects.slices);
  const serviceHost = `${service.name}.${service.namespace}.svc.${clusterDomain}`;
  const plan: ServicePlan = {
    serviceKey: getObjectKey(service),
    createdAtMs: service.createdAtMs,
    owner: `k8s/${service.namespace}`,
    targets: [],
    retainedHosts: [],
  };
  try {
    const agentKey = toAgentKey(parseRegistryNamespace(namespace), parseAgentId(service));
    plan.agentKey = agentKey;
    return { ...plan, ...listTargets({ ...plan, agentKey }, service, slices, serviceHost) };
  } catch (error) {
    const hosts = listPodAddresses(slices).map(({ host }) => host);
    const retainedHosts = hosts.length > 0 ? [...hosts, serviceHost] : [];
    return { ...plan, retainedHosts, error: getErrorMessage(error) };
  }
}

/**
 * All pods of a Service serve a card with the same URL, so the instance gets only its path. A gRPC
 * server keeps its declared port, since its card is served on another.
 */
export function getInstanceEndpoint(card: Card, cardUrl: URL): string {
  const { url, protocols } = resolveEndpoint(card, { cardUrl });
  const declaredUrl = toEndpointUrl(url);
  if (protocols[0].binding !== 'GRPC')
    return cardUrl.origin + declaredUrl.pathname + declaredUrl.search;
  const address = `${cardUrl.hostname}:${getHostAndPort(declaredUrl).port}`;
  return isBareAddress(url) ? address : `${declaredUrl.protocol}//${address}`;
}

function parseRegistryNamespace({ name, registryNamespace }: KubernetesNamespace): string {
  if (registryNamespace === undefined) return DEFAULT_NAMESPACE;
  if (DNS_LABEL.test(registryNamespace)) return registryNamespace;
  throw new Error(
    `The label "${NAMESPACE_LABEL}" of Namespace "${name}" is ${quote(registryNamespace)}, which is not a DNS label.`,
  );
}

/** A dual-stack pod is in a slice of each family, and must be only one instance. */
function selectSlices({ primaryIpFamily }: Service, slices: EndpointSlice[]): EndpointSlice[] {
  const family = [primaryIpFamily, 'IPv4', 'IPv6'].find((candidate) =>
    slices.some(({ addressType }) => addressType === candidate),
  );
  return slices.filter(({ addressType }) => addressType === family);
}

/** An endpoint is in two slices while it moves between them, and is listed once. */
function listPodAddresses(slices: EndpointSlice[], portName?: string): Address[] {
  const addresses = slices.flatMap(({ ports, readyEndpoints }) => {
    const port = ports.find(({ name }) => name === portName)?.port;
    return readyEndpoints.map(({ address, ...pod }) => ({ host: address, port, ...pod }));
  });
  return [...new Map(addresses.map((item) => [`${item.host} ${item.port}`, item])).values()];
}

/** The name of a headless Service resolves to its pods, so its port is not mapped to theirs. */
function getServicePortNumber(
  { isHeadless }: Service,
  servicePort: ServicePort,
  podAddresses: Address[],
): number | undefined {
  return isHeadless ? podAddresses.find(({ port }) => port)?.port : servicePort.port;
}

function listTargets(
  { agentKey, owner, serviceKey }: ServicePlan & { agentKey: string },
  service: Service,
  slices: EndpointSlice[],
  serviceHost: string,
): Pick<ServicePlan, 'visibility' | 'targets' | 'error'> {
  // Its name is an alias of any host, to which an egress rule for Service names must not extend.
  if (service.isExternalName)
    throw new Error('A Service of the type ExternalName has no pods. Use POST /agents instead.');
  const annotations = parseAnnotations(service);
  const servicePort = selectPort(service.ports, annotations['rollcall/port']);
  const podAddresses = listPodAddresses(slices, servicePort.name);
  const addresses: Address[] =
    annotations['rollcall/endpoint'] === 'service' && podAddresses.length > 0
      ? [{ host: serviceHost, port: getServicePortNumber(service, servicePort, podAddresses) }]
      : podAddresses;

  const visibility = annotations['rollcall/visibility'];
  const targets = addresses.flatMap(({ host, port, podName, podUid = '' }) => {
    if (port === undefined) return [];
    const cardUrl = `${getScheme(servicePort)}://${withBrackets(host)}:${port}${annotations['rollcall/card-path']}`;
    return {
      leaseId: deriveLeaseId([agentKey, owner, cardUrl, podUid]),
      agentKey,
      owner,
      cardUrl,
      visibility,
      capabilities: annotations['rollcall/capabilities'],
      labels: {
        [SERVICE_LABEL]: serviceKey,
        ...(podName && { 'rollcall/pod': podName }),
        ...(visibility && { [VISIBILITY_LABEL]: visibility }),
      },
    };
  });
  const portless = addresses.find(({ port }) => port === undefined);
  if (!portless) return { visibility, targets };
  const portName = servicePort.name || String(servicePort.port);
  return {
    visibility,
    targets,
    error: `The endpoint ${portless.host} lacks the port ${quote(portName)}.`,
  };
}
