import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { KubernetesObject } from '@kubernetes/client-node';
import { getErrorMessage } from '../../common/problem.js';
import type { Collection, KubernetesApi } from './kubernetes-api.js';
import { getObjectKey } from './objects.js';

const MIN_RETRY_DELAY_MS = 250;
const MAX_RETRY_DELAY_MS = 5000;
const HTTP_FORBIDDEN = 403;
/** The server no longer has the changes since a watch's version, or the rest of a list. */
const HTTP_GONE = 410;

export interface CacheOptions<Raw, Item> extends Collection {
  toItem: (object: Raw) => Item;
  onChange: (before: Item | undefined, after: Item | undefined) => void;
}

/**
 * A copy of one collection, which a list fills and a watch updates. The client's informer is not
 * used, because it does not page its lists and does not report whether it is current.
 */
export class ObjectCache<Raw extends KubernetesObject, Item> {
  readonly items = new Map<string, Item>();
  /** True if a list has completed, and every change since then is being received. */
  isCurrent = false;
  error?: string;
  private resourceVersion?: string;

  constructor(
    private readonly api: KubernetesApi,
    private readonly options: CacheOptions<Raw, Item>,
  ) {}

  /** Lists again after any failure. Resolves once `signal` is aborted, and never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    let delayMs = MIN_RETRY_DELAY_MS;
    while (!signal.aborted) {
      let verb = 'list';
      try {
        await this.listItems(signal);
        verb = 'watch';
        for (;;) {
          await this.watchItems(signal);
          delayMs = MIN_RETRY_DELAY_MS;
          await sleep(delayMs, undefined, { signal });
        }
      } catch (error) {
        this.isCurrent = false;
        this.error = describeFailure(verb, this.options.path, error);
      }
      await sleep(delayMs, undefined, { signal }).catch(() => undefined);
      delayMs = Math.min(2 * delayMs, MAX_RETRY_DELAY_MS);
    }
  }

  /** Changes `items` only after the last page. */
  private async listItems(signal: AbortSignal): Promise<void> {
    const listedItems = new Map<string, Item>();
    for await (const { items, metadata } of this.api.listPages<Raw>(this.options, signal)) {
      this.resourceVersion = metadata?.resourceVersion;
      for (const object of items)
        listedItems.set(getObjectKey(object.metadata ?? {}), this.options.toItem(object));
    }
    for (const key of new Set([...this.items.keys(), ...listedItems.keys()]))
      this.setItem(key, listedItems.get(key));
  }

  private watchItems(signal: AbortSignal): Promise<void> {
    const onOpen = (): void => {
      this.isCurrent = true;
      this.error = undefined;
    };
    const onEvent = (type: string, object: Raw): void => {
      const { metadata = {} } = object;
      this.resourceVersion = metadata.resourceVersion;
      if (type === 'DELETED') this.setItem(getObjectKey(metadata), undefined);
      else if (type !== 'BOOKMARK')
        this.setItem(getObjectKey(metadata), this.options.toItem(object));
    };
    return this.api.watch(this.options, this.resourceVersion, { onOpen, onEvent }, signal);
  }

  private setItem(key: string, item: Item | undefined): void {
    const before = this.items.get(key);
    if (isDeepStrictEqual(before, item)) return;
    if (item) this.items.set(key, item);
    else this.items.delete(key);
    this.options.onChange(before, item);
  }
}

/** Returns undefined for an expired watch, which is routine. */
function describeFailure(verb: string, path: string, error: unknown): string | undefined {
  const { statusCode, cause } = error as { statusCode?: number; cause?: unknown };
  if (statusCode === HTTP_GONE && verb === 'watch') return undefined;
  const resource = path.slice(path.lastIndexOf('/') + 1);
  const status = statusCode ? `HTTP ${statusCode}, ` : '';
  const advice =
    statusCode === HTTP_FORBIDDEN
      ? ` Bind a ClusterRole with "list" and "watch" on ${resource}.`
      : '';
  return `Cannot ${verb} ${resource}: ${status}${getErrorMessage(cause ?? error)}.${advice}`;
}
