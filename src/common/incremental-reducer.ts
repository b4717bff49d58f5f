import { diffItems } from './diff.js';

/** Reducing a shorter array again is cheaper than retaining its accumulator. */
const MIN_RETAINED_LENGTH = 16;

export interface Reducer<Item, Accumulator> {
  getKey(this: void, item: Item): string;
  create(): Accumulator;
  add(accumulator: Accumulator, item: Item): void;
  /** The inverse of `add`. */
  remove(accumulator: Accumulator, item: Item): void;
}

interface Reduction<Item, Accumulator> {
  items: readonly Item[];
  accumulator: Accumulator;
}

/**
 * Returns a function that reduces an immutable array. If an earlier array shared most of its items,
 * only their difference is applied, to the same accumulator. So a caller must not modify the
 * result, or retain it across another call.
 */
export function createIncrementalReducer<Item extends object, Accumulator>(
  reducer: Reducer<Item, Accumulator>,
): (items: readonly Item[]) => Accumulator {
  // Keyed by a few items of the last array: its successors share them, and the entry dies with them.
  const reductions = new WeakMap<Item, Reduction<Item, Accumulator>>();
  let last: Reduction<Item, Accumulator> | undefined;
  return (items) => {
    if (last?.items === items) return last.accumulator;
    const samples = sampleItems(items);
    let previous: Reduction<Item, Accumulator> | undefined;
    for (const item of samples) previous ??= reductions.get(item);

    last = undefined;
    const accumulator = previous?.accumulator ?? reducer.create();
    if (previous) {
      for (const item of sampleItems(previous.items)) reductions.delete(item);
      for (const { before, after } of diffItems(previous.items, items, reducer.getKey)) {
        if (before) reducer.remove(accumulator, before);
        if (after) reducer.add(accumulator, after);
      }
    } else for (const item of items) reducer.add(accumulator, item);

    last = { items, accumulator };
    if (items.length >= MIN_RETAINED_LENGTH) for (const item of samples) reductions.set(item, last);
    return accumulator;
  };
}

/** The first item survives an append, and the last one the removal of the oldest. */
function sampleItems<Item>(items: readonly Item[]): Item[] {
  return items.length > 0 ? [items[0] as Item, items.at(-1) as Item] : [];
}

/** Returns a function that maps the items of an immutable array by `getKey`, incrementally. */
export function createKeyIndex<Item extends object>(
  getKey: (item: Item) => string,
): (items: readonly Item[]) => ReadonlyMap<string, Item> {
  return createIncrementalReducer<Item, Map<string, Item>>({
    getKey,
    create: () => new Map(),
    add: (index, item) => index.set(getKey(item), item),
    remove: (index, item) => index.delete(getKey(item)),
  });
}
