import { Injectable } from '@nestjs/common';
import { Problem } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import { DEFAULT_NAMESPACE } from '../../domain/agents/namespace.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { ResourceStores, type ResourceStore } from '../../platform/change-log/resource-store.js';
import { Settings } from '../../platform/config/settings.js';
import { MAX_NAMESPACES, type Namespace } from './namespace.js';

const UNCHANGED_DEFAULT: Namespace = { id: DEFAULT_NAMESPACE };

/** The namespaces that exist. `default` is stored only once it has been changed. */
@Injectable()
export class Namespaces {
  readonly store: ResourceStore<Namespace>;

  constructor(
    private readonly settings: Settings,
    private readonly follower: LogFollower,
    stores: ResourceStores,
  ) {
    this.store = stores.create('namespace', MAX_NAMESPACES);
  }

  get(name: string): Namespace | undefined {
    return (
      this.store.getState(name) ?? (name === DEFAULT_NAMESPACE ? UNCHANGED_DEFAULT : undefined)
    );
  }

  /** Like `get`, but also finds a namespace that another replica has just created. */
  find(name: string): Promise<Namespace | undefined> {
    return this.follower.find(() => this.get(name));
  }

  /** `default` is first, and the others are sorted by name. */
  listAll(): Namespace[] {
    const others = this.store.listAll().filter(({ id }) => id !== DEFAULT_NAMESPACE);
    return [this.get(DEFAULT_NAMESPACE) as Namespace, ...others];
  }

  getAnonymousReads(name: string): NonNullable<Namespace['anonymousReads']> {
    const fallback = name === DEFAULT_NAMESPACE ? this.settings.anonymousReads : 'none';
    return this.get(name)?.anonymousReads ?? fallback;
  }

  /** Validates the member `field` of a request body, which has no, one or several names. */
  async assertExists(
    names: string | readonly string[] | null | undefined,
    field = 'namespace',
  ): Promise<void> {
    for (const name of [names ?? []].flat())
      if (!(await this.find(name)))
        throw new Problem('invalid_request', describeMissingNamespace(name), { field });
  }
}

export function describeMissingNamespace(name: string): string {
  return `There is no namespace ${quote(name)}. An admin creates one with POST /namespaces.`;
}
