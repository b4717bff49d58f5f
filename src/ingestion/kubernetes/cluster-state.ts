import type { V1EndpointSlice, V1Namespace, V1Service } from '@kubernetes/client-node';
import type { KubernetesApi } from './kubernetes-api.js';
import { ObjectCache } from './object-cache.js';
import {
  getObjectKey,
  SERVICE_NAME_LABEL,
  toEndpointSlice,
  toNamespace,
  toService,
  type EndpointSlice,
  type KubernetesNamespace,
  type Service,
} from './objects.js';
import type { ServiceObjects } from './service-plan.js';

/** Joins the selected Services with their EndpointSlices and Namespaces. */
export class ClusterState {
  /** The Services whose objects have changed. The reader deletes the keys that it has handled. */
  readonly changedServiceKeys = new Set<string>();
  private readonly slicesByService = new Map<string, Set<EndpointSlice>>();
  private readonly services: ObjectCache<V1Service, Service>;
  private readonly slices: ObjectCache<V1EndpointSlice, EndpointSlice>;
  private readonly namespaces: ObjectCache<V1Namespace, KubernetesNamespace>;

  /** Watches until `signal` is aborted. */
  constructor(api: KubernetesApi, selector: string, signal: AbortSignal) {
    this.services = new ObjectCache(api, {
      path: '/api/v1/services',
      labelSelector: selector,
      toItem: toService,
      onChange: (before, after) => this.changedServiceKeys.add(getObjectKey(after ?? before ?? {})),
    });
    // Not `selector`: a slice gets its Service's labels with a delay, and only from the controller.
    this.slices = new ObjectCache(api, {
      path: '/apis/discovery.k8s.io/v1/endpointslices',
      labelSelector: SERVICE_NAME_LABEL,
      toItem: toEndpointSlice,
      onChange: (before, after) => this.replaceSlice(before, after),
    });
    this.namespaces = new ObjectCache(api, {
      path: '/api/v1/namespaces',
      toItem: toNamespace,
      onChange: (before, after) => this.markNamespaceChanged((after ?? before)?.name),
    });
    for (const cache of [this.services, this.slices, this.namespaces]) void cache.run(signal);
  }

  get isCurrent(): boolean {
    return this.services.isCurrent && this.slices.isCurrent && this.namespaces.isCurrent;
  }

  get error(): string | undefined {
    return this.services.error ?? this.slices.error ?? this.namespaces.error;
  }

  /** Also undefined until the Namespace has been received, since its label is not known before. */
  getObjects(serviceKey: string): ServiceObjects | undefined {
    const service = this.services.items.get(serviceKey);
    const namespace = service && this.namespaces.items.get(service.namespace);
    const slices = [...(this.slicesByService.get(serviceKey) ?? [])];
    return namespace && { service, namespace, slices };
  }

  private replaceSlice(before?: EndpointSlice, after?: EndpointSlice): void {
    if (before) {
      const slices = this.slicesByService.get(before.serviceKey);
      if (slices?.delete(before) && slices.size === 0)
        this.slicesByService.delete(before.serviceKey);
    }
    if (after)
      this.slicesByService.getOrInsertComputed(after.serviceKey, () => new Set()).add(after);
    for (const slice of [before, after])
      if (slice && this.services.items.has(slice.serviceKey))
        this.changedServiceKeys.add(slice.serviceKey);
  }

  private markNamespaceChanged(name: string | undefined): void {
    for (const [key, { namespace }] of this.services.items)
      if (namespace === name) this.changedServiceKeys.add(key);
  }
}
