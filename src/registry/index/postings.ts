import { TypedFastBitSet as SlotSet } from 'typedfastbitset';
import { sum } from '../../common/collections.js';
import { ensureCapacity } from '../../common/typed-arrays.js';

export { SlotSet };

/** A bitset takes a bit for each slot up to its highest, and an array 64 bits for each member. */
const MAX_SLOTS_PER_MEMBER = { toBitset: 64, toArray: 256 };
const MIN_BITSET_COUNT = 64;

interface DensePosting {
  readonly slots: SlotSet;
  count: number;
}

/** One slot, a few in any order, or many. Most values of a large registry have one. */
type StoredPosting = number | number[] | DensePosting;

/** The union of disjoint postings. */
interface CompositePosting {
  readonly parts: Clause;
}

export type Posting = StoredPosting | CompositePosting;

/** A slot satisfies a clause if it is in any of its postings. */
export type Clause = readonly (Posting | undefined)[];

/** A posting that many values reference, so that one write adds a slot to all of them. */
export class SharedPosting {
  /** Undefined if it is empty. */
  posting: StoredPosting | undefined;

  add(slot: number): void {
    this.posting = addSlot(this.posting, slot);
  }

  /** Returns false if `slot` is not a member. */
  remove(slot: number): boolean {
    const count = countSlots(this.posting);
    this.posting = removeSlot(this.posting, slot);
    return countSlots(this.posting) < count;
  }
}

/** Maps each value of one field to the slots that have it. */
export class Postings {
  private readonly byValue = new Map<string, StoredPosting>();
  private readonly sharedByValue = new Map<string, readonly SharedPosting[]>();

  get(value: string): Posting | undefined {
    const own = this.byValue.get(value);
    const shared = this.sharedByValue.get(value);
    return shared ? { parts: [own, ...shared.map(({ posting }) => posting)] } : own;
  }

  /** A live iterator: a value that is removed and added again meanwhile is yielded twice. */
  *listValues(): Generator<string> {
    yield* this.sharedByValue.keys();
    for (const value of this.byValue.keys()) if (!this.sharedByValue.has(value)) yield value;
  }

  /** The postings of the values that satisfy `predicate`. */
  filter(predicate: (value: string) => boolean): Clause {
    const postings: Posting[] = [];
    this.byValue.forEach((posting, value) => predicate(value) && postings.push(posting));
    const shared = new Set<SharedPosting>();
    for (const [value, references] of this.sharedByValue)
      if (predicate(value)) for (const reference of references) shared.add(reference);
    return [...postings, ...shared.values().map(({ posting }) => posting)];
  }

  /** Adding the slot that was last added to `value` has no effect. */
  add(value: string, slot: number): void {
    const posting = this.byValue.get(value);
    const updated = addSlot(posting, slot);
    if (updated !== posting) this.byValue.set(value, updated);
  }

  remove(value: string, slot: number): void {
    const posting = this.byValue.get(value);
    const updated = removeSlot(posting, slot);
    if (updated === undefined) this.byValue.delete(value);
    else if (updated !== posting) this.byValue.set(value, updated);
  }

  /** Gives `value` the present and future slots of `shared`. It is idempotent. */
  addShared(value: string, shared: SharedPosting): void {
    const references = this.sharedByValue.get(value) ?? [];
    if (!references.includes(shared)) this.sharedByValue.set(value, references.concat(shared));
  }

  removeShared(value: string, shared: SharedPosting): void {
    const references = this.sharedByValue.get(value)?.filter((other) => other !== shared);
    if (references?.length) this.sharedByValue.set(value, references);
    else this.sharedByValue.delete(value);
  }
}

export function countSlots(posting: Posting | undefined): number {
  if (typeof posting !== 'object') return posting === undefined ? 0 : 1;
  if (isComposite(posting)) return sum(posting.parts.map(countSlots));
  return Array.isArray(posting) ? posting.length : posting.count;
}

