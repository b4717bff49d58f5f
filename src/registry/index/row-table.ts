import { BTreeEx as BTree } from 'sorted-btree/extended/index.js';
import { compareText } from '../../common/text.js';
import { ensureCapacity } from '../../common/typed-arrays.js';
import type { CardRecord } from '../../domain/agents/agent.js';
import type { AgentView, InstanceView } from '../agent-view.js';
import type { SlotSet } from './postings.js';

/** Below this fraction of all rows, sorting a set is cheaper than finding it in `order`. */
const MAX_SORTED_FRACTION = 1 / 256;

export interface IndexedAgent {
  readonly slot: number;
  view: AgentView;
}

/** Rows sort in ascending order of these members. */
export interface RowKey {
  readonly statusRank: number;
  readonly priority: number;
  readonly agentKey: string;
  /** Unique within the agent. */
  readonly variantId: string;
}

/** The unit of the index: an instance with one of its cards, or an offline agent. */
export interface Row extends RowKey {
  readonly slot: number;
  readonly agent: IndexedAgent;
  /** The member of `view.instances`, even if `card` is that of one of its alternatives. */
  readonly instance: InstanceView | undefined;
  readonly card: CardRecord;
}

/** Allocates integers, and reuses those that were released, so that bitsets stay short. */
export class SlotAllocator {
  /** One more than the highest slot. */
  size = 0;
  private readonly freeSlots: number[] = [];

  allocate(): number {
    return this.freeSlots.pop() ?? this.size++;
  }

  release(slot: number): void {
    this.freeSlots.push(slot);
  }
}

/** The rows, by slot and in result order. */
export class RowTable {
  readonly slots = new SlotAllocator();
  /** By slot. A pass over all rows reads these, where reading each `Row` would miss the CPU cache. */
  agentSlots = new Uint32Array(0);
  statusRanks = new Uint8Array(0);
  priorities = new Uint16Array(0);
  weights = new Uint16Array(0);
  /** By slot: the slot of the row's card in the search index, or 0 until a search has set it. */
  cardSlots = new Uint32Array(0);

  private readonly bySlot: (Row | undefined)[] = [];
  private readonly order = new BTree<RowKey, number>(undefined, compareRowKeys);

  get(slot: number): Row {
    return this.bySlot[slot] as Row;
  }

  has(slot: number): boolean {
    return this.bySlot[slot] !== undefined;
  }

  find(key: RowKey): Row {
    return this.get(this.order.get(key) as number);
  }

  add(row: Row): void {
    const { slot } = row;
    this.agentSlots = ensureCapacity(this.agentSlots, slot + 1);
    this.statusRanks = ensureCapacity(this.statusRanks, slot + 1);
    this.priorities = ensureCapacity(this.priorities, slot + 1);
    this.weights = ensureCapacity(this.weights, slot + 1);
    this.cardSlots = ensureCapacity(this.cardSlots, slot + 1);
    this.agentSlots[slot] = row.agent.slot;
    this.statusRanks[slot] = row.statusRank;
    this.priorities[slot] = row.priority;
    this.weights[slot] = row.instance?.weight ?? 0;
    this.cardSlots[slot] = 0;
    this.bySlot[slot] = row;
    this.order.set(row, slot);
  }

  remove(row: Row): void {
    this.bySlot[row.slot] = undefined;
    this.order.delete(row);
  }

  /** Visits the rows of `slots` in order from `start`, until `visit` returns false. */
  visitInOrder(slots: SlotSet, start: RowKey, visit: (row: Row) => boolean): void {
    if (slots.size() <= this.order.size * MAX_SORTED_FRACTION) {
      const rows = slots.array().map((slot) => this.get(slot));
      rows
        .filter((row) => compareRowKeys(row, start) >= 0)
        .sort(compareRowKeys)
        .every(visit);
      return;
    }
    for (const entry of this.order.entries(start, []))
      if (slots.has(entry[1]) && !visit(this.get(entry[1]))) return;
  }
}

function compareRowKeys(a: RowKey, b: RowKey): number {
  return (
    a.statusRank - b.statusRank ||
    a.priority - b.priority ||
    compareText(a.agentKey, b.agentKey) ||
    compareText(a.variantId, b.variantId)
  );
}
