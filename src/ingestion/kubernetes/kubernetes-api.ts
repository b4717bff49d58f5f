// The only file that loads the Kubernetes client. It is imported only when discovery is on.
import { once } from 'node:events';
import {
  HttpMethod,
  KubeConfig,
  RequestContext,
  Watch,
  type KubernetesListObject,
  type KubernetesObject,
  type V1Status,
} from '@kubernetes/client-node';
import { fetch } from 'undici';
import { OperatorError } from '../../common/operator-error.js';
import { getErrorMessage } from '../../common/problem.js';

const PAGE_SIZE = 500;
const PAGE_TIMEOUT_MS = 30_000;
/** Less than the client's idle timeout of 30 s, which therefore expires only on a dead connection. */
const WATCH_DURATION_SECONDS = 20;

/** The objects of one resource, in all namespaces. */
export interface Collection {
  path: string;
  labelSelector?: string;
}

export interface WatchListener<T> {
  onOpen(): void;
  onEvent(type: string, object: T): void;
}

/** Read-only access to the API server. Its errors have a `statusCode` if the server responded. */
export class KubernetesApi {
  private readonly config = new KubeConfig();
  readonly url: string;

  /** Uses `KUBECONFIG` if it is set, and otherwise the pod's service account. */
  constructor() {
    const { KUBECONFIG, KUBERNETES_SERVICE_HOST } = process.env;
    try {
      if (KUBECONFIG) this.config.loadFromDefault();
      else if (KUBERNETES_SERVICE_HOST) this.config.loadFromCluster();
      else throw new Error('KUBECONFIG is not set, and this process is not in a pod');
      const cluster = this.config.getCurrentCluster();
      if (!cluster) throw new Error('KUBECONFIG has no current context');
      this.url = cluster.server;
    } catch (error) {
      // The lines after the first may quote the file, and so its credentials.
      const [cause] = getErrorMessage(error).split('\n');
      throw new OperatorError(
        `ROLLCALL_KUBERNETES_SELECTOR is set, but no cluster is configured: ${cause}.`,
      );
    }
  }

  async *listPages<T extends KubernetesObject>(
    { path, labelSelector }: Collection,
    signal: AbortSignal,
  ): AsyncGenerator<KubernetesListObject<T>> {
    const url = new URL(`${this.url}${path}?limit=${PAGE_SIZE}`);
    if (labelSelector) url.searchParams.set('labelSelector', labelSelector);
    for (;;) {
      const page = await this.getJson<KubernetesListObject<T> & ListPosition>(url, signal);
      yield page;
      if (!page.metadata.continue) return;
      url.searchParams.set('continue', page.metadata.continue);
    }
  }

  /** Resolves when the server ends the watch, and rejects if it fails or has expired. */
  async watch<T extends KubernetesObject>(
    { path, labelSelector }: Collection,
    resourceVersion: string | undefined,
    listener: WatchListener<T>,
    signal: AbortSignal,
  ): Promise<void> {
    const ended = new AbortController();
    const connection = await new Watch(this.config).watch(
      path,
      {
        labelSelector,
        resourceVersion,
        allowWatchBookmarks: true,
        timeoutSeconds: WATCH_DURATION_SECONDS,
      },
      (type, object: T & V1Status) => {
        if (type === 'ERROR') ended.abort(createStatusError(object));
        else if (!signal.aborted) listener.onEvent(type, object);
      },
      (error: unknown) => ended.abort(error ?? null),
    );
    if (!ended.signal.aborted) {
      listener.onOpen();
      await once(ended.signal, 'abort', { signal }).finally(() => connection.abort());
    }
    if (ended.signal.reason) throw ended.signal.reason;
  }

  /** The generated clients would take no `signal`, and convert every member of every object. */
  private async getJson<T>(url: URL, signal: AbortSignal): Promise<T> {
    const request = new RequestContext(url.href, HttpMethod.GET);
    await this.config.applySecurityAuthentication(request);
    const response = await fetch(url, {
      headers: request.getHeaders(),
      dispatcher: request.getDispatcher(),
      signal: AbortSignal.any([signal, AbortSignal.timeout(PAGE_TIMEOUT_MS)]),
    });
    if (response.ok) return (await response.json()) as T;
    const status = (await response.json().catch(() => undefined)) as V1Status | undefined;
    throw createStatusError({ code: response.status, message: status?.message });
  }
}

/** The client's type has this member as `_continue`. */
interface ListPosition {
  metadata: { continue?: string };
}

function createStatusError({ code, message = 'no message' }: V1Status): Error {
  return Object.assign(new Error(message), { statusCode: code });
}
