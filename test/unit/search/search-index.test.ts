import { EventEmitter } from 'node:events';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { tokeniseCardText } from '../../../src/domain/cards/search-terms.js';
import { SearchIndex } from '../../../src/search/text/search-index.js';

/**
 * Creates an index with `agentCount` dirty agents. The test runs the background job by `runJob`.
 */
function createIndexFixture(agentCount: number) {
  const registry = Object.assign(new EventEmitter(), {
    get: (agentId: string) => ({
      card: { agentId, digest: 'digest', profile: { bytes: 100 } },
      instances: [],
    }),
  });
  const database = {
    remainingReads: Infinity,
    async query(_: unknown, [ids]: string[][]) {
      if (database.remainingReads-- <= 0) throw new Error('The database is down.');
      return ids.map((name, index) => ({
        position: index + 1,
        ...tokeniseCardText(JSON.stringify({ name })),
      }));
    },
  };
  const scheduler = { signal: new AbortController().signal, repeat: jest.fn() };
  const index = new SearchIndex(registry, database, scheduler);
  for (let n = 0; n < agentCount; n++)
    registry.emit('change', { change: { subject: `agent-${n}` } });
  const countCards = async () => index.slots.listCards().length;
  return { index, database, registry, countCards, runJob: scheduler.repeat.mock.calls[0][2] };
}

test('at high event loop utilisation the job indexes 32 agents, and a reader indexes the rest', async () => {
  const { index, countCards, runJob } = createIndexFixture(500);
  const utilisation = jest.spyOn(performance, 'eventLoopUtilization');
  utilisation.mockReturnValue({ idle: 1, active: 9, utilization: 0.9 });
  await runJob();
  utilisation.mockRestore();
  expect(await countCards()).toBe(32);
  expect(await index.read(countCards)).toBe(500);
});

test('at high event loop utilisation the job leaves at most 20,000 agents unindexed', async () => {
  const { countCards, runJob } = createIndexFixture(20_500);
  const utilisation = jest.spyOn(performance, 'eventLoopUtilization');
  utilisation.mockReturnValue({ idle: 1, active: 9, utilization: 0.9 });
  await runJob();
  utilisation.mockRestore();
  expect(await countCards()).toBe(500);
});

test('an update that fails on a database error loses no agent', async () => {
  const { index, database, countCards } = createIndexFixture(500);
  database.remainingReads = 1;
  await expect(index.read(countCards)).rejects.toThrow('down');
  database.remainingReads = Infinity;
  expect(await index.read(countCards)).toBe(500);
});

test('a reader that yields blocks index updates and other readers', async () => {
  const { index, registry, countCards } = createIndexFixture(1);
  const events: string[] = [];
  let queuedRead: Promise<number> | undefined;
  const yieldingRead = index.read(async () => {
    registry.emit('change', { change: { subject: 'late' } });
    queuedRead = index.read(countCards);
    for (let iteration = 0; iteration < 5; iteration++) await yieldToEventLoop();
    events.push(`saw ${await countCards()}`);
  });
  const nextRead = index.read(async () => events.push('next'));
  await Promise.all([yieldingRead, nextRead]);
  expect(events).toEqual(['saw 1', 'next']);
  expect(await queuedRead).toBe(2);
});

test('a reader that throws does not affect the other readers of its batch', async () => {
  const { index, countCards } = createIndexFixture(1);
  const earlierRead = index.read(countCards);
  const failingRead = index.read(() => Promise.reject(new Error('The reader failed.')));
  const laterRead = index.read(countCards);
  await expect(failingRead).rejects.toThrow('reader failed');
  expect(await Promise.all([earlierRead, laterRead])).toEqual([1, 1]);
});
