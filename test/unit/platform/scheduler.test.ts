import { EventEmitter } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { SingleFlight } from '../../../src/common/single-flight.js';
import { scheduleResources } from '../../../src/platform/cluster/resource-schedule.js';
import { KeyedSchedule } from '../../../src/platform/scheduler/keyed-schedule.js';
import { Scheduler } from '../../../src/platform/scheduler/scheduler.js';

class ManualClock {
  private timeMs = 0;
  private readonly timers = new Set();

  now() {
    return this.timeMs;
  }

  setTimeout(callback, delayMs) {
    const timer = { callback, dueAt: this.timeMs + delayMs };
    this.timers.add(timer);
    return timer;
  }

  clearTimeout(timer) {
    this.timers.delete(timer);
  }

  async advance(durationMs) {
    const endMs = this.timeMs + durationMs;
    for (;;) {
      await nextTurn();
      const [timer] = [...this.timers].sort((a, b) => a.dueAt - b.dueAt);
      if (!timer || timer.dueAt > endMs) break;
      this.timers.delete(timer);
      this.timeMs = timer.dueAt;
      timer.callback();
    }
    this.timeMs = endMs;
  }
}

function createScheduler() {
  const clock = new ManualClock();
  const logger = { info: jest.fn(), warn: jest.fn(), error: jest.fn() };
  return { clock, logger, scheduler: new Scheduler(clock, logger) };
}

describe('a background job', () => {
  test('runs at the start, and then after each interval', async () => {
    const { clock, scheduler } = createScheduler();
    const runTimes = [];
    scheduler.repeat('job', 1000, () => runTimes.push(clock.now()));
    scheduler.start();
    await clock.advance(2500);
    expect(runTimes).toEqual([0, 1000, 2000]);
  });

  test('logs consecutive failures once, and then the recovery', async () => {
    const { clock, logger, scheduler } = createScheduler();
    scheduler.repeat('job', 1000, () => {
      if (clock.now() < 3000) throw new Error('failure');
    });
    scheduler.start();
    await clock.advance(5000);
    expect(logger.error).toHaveBeenCalledTimes(1);
    expect(logger.info).toHaveBeenCalledTimes(1);
  });

  test('delays stop() until its run ends, and does not run again', async () => {
    const { clock, scheduler } = createScheduler();
    const run = Promise.withResolvers();
    const work = jest.fn(() => run.promise);
    scheduler.repeat('job', 1000, work);
    scheduler.start();
    await clock.advance(0);
    const onStopped = jest.fn();
    void scheduler.stop().then(onStopped);
    await clock.advance(5000);
    expect(onStopped).not.toHaveBeenCalled();
    run.resolve();
    await clock.advance(5000);
    expect(onStopped).toHaveBeenCalled();
    expect(work).toHaveBeenCalledTimes(1);
  });
});

describe('a keyed schedule', () => {
  function createSchedule(run = () => Promise.resolve(60_000)) {
    const environment = createScheduler();
    const ownedKeys = new Set(['a']);
    const work = {
      initialise: () => ({ state: undefined, delayMs: 1000 }),
      shouldRestart: (before, after) => before.url !== after.url,
      run: jest.fn(run),
    };
    const schedule = new KeyedSchedule(work, environment.scheduler, {
      ownsKey: (key) => ownedKeys.has(key),
    });
    schedule.assign('a', { url: 'first' }, true);
    return { ...environment, schedule, ownedKeys, run: work.run };
  }

  test('runs only the keys that the replica owns', async () => {
    const { clock, schedule, run } = createSchedule();
    schedule.assign('b', { url: 'other' }, true);
    await clock.advance(1200);
    expect(run.mock.calls.map(([{ subject }]) => subject.url)).toEqual(['first']);
  });

  test.each([
    ['every other key by default', undefined, ['b']],
    ['only the other keys in previousKeys', ['b'], ['a', 'b']],
  ])('assignAll cancels %s', (_title, previousKeys, expectedKeys) => {
    const { schedule, ownedKeys } = createSchedule();
    ownedKeys.add('b');
    schedule.assignAll(new Map([['b', { url: 'other' }]]), true, previousKeys);
    expect([...schedule.tasks.keys()]).toEqual(expectedKeys);
  });

  test('cancels a key that moves to another replica', async () => {
    const { clock, schedule, ownedKeys, run } = createSchedule();
    ownedKeys.clear();
    schedule.assign('a', { url: 'first' }, false);
    await clock.advance(1200);
    expect(run).not.toHaveBeenCalled();
  });

  test.each([
    ['keeps its due time', 'first', 1],
    ['restarts', 'second', 0],
  ])('a changed subject %s, by shouldRestart', async (_title, url, runCount) => {
    const { clock, schedule, run } = createSchedule();
    await clock.advance(800);
    schedule.assign('a', { url }, true);
    await clock.advance(400);
    expect(run).toHaveBeenCalledTimes(runCount);
  });

  test('runNow during a run starts the next run only after it', async () => {
    const result = Promise.withResolvers();
    const { clock, schedule, run } = createSchedule(() => result.promise);
    await clock.advance(1200);
    schedule.tasks.get('a').runNow();
    await clock.advance(1000);
    expect(run).toHaveBeenCalledTimes(1);
    result.resolve(60_000);
    await clock.advance(100);
    expect(run).toHaveBeenCalledTimes(2);
  });

  test('retries after a failure', async () => {
    const { clock, logger, run } = createSchedule(() => Promise.reject(new Error('failure')));
    await clock.advance(7000);
    expect(run).toHaveBeenCalledTimes(2);
    expect(logger.error).toHaveBeenCalledTimes(2);
  });

  test('runs nothing after the scheduler stops', async () => {
    const { clock, scheduler, schedule, run } = createSchedule();
    await scheduler.stop();
    schedule.assign('a', { url: 'second' }, true);
    await clock.advance(5000);
    expect(run).not.toHaveBeenCalled();
  });
});

test('a resource that is reassigned to the replica does not wait for its interval', async () => {
  const { clock, scheduler } = createScheduler();
  const resources = Object.assign(new EventEmitter(), {
    kind: 'signer',
    listAll: () => [{ id: 'a' }],
  });
  const replicas = Object.assign(new EventEmitter(), { ownsKey: jest.fn(() => true) });
  const run = jest.fn(() => Promise.resolve());
  scheduleResources(resources, { getIntervalMs: () => 60_000, run }, replicas, scheduler);
  resources.emit('change');
  await clock.advance(1000);
  expect(run).not.toHaveBeenCalled();

  replicas.ownsKey.mockReturnValueOnce(false);
  replicas.emit('change');
  replicas.emit('change');
  await clock.advance(1000);
  expect(run).toHaveBeenCalledTimes(1);
});

test('runFresh does not share an execution that started before it, but shares a later one', async () => {
  const flights = new SingleFlight();
  let executionCount = 0;
  const execute = () => nextTurn(++executionCount);
  const calls = ['run', 'run', 'runFresh', 'runFresh'].map((name) => flights[name]('key', execute));
  expect(await Promise.all(calls)).toEqual([1, 1, 2, 2]);
});
