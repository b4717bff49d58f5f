import { Injectable } from '@nestjs/common';
import type { Caller } from '../../auth/caller.js';
import type { Namespace } from '../../auth/namespaces/namespace.js';
import { Namespaces } from '../../auth/namespaces/namespaces.js';
import { patchMember } from '../../auth/namespaces/resource-namespace.js';
import { Problem } from '../../common/problem.js';
import { DEFAULT_NAMESPACE } from '../../domain/agents/namespace.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { getNamespaceCounter } from '../agent-limits.js';
import { AgentRegistry } from '../agent-registry.js';
import type { NamespacePatch, NamespaceView, NewNamespace } from './namespaces.schemas.js';

@Injectable()
export class NamespacesService {
  constructor(
    private readonly namespaces: Namespaces,
    private readonly registry: AgentRegistry,
    private readonly follower: LogFollower,
  ) {}

  list(): NamespaceView[] {
    return this.namespaces.listAll().map((namespace) => this.toView(namespace));
  }

  async create(caller: Caller, { name: id, ...options }: NewNamespace): Promise<NamespaceView> {
    const { store } = this.namespaces;
    if (id === DEFAULT_NAMESPACE) store.assertAbsent(id, { id });
    return this.toView(await store.create(caller.id, { id, ...options }));
  }

  async update(caller: Caller, id: string, patch: NamespacePatch): Promise<NamespaceView> {
    const { store } = this.namespaces;
    const updated = await store.submitChange(caller.id, id, 'updated', (stored) => {
      const current =
        id === DEFAULT_NAMESPACE ? (stored ?? { id }) : store.requireResource(id, stored);
      const names = Object.keys(patch) as (keyof NamespacePatch)[];
      return names.reduce((namespace, name) => patchMember(namespace, name, patch[name]), current);
    });
    return this.toView(updated);
  }

  async remove(caller: Caller, id: string): Promise<void> {
    if (id === DEFAULT_NAMESPACE)
      throw new Problem('invalid_request', `Cannot delete namespace "${id}": it always exists.`);
    await this.follower.catchUp();
    const { store } = this.namespaces;
    await store.submitChange(caller.id, id, 'deleted', (stored) => {
      store.requireResource(id, stored);
      const agentCount = this.countAgents(id);
      if (agentCount === 0) return undefined;
      throw new Problem(
        'namespace_not_empty',
        `Cannot delete namespace "${id}": it has ${agentCount} agent(s), including offline ones. Delete them first.`,
      );
    });
  }

  private countAgents(name: string): number {
    return this.registry.ledger.getTotal(getNamespaceCounter(name));
  }

  private toView({ id, ...options }: Namespace): NamespaceView {
    const anonymousReads = this.namespaces.getAnonymousReads(id);
    return { name: id, ...options, anonymousReads, agents: this.countAgents(id) };
  }
}
