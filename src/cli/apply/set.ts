import pMap from 'p-map';
import { Problem, type Warning } from '../../common/problem.js';
import { MAX_MEMBERS_PER_REQUEST, getMemberKey } from '../../ingestion/apply/set-members.js';
import type { Pruned, SetMember, SetView } from '../../ingestion/apply/apply.schemas.js';
import { callApi, getClient, route } from '../registry.js';
import { listCreatedIds, type ApplySettings, type ItemResult } from './change.js';
import { isItemError } from './item-error.js';
import { getSectionName, KINDS, type Kind } from './kinds.js';
import { fetchResources } from './resource-api.js';
import type { Members } from './resource-definitions.js';
import { countDeletedAgents, isRetained, type SetEntry } from './surplus.js';

const CONCURRENCY = 16;

/** The membership of one set, which the registry stores. */
export class AppliedSet {
  /** One for each member that `reconcileSurplus` has reported. */
  readonly results: ItemResult[] = [];
  private entries: SetEntry[] = [];
  private itemResults: ItemResult[] = [];
  private readonly prunedEntries: SetEntry[] = [];

  constructor(
    private readonly name: string,
    private readonly settings: ApplySettings,
  ) {}

  /** Adds `members`, and returns the keys of those that the set did not have. */
  async record(members: SetMember[]): Promise<Set<string>> {
    ({ members: this.entries } = await this.request<SetView>(
      'GET',
      route`/apply/sets/${this.name}`,
    ));
    const storedByKey = new Map(this.entries.map(({ member }) => [getMemberKey(member), member]));
    const changed = members.filter((member) => {
      const stored = storedByKey.get(getMemberKey(member));
      return !stored || stored.namespace !== member.namespace;
    });
    await this.patchMembers('add', changed);
    return new Set(changed.map(getMemberKey).filter((key) => !storedByKey.has(key)));
  }

  /** Returns the stored members that are not in `members`. */
  listSurplus(members: SetMember[]): SetEntry[] {
    const keys = new Set(members.map(getMemberKey));
    return this.entries.filter(({ member }) => !keys.has(getMemberKey(member)));
  }

  /**
   * Reports the stored members that are not in `members`, and with `prune`, removes them. Call it
   * only if no file or item failed.
   */
  async reconcileSurplus(members: SetMember[], itemResults: ItemResult[]): Promise<void> {
    this.itemResults = itemResults;
    const surplus = this.listSurplus(members);
    for (const kind of KINDS.toReversed()) {
      const entries = surplus.filter(({ member }) => member.kind === kind);
      if (entries.length > 0) await this.reconcileEntries(kind, entries);
      // An agent that remains may depend on a rule that would be removed next.
      if (this.results.some(({ outcome }) => outcome === 'failed')) return;
    }
  }

  private async reconcileEntries(kind: Kind, entries: SetEntry[]): Promise<void> {
    const resources = kind === 'agent' ? undefined : await fetchResources(kind);
    const resultsByAgent = Map.groupBy(
      this.itemResults.filter((result) => kind === 'agent' && result.kind === kind),
      ({ namespace, id }) => `${namespace}/${id}`,
    );
    const removed: SetMember[] = [];
    const reconcileEntry = async (entry: SetEntry): Promise<ItemResult[]> => {
      const { member, url } = entry;
      const resource = resources?.get(member.id);
      const agentResults = resultsByAgent.get(`${member.namespace}/${member.id}`);
      if (agentResults && !agentResults.every(canReplaceInstances)) return [];
      if (!this.settings.prune)
        return (resource ?? url) && !isRetained(entry, resource)
          ? [this.reportSurplus(entry, agentResults !== undefined)]
          : [];
      const result = (resource ?? url) ? await this.pruneEntry(entry, resource) : undefined;
      if (!result?.error) removed.push(member);
      return result ? [result] : [];
    };
    this.results.push(
      ...(await pMap(entries, reconcileEntry, { concurrency: CONCURRENCY })).flat(),
    );
    await this.patchMembers('remove', removed);
  }

  /** The surplus instance of a listed agent is an error, because it may be a URL that changed. */
  private reportSurplus(entry: SetEntry, isAgentListed: boolean): ItemResult {
    const result = this.createResult(entry, 'surplus');
    // With --endpoint, a run describes one instance, and not the whole agent.
    if (!isAgentListed || this.settings.registration.endpoint) return result;
    const error = `Agent "${result.id}" still has this instance, which the files no longer list. Run with --prune to remove it.`;
    return { ...result, error };
  }

  private async pruneEntry(entry: SetEntry, resource?: Members): Promise<ItemResult> {
    if (isRetained(entry, resource)) return this.createResult(entry, 'released');
    const { dryRun } = this.settings;
    try {
      if (dryRun && entry.member.kind === 'namespace')
        this.assertNamespaceEmptied(entry.member.id, Number(resource?.agents));
      const warnings = dryRun ? [] : await this.deleteMember(entry.member);
      this.prunedEntries.push(entry);
      return { ...this.createResult(entry, 'pruned'), warnings };
    } catch (error) {
      if (!isItemError(error)) throw error;
      return { ...this.createResult(entry, 'failed'), error: error.message };
    }
  }

  /** Repeats the registry's check on the planned state, so that a dry run fails as a real run would. */
  private assertNamespaceEmptied(name: string, storedCount: number): void {
    const createdCount = listCreatedIds(
      this.itemResults.filter(({ namespace }) => namespace === name),
      'agent',
    ).length;
    const agentCount = storedCount + createdCount - countDeletedAgents(this.prunedEntries, name);
    if (agentCount <= 0) return;
    const detail = `Cannot delete namespace "${name}": it would still have ${agentCount} agent(s), including offline ones. Delete them first.`;
    throw new Problem('namespace_not_empty', detail);
  }

  private createResult({ member, url }: SetEntry, outcome: ItemResult['outcome']): ItemResult {
    const { kind, namespace, id } = member;
    return { source: url ?? `set ${this.name}`, kind, namespace, id, outcome, warnings: [] };
  }

  private async deleteMember(member: SetMember): Promise<Warning[]> {
    if (member.kind === 'agent') {
      const path = route`/apply/sets/${this.name}/leases/${member.leaseId}`;
      return (await this.request<Pruned>('DELETE', path)).warnings;
    }
    await callApi('DELETE', route`/${getSectionName(member.kind)}/${member.id}`);
    return [];
  }

  private async patchMembers(operation: 'add' | 'remove', members: SetMember[]): Promise<void> {
    if (this.settings.dryRun) return;
    for (let start = 0; start < members.length; start += MAX_MEMBERS_PER_REQUEST) {
      const body = { [operation]: members.slice(start, start + MAX_MEMBERS_PER_REQUEST) };
      await this.request('PATCH', route`/apply/sets/${this.name}`, body);
    }
  }

  private request<Response>(method: string, path: `/${string}`, body?: object): Promise<Response> {
    return getClient().request(method, path, {
      query: { namespace: this.settings.namespace },
      body,
    });
  }
}

/** While a new card is pending approval, the previous instances are the only ones in discovery. */
function canReplaceInstances({ warnings }: ItemResult): boolean {
  return !warnings.some(({ code, path }) => code === 'pending_approval' && path === 'card');
}
