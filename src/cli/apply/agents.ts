import { RollcallError } from 'a2a-rollcall/client';
import { Problem } from '../../common/problem.js';
import { isRelatedCard } from '../../domain/agents/register.js';
import { isObject, type Document } from '../../domain/cards/document.js';
import type { AppliedAgent, ResolvedItem, SetList } from '../../ingestion/apply/apply.schemas.js';
import { callApi, getClient } from '../registry.js';
import {
  buildItemBody,
  identifyInvalidItem,
  parseAgentItem,
  resolveFetchedItem,
  resolveInlineItem,
  type ItemOptions,
  type ResolvedAgentItem,
} from './agent-item.js';
import {
  listCreatedIds,
  type ApplySettings,
  type Change,
  type ChangeResult,
  type ItemReader,
  type ItemResult,
} from './change.js';
import { POLICY_KINDS } from './kinds.js';
import { assertNoContradiction, mergeSharedOptions } from './shared-options.js';

/** The rejections that a change to a rule or a signer can prevent. */
const POLICY_ERRORS = ['refused_by_rule', 'signature_required', 'invalid_signature'];

/** The items of one agent. */
interface AgentGroup {
  subject: string;
  /** An invalid item may set the agent's owner or restrict it, so the others are not applied. */
  hasInvalidItem?: boolean;
  namespace?: string;
  items: (ResolvedAgentItem & { index: number })[];
  sharedOptions?: ItemOptions;
  /** The items that a dry run has accepted, if the agent does not exist yet. */
  plannedItems: ResolvedAgentItem[];
}

export async function createAgentReader(
  items: Document[],
  settings: ApplySettings,
  earlierResults: ItemResult[],
): Promise<ItemReader> {
  const namespace = settings.namespace ?? (await fetchNamespaceIfAmbiguous(items));
  const reader = new AgentReader({ ...settings, namespace }, earlierResults);
  return (item) => reader.readItem(item);
}

/** An item without `namespace` may be for the same agent as one that names the credential's. */
async function fetchNamespaceIfAmbiguous(items: Document[]): Promise<string | undefined> {
  const count = items.filter(({ value }) => isObject(value) && 'namespace' in value).length;
  if (count === 0 || count === items.length) return undefined;
  return (await callApi<SetList>('GET', '/apply/sets')).namespace;
}

/** All items must be read before the first change runs, because an agent's items share options. */
class AgentReader {
  private readonly groups = new Map<string, AgentGroup>();
  private itemCount = 0;
  /** These two describe what a dry run has not stored. */
  private readonly plannedNamespaces: (string | undefined)[];
  private readonly hasPlannedPolicy: boolean;

  constructor(
    private readonly settings: ApplySettings,
    earlierResults: ItemResult[],
  ) {
    const planned = settings.dryRun ? earlierResults : [];
    this.plannedNamespaces = listCreatedIds(planned, 'namespace');
    this.hasPlannedPolicy = planned.some(
      ({ kind, outcome }) =>
        kind && POLICY_KINDS.includes(kind) && ['created', 'updated'].includes(outcome),
    );
  }

  async readItem(document: Document): Promise<Change> {
    try {
      return await this.createChange(document);
    } catch (error) {
      const { id, namespace = this.settings.namespace } = identifyInvalidItem(document.value);
      if (id) this.getGroup(namespace, id).hasInvalidItem = true;
      throw error;
    }
  }

  private getGroup(namespace: string | undefined, id: string): AgentGroup {
    const subject = `${namespace ?? ''}/${id}`;
    return this.groups.getOrInsert(subject, { subject, namespace, items: [], plannedItems: [] });
  }

  private async createChange(document: Document): Promise<Change> {
    const index = this.itemCount++;
    const { registration } = this.settings;
    const { card, options, namespace = this.settings.namespace } = await parseAgentItem(document);
    const item = card
      ? resolveInlineItem(card, options, registration)
      : await resolveFetchedItem(options, registration, (body) =>
          this.resolveCardUrl(body, namespace),
        );
    const group = this.getGroup(namespace, item.id);
    group.items.push({ ...item, index });
    return {
      id: item.id,
      subject: group.subject,
      key: `${item.endpoint.url} ${item.endpoint.tenant}`,
      isRestricting: item.options.visibility === 'restricted',
      run: (isLast) => this.applyItem(item, group, isLast),
    };
  }

  private resolveCardUrl(body: ItemOptions, namespace?: string): Promise<ResolvedItem> {
    const query = { namespace: this.plannedNamespaces.includes(namespace) ? 'default' : namespace };
    return getClient().request('POST', '/apply/resolve', { query, body });
  }

  private async applyItem(
    item: ResolvedAgentItem,
    group: AgentGroup,
    isLast: boolean,
  ): Promise<ChangeResult> {
    const { namespace } = group;
    const { dryRun } = this.settings;
    if (group.hasInvalidItem)
      throw new Problem('invalid_request', `Another item of agent "${item.id}" is invalid.`);
    group.sharedOptions ??= mergeSharedOptions(group.items.toSorted((a, b) => a.index - b.index));
    assertNoContradiction(item, group.sharedOptions);
    if (this.plannedNamespaces.includes(namespace))
      return { outcome: planNewAgent(item, group), warnings: [] };
    try {
      const result = await getClient().request<AppliedAgent>('POST', '/apply/agents', {
        query: { namespace, dryRun: String(dryRun), summary: String(isLast) },
        body: buildItemBody({ ...item.options, ...group.sharedOptions }, item.cardText),
      });
      if (!dryRun || result.outcome !== 'created') return result;
      return { ...result, outcome: planNewAgent(item, group) };
    } catch (error) {
      const isPolicyError = error instanceof RollcallError && POLICY_ERRORS.includes(error.code);
      if (!isPolicyError || !this.hasPlannedPolicy) throw error;
      const message = `${error.message} The rules and signers of this run may change that.`;
      return { outcome: 'applied', warnings: [{ code: error.code, path: 'card', message }] };
    }
  }
}

/** In a dry run, the registry does not know of the earlier items of an agent that is new. */
function planNewAgent(
  item: ResolvedAgentItem,
  { plannedItems }: AgentGroup,
): 'created' | 'updated' {
  const { id, options, profile } = item;
  const isUnrelated = (other: ResolvedAgentItem): boolean =>
    profile !== undefined && other.profile !== undefined && !isRelatedCard(other.profile, profile);
  if (!options.id && plannedItems.length > 0 && plannedItems.every(isUnrelated)) {
    throw new Problem(
      'agent_id_conflict',
      `The id "${id}" is also derived from the name of an earlier card with a different description and skills. Set "id" on each item.`,
    );
  }
  return plannedItems.push(item) === 1 ? 'created' : 'updated';
}
