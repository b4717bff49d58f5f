import type { Command } from '../../../src/platform/change-log/change.js';
import { planBatch } from '../../../src/platform/change-log/plan.js';
import { ResourceCollection } from '../../../src/platform/change-log/resource-collection.js';
import { Batcher } from '../../../src/common/batcher.js';

const NOW = '2030-01-01T00:00:00.000Z';

interface Item {
  id: string;
  key: string;
}

function createFixture(maxCount: number) {
  const collection = new ResourceCollection<Item>('rule', ({ key }) => key);
  const createCommand = (id: string, key?: string): Command<Item> => ({
    collection,
    id,
    actor: 'admin',
    action: 'rule.updated',
    decide: () => (key === undefined ? undefined : { id, key }),
    getLimits: ({ after }) => [
      collection.createCountLimit(id, maxCount),
      ...(after ? [collection.createUniqueLimit(after, () => new Error('duplicate'))] : []),
    ],
  });
  const planOutcomes = (...commands: Command<Item>[]): string[] =>
    planBatch(commands, NOW).decisions.map((decision) =>
      decision instanceof Error ? decision.message : 'ok',
    );
  return { collection, createCommand, planOutcomes };
}

describe('a batch', () => {
  test('counts its own earlier commands against a limit', () => {
    const { createCommand, planOutcomes } = createFixture(2);
    expect(planOutcomes(...['a', 'b', 'c'].map((id) => createCommand(id, id)))).toEqual([
      'ok',
      'ok',
      'Cannot create rule "c": the maximum count is 2.',
    ]);
  });

  test('reuses capacity that an earlier command freed', () => {
    const { createCommand, planOutcomes } = createFixture(1);
    expect(
      planOutcomes(createCommand('a', 'x'), createCommand('a'), createCommand('b', 'x')),
    ).toEqual(['ok', 'ok', 'ok']);
  });

  test('rejects a duplicate key, and does not count the rejected command', () => {
    const { createCommand, planOutcomes } = createFixture(2);
    expect(
      planOutcomes(createCommand('a', 'x'), createCommand('b', 'x'), createCommand('c', 'y')),
    ).toEqual(['ok', 'duplicate', 'ok']);
  });

  test('tolerates as many unseen changes as its tightest limit has capacity for', () => {
    const { collection, createCommand } = createFixture(10);
    const getLimits = () => [collection.createCountLimit('', 10)];
    const commands = ['a', 'b'].map((id) => ({ ...createCommand(id, id), getLimits }));
    expect(planBatch(commands, NOW).maxUnseenChanges).toBe(8);
    expect(planBatch([createCommand('a', 'x')], NOW).maxUnseenChanges).toBe(0);
    expect(planBatch([createCommand('a')], NOW).maxUnseenChanges).toBe(Infinity);
  });

  test('rechecks a rejection against the log only once', () => {
    const commands = [createFixture(0).createCommand('a', 'x')];
    expect(planBatch(commands, NOW, false).maxUnseenChanges).toBe(0);
    expect(planBatch(commands, NOW, true).maxUnseenChanges).toBe(Infinity);
  });
});

test('one share key fills only half of a queue, and an item without a key may fill the rest', async () => {
  const batcher = new Batcher<string | undefined, string>(
    (items) => Promise.resolve(items.map(() => 'ok')),
    { maxBatchWeight: 10, maxQueueSize: 4, getShareKey: (key) => key },
  );
  const addAll = (...keys: (string | undefined)[]) =>
    Promise.all(keys.map((key) => batcher.add(key).catch(({ message }: Error) => message)));
  expect(await addAll('a', 'a', 'a', 'b', undefined, undefined)).toEqual([
    'ok',
    'ok',
    expect.stringContaining('"a" fill half of the write queue'),
    'ok',
    'ok',
    expect.stringContaining('Too many requests'),
  ]);
  expect(await addAll('a')).toEqual(['ok']);
});
