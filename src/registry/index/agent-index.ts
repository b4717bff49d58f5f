import type { CardRecord } from '../../domain/agents/agent.js';
import { getStatusRank, listVariants, type AgentView, type InstanceView } from '../agent-view.js';
import type { InstanceChange } from '../view-update.js';
import { CardPostings } from './card-postings.js';
import { Postings } from './postings.js';
import { RowTable, SlotAllocator, type IndexedAgent, type RowKey } from './row-table.js';
import {
  FIELDS,
  listAgentTerms,
  listInstanceTerms,
  listOfflineTerms,
  type Field,
  type Term,
} from './terms.js';

/** What a row is derived from. `instance` and `variant` are undefined for an offline agent. */
interface RowSource {
  key: RowKey;
  view: AgentView;
  card: CardRecord;
  instance?: InstanceView;
  variant?: InstanceView;
}

interface TermChange {
  before: Term[];
  after: Term[];
}

/** All agent views, and an inverted index from each filterable value to the rows that have it. */
export class AgentIndex {
  readonly rows = new RowTable();
  readonly agentSlots = new SlotAllocator();
  readonly fields = Object.fromEntries(FIELDS.map((field) => [field, new Postings()])) as Readonly<
    Record<Field, Postings>
  >;

  private readonly agents = new Map<string, IndexedAgent>();
  private readonly cardPostings: CardPostings;

  constructor(maxRepeatedTerms?: number) {
    this.cardPostings = new CardPostings(this.fields, maxRepeatedTerms);
  }

  get agentCount(): number {
    return this.agents.size;
  }

  getView(agentKey: string): AgentView | undefined {
    return this.agents.get(agentKey)?.view;
  }

  listRowSlots(agentKey: string): number[] {
    const view = this.getView(agentKey);
    return view ? listRowSources(view).map(({ key }) => this.rows.find(key).slot) : [];
  }

  /** A live iterator. */
  listViews(): IteratorObject<AgentView> {
    return this.agents.values().map(({ view }) => view);
  }

  /**
   * Replaces the view of `agentKey` with `after`. The cost is proportional to `instanceChanges`,
   * unless the agent's own terms change.
   */
  replaceView(
    agentKey: string,
    after: AgentView | undefined,
    instanceChanges: readonly InstanceChange[],
  ): void {
    const before = this.getView(agentKey);
    const view = after ?? before;
    if (!view) return;
    const agent = this.agents.get(agentKey) ?? { slot: this.agentSlots.allocate(), view };
    agent.view = view;
    const terms = {
      before: before ? listAgentTerms(before) : [],
      after: after ? listAgentTerms(after) : [],
    };
    if (before && after && !hasEqualTerms(terms)) {
      for (const { key } of listRowSources(before))
        this.replaceTerms(this.rows.find(key).slot, terms.before, terms.after);
      terms.before = terms.after;
    }

    this.replaceRow(agent, terms, getOfflineSource(before), getOfflineSource(after));
    for (const change of instanceChanges) {
      const oldSources = listVariantSources(before, change.before);
      const newSources = listVariantSources(after, change.after);
      for (let index = 0; index < Math.max(oldSources.length, newSources.length); index++)
        this.replaceRow(agent, terms, oldSources[index], newSources[index]);
    }

    if (!before) this.agents.set(agentKey, agent);
    if (!after && this.agents.delete(agentKey)) this.agentSlots.release(agent.slot);
  }

  /** A row keeps its slot, so a change of status does not touch the postings of its card. */
  private replaceRow(
    agent: IndexedAgent,
    agentTerms: TermChange,
    before: RowSource | undefined,
    after: RowSource | undefined,
  ): void {
    if (!before && !after) return;
    const oldRow = before && this.rows.find(before.key);
    const slot = oldRow?.slot ?? this.rows.slots.allocate();
    if (!before) this.replaceTerms(slot, undefined, agentTerms.after);
    if (!after) this.replaceTerms(slot, agentTerms.before, undefined);
    const [oldProfile, newProfile] = [oldRow?.card.profile, after?.card.profile];
    if (oldProfile !== newProfile) {
      if (oldProfile) this.cardPostings.removeRow(slot, oldProfile);
      if (newProfile) this.cardPostings.addRow(slot, newProfile, agent.view);
    }
    this.replaceTerms(slot, before && listRowTerms(before), after && listRowTerms(after));

    if (oldRow) this.rows.remove(oldRow);
    if (!after) return this.rows.slots.release(slot);
    const { key, instance, card } = after;
    const { statusRank, priority, agentKey, variantId } = key;
    this.rows.add({ statusRank, priority, agentKey, variantId, slot, agent, instance, card });
  }

  private replaceTerms(slot: number, before: Term[] = [], after: Term[] = []): void {
    if (hasEqualTerms({ before, after })) return;
    for (const [field, value] of before) this.fields[field].remove(value, slot);
    for (const [field, value] of after) this.fields[field].add(value, slot);
  }
}

function hasEqualTerms({ before, after }: TermChange): boolean {
  return (
    before.length === after.length &&
    before.every(
      ([field, value], index) => after[index]?.[0] === field && after[index][1] === value,
    )
  );
}

function listRowTerms({ view, variant }: RowSource): Term[] {
  return variant ? listInstanceTerms(variant) : listOfflineTerms(view);
}

function listRowSources(view: AgentView): RowSource[] {
  const offlineSource = getOfflineSource(view);
  if (offlineSource) return [offlineSource];
  return view.instances.flatMap((instance) => listVariantSources(view, instance));
}

function getOfflineSource(view: AgentView | undefined): RowSource | undefined {
  if (view?.instances.length !== 0) return undefined;
  const statusRank = getStatusRank(undefined);
  const key = { statusRank, priority: 0, agentKey: view.agent.id, variantId: '' };
  return { key, view, card: view.card };
}

function listVariantSources(view?: AgentView, instance?: InstanceView): RowSource[] {
  if (!view || !instance) return [];
  const { priority, record } = instance;
  const statusRank = getStatusRank(instance);
  return listVariants(instance).map((variant, index) => {
    const variantId = index === 0 ? record.id : `${record.id} ${index}`;
    const key = { statusRank, priority, agentKey: view.agent.id, variantId };
    return { key, view, card: variant.card, instance, variant };
  });
}
