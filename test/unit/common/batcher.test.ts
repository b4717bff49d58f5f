import { Batcher } from '../../../src/common/batcher.js';

function createDoublingBatcher(limits = { maxBatchWeight: 10, maxQueueSize: 100 }) {
  const batches: number[][] = [];
  const runBatch = (items: number[]) => {
    batches.push(items);
    if (items.includes(0)) return Promise.reject(new Error('batch failed'));
    return Promise.resolve(items.map((item) => (item < 0 ? new Error('item failed') : item * 2)));
  };
  const batcher = new Batcher(runBatch, { ...limits, getWeight: Math.abs });
  const addItems = (...items: number[]) =>
    Promise.all(items.map((item) => batcher.add(item).catch((error) => error.message)));
  return { batches, addItems };
}

test('fills batches in order, up to maxBatchWeight', async () => {
  const { batches, addItems } = createDoublingBatcher();
  expect(await addItems(4, 5, 2, 30, 1)).toEqual([8, 10, 4, 60, 2]);
  expect(batches).toEqual([[4, 5], [2], [30], [1]]);
});

test('an Error result rejects only its item', async () => {
  const { addItems } = createDoublingBatcher();
  expect(await addItems(1, -1, 2)).toEqual([2, 'item failed', 4]);
});

test('a failed batch rejects all its items, and the next batch runs', async () => {
  const { addItems } = createDoublingBatcher();
  expect(await addItems(0, 1)).toEqual(['batch failed', 'batch failed']);
  expect(await addItems(3)).toEqual([6]);
});

test('rejects immediately when the queue is at maxQueueSize', async () => {
  const { addItems } = createDoublingBatcher({ maxBatchWeight: 10, maxQueueSize: 5 });
  expect(await addItems(5, 1)).toEqual([10, expect.stringMatching(/Too many/)]);
});

test('defers a batch until the event loop is no longer busy', async () => {
  const batches: number[][] = [];
  const batcher = new Batcher<number, number>(
    async (items) => {
      batches.push(items);
      return items;
    },
    { maxBatchWeight: 100, maxQueueSize: 100, maxDeferMs: 3_600_000 },
  );
  const results: Promise<number>[] = [];
  for (let item = 0; item < 5; item++) {
    results.push(batcher.add(item));
    for (const deadline = performance.now() + 20; performance.now() < deadline;);
    await new Promise(setImmediate);
  }
  await Promise.all(results);
  expect(batches).toEqual([[0, 1, 2, 3, 4]]);
});
