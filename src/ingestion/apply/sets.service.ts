import { Injectable } from '@nestjs/common';
import type { Caller } from '../../auth/caller.js';
import { Problem, type Warning } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import { canManage, getSelectedNamespace } from '../../domain/agents/access.js';
import { removePermanentLease } from '../../domain/agents/declaration.js';
import { removeAgent } from '../../domain/agents/manage.js';
import { toAgentKey } from '../../domain/agents/namespace.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { LogWriter } from '../../platform/change-log/log-writer.js';
import { ResourceCollection } from '../../platform/change-log/resource-collection.js';
import type { Limit } from '../../platform/change-log/usage.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { AgentWriter } from '../../registry/agent-writer.js';
import type { AgentMember, SetList, SetMember, SetPatch, SetView } from './apply.schemas.js';
import { getMemberKey, patchMembers } from './set-members.js';

const MAX_SETS = 10_000;
const MAX_SETS_PER_OWNER = 200;
const MAX_MEMBERS = 20_000;

/** The items that `rollcall apply --set` has applied. Each owner has its own, in each namespace. */
interface ApplySet {
  id: string;
  name: string;
  namespace: string;
  owner: string;
  members: SetMember[];
}

@Injectable()
export class SetsService {
  private readonly sets = new ResourceCollection<ApplySet>('set', ({ owner }) => owner);
  /** The number of sets that have each member, by member key. Built on demand. */
  private setCounts?: Map<string, number>;

  constructor(
    private readonly follower: LogFollower,
    private readonly writer: LogWriter,
    private readonly registry: AgentRegistry,
    private readonly agentWriter: AgentWriter,
  ) {
    follower.addCollection(this.sets);
    this.sets.on('change', () => (this.setCounts = undefined));
  }

  async list(caller: Caller): Promise<SetList> {
    await this.follower.catchUp();
    const sets = this.sets
      .listAll()
      .filter(({ id, name }) => id === identifySet(caller, name).id)
      .map(({ name, members }) => ({ name, memberCount: members.length }));
    return { namespace: getSelectedNamespace(caller), sets };
  }

  /** A set that does not exist has no members. */
  async get(caller: Caller, name: string): Promise<SetView> {
    const members = (await this.loadMembers(caller, name)).map((member) => ({
      member,
      isShared: this.countSets(getMemberKey(member)) > 1,
      ...(member.kind === 'agent' && this.findInstance(caller, member)),
    }));
    return { members };
  }

  /** Changes only the membership. A set is created with its first member, and deleted with its last. */
  async update(caller: Caller, name: string, patch: SetPatch): Promise<void> {
    await this.follower.catchUp();
    for (const member of patch.add ?? []) this.assertManageable(caller, member);
    const identity = identifySet(caller, name);
    await this.writer.submit<ApplySet>({
      collection: this.sets,
      id: identity.id,
      actor: caller.id,
      action: 'set.updated',
      decide: (stored) => {
        const members = patchMembers(stored?.members ?? [], patch);
        if (members.length > MAX_MEMBERS) {
          const detail = `Cannot add to set ${quote(name)}: the maximum is ${MAX_MEMBERS} members.`;
          throw new Problem('limit_reached', detail);
        }
        return members.length > 0 ? { ...identity, members } : undefined;
      },
      getLimits: ({ after }) => (after ? this.getLimits(caller, after) : []),
    });
  }

  /** Ends a member's lease, and deletes the agent if that was its last one. */
  async pruneLease(caller: Caller, name: string, leaseId: string): Promise<Warning[]> {
    const members = await this.loadMembers(caller, name);
    const member = members.find((candidate) => getMemberKey(candidate) === leaseId);
    if (member?.kind !== 'agent' || this.countSets(leaseId) > 1) {
      const detail = `Lease ${quote(leaseId)} is not in set ${quote(name)}, or is also in another set.`;
      throw new Problem('not_found', detail);
    }
    const key = toAgentKey(member.namespace, member.id);
    await this.agentWriter.updateAsCaller(caller, key, 'instance.removed', (state, now) =>
      removePermanentLease(state, leaseId, now),
    );
    try {
      await this.agentWriter.updateAsCaller(caller, key, 'agent.deleted', (state) =>
        state.leases.length > 0 ? state : removeAgent(state, caller, false),
      );
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (error.code === 'insufficient_scope')
        return [{ code: 'agent_retained', path: 'id', message: error.message }];
      // A concurrent request for another lease may have deleted the agent.
      if (error.code !== 'not_found') throw error;
    }
    return [];
  }

  countSets(memberKey: string): number {
    if (!this.setCounts) {
      this.setCounts = new Map();
      for (const { members } of this.sets.listAll())
        for (const key of members.map(getMemberKey))
          this.setCounts.set(key, (this.setCounts.get(key) ?? 0) + 1);
    }
    return this.setCounts.get(memberKey) ?? 0;
  }

  private async loadMembers(caller: Caller, name: string): Promise<SetMember[]> {
    await this.follower.catchUp();
    return this.sets.getState(identifySet(caller, name).id)?.members ?? [];
  }

  private findInstance(
    caller: Caller,
    member: AgentMember,
  ): { url: string; leaseCount: number } | undefined {
    const state = this.registry.getState(toAgentKey(member.namespace, member.id));
    if (!state || !canManage(caller, state.agent)) return undefined;
    const lease = state.leases.find(({ id, ttl }) => id === member.leaseId && ttl === null);
    const instance = state.instances.find(({ id }) => id === lease?.instanceId);
    return instance && { url: instance.url, leaseCount: state.leases.length };
  }

  /** Otherwise a caller could prevent another owner's set from pruning `member`. */
  private assertManageable(caller: Caller, member: SetMember): void {
    if (caller.isAdmin || (member.kind === 'agent' && this.findInstance(caller, member))) return;
    const detail = `Cannot add ${member.kind} ${quote(member.id)} to a set: only an admin may add anything but the permanent leases of the caller's own agents.`;
    throw new Problem('not_owner', detail, { field: 'add' });
  }

  private getLimits({ isAdmin }: Caller, set: ApplySet): Limit[] {
    const detail = `Cannot create set ${quote(set.name)}: the maximum is ${MAX_SETS_PER_OWNER} for each owner.`;
    const ownerLimit = this.sets.createUniqueLimit(set, () => new Problem('limit_reached', detail));
    return [
      this.sets.createCountLimit(set.name, MAX_SETS),
      ...(isAdmin ? [] : [{ ...ownerLimit, max: MAX_SETS_PER_OWNER }]),
    ];
  }
}

function identifySet(caller: Caller, name: string): Omit<ApplySet, 'members'> {
  const [namespace, { owner }] = [getSelectedNamespace(caller), caller];
  return { id: `${namespace}/${name}/${owner}`, name, namespace, owner };
}