/** The result may be the posting's own collection, so it must not be modified. */
export function listSlots(posting: Posting | undefined): Iterable<number> {
  if (typeof posting !== 'object') return posting === undefined ? [] : [posting];
  if (isComposite(posting)) return posting.parts.values().flatMap(listSlots);
  return Array.isArray(posting) ? posting : posting.slots;
}

/** Visits a slot once for each posting that has it. */
export function forEachSlot(clause: Clause, visit: (slot: number) => void): void {
  for (const posting of clause) {
    if (typeof posting === 'number') visit(posting);
    else if (Array.isArray(posting)) posting.forEach((slot) => visit(slot));
    else if (isComposite(posting)) forEachSlot(posting.parts, visit);
    else posting?.slots.forEach(visit);
  }
}

/** Returns a new set. */
export function unitePostings(clause: Clause): SlotSet {
  const dense = clause.find(isDense);
  if (!dense) return addPostings(new SlotSet(), clause);
  const others = clause.filter((posting) => posting !== dense);
  return addPostings(dense.slots.clone(), others);
}

/** Adds the slots of `clause` to `slots`, and returns it. */
export function addPostings(slots: SlotSet, clause: Clause): SlotSet {
  for (const posting of clause) {
    if (isDense(posting)) slots.union(posting.slots);
    else if (isComposite(posting)) addPostings(slots, posting.parts);
    else if (Array.isArray(posting)) for (const slot of posting) slots.add(slot);
    else if (posting !== undefined) slots.add(posting);
  }
  return slots;
}

/** Removes from `slots` those that are not in `clause`, and returns it. */
export function intersectPostings(slots: SlotSet, clause: Clause): SlotSet {
  const [first, second] = clause.filter((posting) => posting !== undefined);
  if (isDense(first) && second === undefined) return slots.intersection(first.slots);
  if (clause.some(isDense)) return slots.intersection(unitePostings(clause));
  const preallocated = SlotSet.fromWords(new Uint32Array(slots.words.length));
  return slots.intersection(addPostings(preallocated, clause));
}

function isDense(posting: Posting | undefined): posting is DensePosting {
  return typeof posting === 'object' && 'slots' in posting;
}

function isComposite(posting: Posting | undefined): posting is CompositePosting {
  return typeof posting === 'object' && 'parts' in posting;
}

function addSlot(posting: StoredPosting | undefined, slot: number): StoredPosting {
  if (posting === undefined) return slot;
  if (typeof posting === 'number') return posting === slot ? posting : [posting, slot];
  if (Array.isArray(posting)) {
    if (posting.at(-1) === slot) return posting;
    const count = posting.push(slot);
    const isDenseEnough =
      count % MIN_BITSET_COUNT === 0 &&
      posting.every((member) => member < count * MAX_SLOTS_PER_MEMBER.toBitset);
    return isDenseEnough ? { slots: new SlotSet(posting), count } : posting;
  }
  if (posting.slots.has(slot)) return posting;
  if (slot > posting.count * MAX_SLOTS_PER_MEMBER.toArray) return [...posting.slots, slot];
  // `add` would double the capacity, and every query reads all of it.
  posting.slots.words = ensureCapacity(posting.slots.words, (slot >>> 5) + 1);
  posting.slots.add(slot);
  posting.count++;
  return posting;
}

function removeSlot(posting: StoredPosting | undefined, slot: number): StoredPosting | undefined {
  if (typeof posting !== 'object') return posting === slot ? undefined : posting;
  if (Array.isArray(posting)) {
    const index = posting.indexOf(slot);
    if (index < 0) return posting;
    posting[index] = posting.at(-1) as number;
    posting.pop();
    return posting.length === 1 ? posting[0] : posting;
  }
  if (!posting.slots.has(slot)) return posting;
  posting.slots.remove(slot);
  const bitCount = 8 * posting.slots.words.byteLength;
  const isTooSparse =
    --posting.count < MIN_BITSET_COUNT / 2 ||
    bitCount > 2 * posting.count * MAX_SLOTS_PER_MEMBER.toArray;
  return isTooSparse ? posting.slots.array() : posting;
}
