import { addToCounter } from './counters.js';

/** An item that was added (no `before`), removed (no `after`) or replaced. */
export interface ItemChange<T> {
  before?: T;
  after?: T;
}

/** How `applyChanges` derived an array. It references no array, so it keeps none in memory. */
interface Version<T> {
  parent?: Version<T>;
  changes: readonly ItemChange<T>[];
  /** The number of changes since the version without a `parent`. */
  depth: number;
}

/** Comparing two shorter arrays is cheaper than recording their versions. */
const MIN_VERSIONED_LENGTH = 32;
/**
 * Bounds the replaced items that versions retain, as a fraction of the array's length. At this
 * depth the history restarts, which costs a comparison of whole arrays.
 */
const MAX_RELATIVE_DEPTH = 1 / 4;
/** Above this, a hash lookup for each item is cheaper than a search for each change. */
const MAX_SEARCHED_CHANGES = 64;

const versions = new WeakMap<readonly unknown[], Version<unknown>>();

/**
 * Returns a copy of `items` with `changes` applied. Each `before` must be a member of `items`. It
 * keeps their order, and appends the new ones.
 */
export function applyChanges<T>(
  items: readonly T[],
  changes: readonly ItemChange<T>[],
): readonly T[] {
  if (changes.length === 0) return items;
  const { added = [], others = [] } = Object.groupBy(changes, ({ before }) =>
    before === undefined ? 'added' : 'others',
  );
  const retained = replaceItems(items, others);
  const result = added.length > 0 ? retained.concat(added.map(getChangedItem)) : retained;
  if (items.length < MIN_VERSIONED_LENGTH) return result;

  const parent = versions.getOrInsert(items, { changes: [], depth: 0 });
  const depth = parent.depth + changes.length;
  if (depth <= MAX_RELATIVE_DEPTH * result.length) versions.set(result, { parent, changes, depth });
  return result;
}

/**
 * Returns the changes that turn `before` into `after`, with the removals last. Items are compared
 * by identity, and `getKey` must be unique within each array. If `applyChanges` derived the arrays
 * from a common one, the cost is independent of their length.
 */
export function diffItems<T>(
  before: readonly T[] = [],
  after: readonly T[] = [],
  getKey: (item: T) => string,
): ItemChange<T>[] {
  if (before === after) return [];
  const [removed, added] = traceVersions(before, after) ?? trimCommonItems(before, after);
  const unmatched = new Map(removed.map((item) => [getKey(item), item]));
  const changes: ItemChange<T>[] = [];
  for (const item of added) {
    const previous = unmatched.get(getKey(item));
    unmatched.delete(getKey(item));
    if (previous === undefined) changes.push({ after: item });
    else if (previous !== item) changes.push({ before: previous, after: item });
  }
  for (const item of unmatched.values()) changes.push({ before: item });
  return changes;
}

/** Returns `items` with `after` in place of `before`, or appended if that is undefined. */
export function putItem<T>(items: readonly T[], before: T | undefined, after: T): readonly T[] {
  return before === after ? items : applyChanges(items, [{ before, after }]);
}

export function removeItems<T>(items: readonly T[], removed: readonly T[]): readonly T[] {
  return applyChanges(
    items,
    removed.map((before) => ({ before })),
  );
}

/** The item after the change or, if it was removed, before it. */
export function getChangedItem<T>({ before, after }: ItemChange<T>): T {
  return (after ?? before) as T;
}

export function getId({ id }: { id: string }): string {
  return id;
}

export function getDigest({ digest }: { digest: string }): string {
  return digest;
}

function replaceItems<T>(items: readonly T[], changes: readonly ItemChange<T>[]): readonly T[] {
  if (changes.length === 0) return items;
  if (changes.length > MAX_SEARCHED_CHANGES) {
    const replacements = new Map(changes.map(({ before, after }) => [before, after]));
    return items
      .map((item) => (replacements.has(item) ? replacements.get(item) : item))
      .filter((item) => item !== undefined);
  }
  // In V8, `with` and `toSpliced` take 40 times as long as `slice`.
  const result = items.slice();
  for (const { before, after } of changes) {
    const index = result.indexOf(before as T);
    if (after === undefined) result.splice(index, 1);
    else result[index] = after;
  }
  return result;
}

type Difference<T> = [removed: T[], added: T[]];

/** Sums the changes on the path between two versions. Returns undefined if there is no path. */
function traceVersions<T>(before: readonly T[], after: readonly T[]): Difference<T> | undefined {
  let [from, to] = [versions.get(before), versions.get(after)];
  if (!from || !to) return undefined;
  const counts = new Map<T, number>();
  const countChanges = ({ changes, parent }: Version<unknown>, sign: 1 | -1): typeof parent => {
    for (const change of changes.toReversed() as ItemChange<T>[]) {
      if (change.before !== undefined) addToCounter(counts, change.before, -sign);
      if (change.after !== undefined) addToCounter(counts, change.after, sign);
    }
    return parent;
  };
  while (from !== to) {
    if (from.depth > to.depth) from = countChanges(from, -1);
    else to = countChanges(to, 1);
    if (!from || !to) return undefined;
  }
  const difference: Difference<T> = [[], []];
  for (const [item, count] of [...counts].reverse()) difference[count < 0 ? 0 : 1].push(item);
  return difference;
}

/** Returns the arrays without their common prefix and suffix. They may still share items. */
function trimCommonItems<T>(before: readonly T[], after: readonly T[]): Difference<T> {
  let [start, beforeEnd, afterEnd] = [0, before.length, after.length];
  while (start < beforeEnd && start < afterEnd && before[start] === after[start]) start++;
  while (start < beforeEnd && start < afterEnd && before[beforeEnd - 1] === after[afterEnd - 1]) {
    beforeEnd--;
    afterEnd--;
  }
  return [before.slice(start, beforeEnd), after.slice(start, afterEnd)];
}
