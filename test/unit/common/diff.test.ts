import * as fc from 'fast-check';
import { applyChanges, diffItems, getId, type ItemChange } from '../../../src/common/diff.js';
import { createIncrementalReducer } from '../../../src/common/incremental-reducer.js';

interface Item {
  id: string;
  revision: number;
}

const REVISIONS = Array.from({ length: 40 }, (_, index) =>
  [0, 1].map((revision) => ({ id: `item-${index}`, revision })),
);

/** Arrays with unique ids that share objects, in the same order or shuffled. */
const anyItems = fc
  .oneof(fc.subarray(REVISIONS), fc.shuffledSubarray(REVISIONS))
  .chain((items) => fc.tuple(...items.map((revisions) => fc.constantFrom(...revisions))));

function createSetReducer(onAdd = (): void => undefined): (items: readonly Item[]) => Set<Item> {
  return createIncrementalReducer<Item, Set<Item>>({
    getKey: getId,
    create: () => new Set(),
    add(set, item) {
      onAdd();
      set.add(item);
    },
    remove: (set, item) => set.delete(item),
  });
}

test('applyChanges inverts diffItems, which omits every shared item', async () => {
  await fc.assert(
    fc.property(anyItems, anyItems, (before, after) => {
      const changes = diffItems(before, after, getId);
      const applied = applyChanges(before, changes);
      expect(applied).toHaveLength(after.length);
      expect(new Set(applied)).toEqual(new Set(after));
      const differing = new Set(before).symmetricDifference(new Set(after));
      expect(changes).toHaveLength(new Set([...differing].map(getId)).size);
    }),
    { seed: 18 },
  );
});

test('diffItems is exact between any two arrays that applyChanges derived', async () => {
  const anyStep = fc.tuple(fc.nat(), fc.nat(), fc.constantFrom('add', 'replace', 'remove'));
  await fc.assert(
    fc.property(fc.array(anyStep, { maxLength: 25, size: 'max' }), (steps) => {
      const arrays: (readonly Item[])[] = [REVISIONS.map(([item]) => item as Item)];
      for (const [revision, [age, index, action]] of steps.entries()) {
        // Most steps extend the newest array, and the others start a branch.
        const items = arrays.at(age % 4 === 0 ? age % arrays.length : -1) as Item[];
        const before = action === 'add' ? undefined : items[index % items.length];
        const after = { id: before?.id ?? `new-${revision}`, revision };
        arrays.push(applyChanges(items, [action === 'remove' ? { before } : { before, after }]));
      }
      const last = arrays.at(-1) as Item[];
      const sortChanges = (changes: ItemChange<Item>[]): string[] =>
        changes.map((change) => JSON.stringify(change)).sort();
      for (const items of arrays)
        for (const [from, to] of [
          [items, last],
          [last, items],
        ] as const)
          expect(sortChanges(diffItems(from, to, getId))).toEqual(
            sortChanges(diffItems([...from], [...to], getId)),
          );
    }),
    { seed: 18, numRuns: 50 },
  );
});

test('an incremental reducer gives the result for its argument, whatever preceded it', async () => {
  await fc.assert(
    fc.property(fc.array(anyItems), (arrays) => {
      const reduce = createSetReducer();
      for (const items of [...arrays, ...arrays.toReversed()])
        expect(reduce(items).symmetricDifference(new Set(items)).size).toBe(0);
    }),
    { seed: 18 },
  );
});

test('an incremental reducer adds only the items that the previous array lacked', () => {
  const items = Array.from({ length: 100 }, (_, index) => ({ id: `item-${index}`, revision: 0 }));
  let addCount = 0;
  const reduce = createSetReducer(() => {
    addCount++;
  });
  reduce(items.slice(0, 99));
  reduce([{ id: 'unrelated', revision: 0 }]);
  addCount = 0;

  reduce(items);
  reduce(items.slice(1));

  expect(addCount).toBe(1);
});
