import { Injectable } from '@nestjs/common';
import { Problem } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import type { Action } from './actions.js';
import type { Command } from './change.js';
import { LogFollower } from './log-follower.js';
import { LogWriter } from './log-writer.js';
import { ResourceCollection, type Resource } from './resource-collection.js';

/** The resources of one kind, with create, update and delete operations. */
export class ResourceStore<T extends Resource> extends ResourceCollection<T> {
  constructor(
    kind: string,
    private readonly maxCount: number,
    private readonly writer: LogWriter,
  ) {
    super(kind);
  }

  get(id: string): T {
    return this.requireResource(id, this.getState(id));
  }

  assertAbsent(id: string, stored: T | undefined): void {
    if (stored)
      throw new Problem(
        'already_exists',
        `Cannot create ${this.kind} ${quote(id)}: it already exists.`,
      );
  }

  create(actor: string, resource: T): Promise<T> {
    return this.submitChange(actor, resource.id, 'created', (stored) => {
      this.assertAbsent(resource.id, stored);
      return resource;
    });
  }

  update(
    actor: string | null,
    id: string,
    update: (resource: T) => T,
    verb = 'updated',
  ): Promise<T> {
    return this.submitChange(actor, id, verb, (stored) => update(this.requireResource(id, stored)));
  }

  async remove(actor: string, id: string): Promise<void> {
    await this.submitChange(actor, id, 'deleted', (stored) => {
      this.requireResource(id, stored);
      return undefined;
    });
  }

  requireResource(id: string, resource: T | undefined): T {
    if (resource) return resource;
    throw new Problem('not_found', `There is no ${this.kind} ${quote(id)}.`);
  }

  async submitChange(
    actor: string | null,
    id: string,
    verb: string,
    decide: Command<T>['decide'],
  ): Promise<T> {
    const { after } = await this.writer.submit({
      collection: this,
      id,
      actor,
      action: `${this.kind}.${verb}` as Action,
      decide,
      getLimits: () => [this.createCountLimit(id, this.maxCount)],
    });
    return after as T;
  }
}

@Injectable()
export class ResourceStores {
  constructor(
    private readonly writer: LogWriter,
    private readonly follower: LogFollower,
  ) {}

  /** Returns a store that follows the change log, and holds at most `maxCount` resources. */
  create<T extends Resource>(kind: string, maxCount: number): ResourceStore<T> {
    const store = new ResourceStore<T>(kind, maxCount, this.writer);
    this.follower.addCollection(store);
    return store;
  }
}
