import { forEachYielding, TimeSlice } from '../../../src/common/time-slice.js';

/** Blocks for 6 ms, which exceeds the 5 ms time slice. */
function blockThread() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 6);
}

test('other tasks run after each time slice, regardless of the number of loops', async () => {
  const order: string[] = [];
  let isDone = false;
  const runOtherTask = () => {
    order.push('other');
    if (!isDone) setImmediate(runOtherTask);
  };
  setImmediate(runOtherTask);
  const runLoop = (name: string) =>
    forEachYielding([1, 2, 3], (item) => {
      blockThread();
      order.push(name + item);
    });
  await Promise.all([runLoop('a'), runLoop('b')]);
  isDone = true;
  expect(order.slice(0, 10).join(' ')).toBe('a1 b1 other a2 other b2 other a3 other b3');
});

test('a high-priority loop bypasses the yield queue', async () => {
  const finished: string[] = [];
  const runLoop = (name: string, length: number, slice?: TimeSlice) =>
    forEachYielding(Array.from({ length }), blockThread, slice).then(() => finished.push(name));
  const readers = Array.from({ length: 8 }, () => runLoop('reader', 2));
  await Promise.all([...readers, runLoop('high-priority', 4, TimeSlice.createHighPriority())]);
  expect(finished[0]).toBe('high-priority');
});
