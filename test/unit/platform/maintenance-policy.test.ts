import * as fc from 'fast-check';
import {
  hasSpaceForVacuum,
  isAnalyzeDue,
  isBloated,
  isCheckpointDue,
  isVacuumDue,
  type RelationStatistics,
} from '../../../src/platform/database/embedded/maintenance-policy.js';

const MEBIBYTE = 1024 * 1024;
const SEED = { seed: 1 };

const MAINTAINED: RelationStatistics = {
  name: 'cards',
  isAnalyzable: true,
  needsFreeze: false,
  heapBytes: 100 * MEBIBYTE,
  allVisibleBytes: 100 * MEBIBYTE,
  estimatedRows: 1000,
  liveRows: 1000,
  deadRows: 0,
  insertedRows: 0,
  modifiedRows: 0,
  vacuumCount: 1,
  analyzeCount: 1,
};

test.each([
  // WAL MiB, complete segment, free MiB, elapsed seconds, expected
  [1, false, 1000, 10, false],
  [32, true, 1000, 10, true],
  [1, false, 1000, 300, true],
  [1, true, 1000, 10, false],
  [1, true, 10, 10, true],
  [1, false, 0, 10, false],
])(
  'with %d MiB of WAL, complete segment %s, %d MiB free, after %d s, checkpoint due is %s',
  (walMebibytes, hasCompleteSegment, freeMebibytes, seconds, expected) => {
    const wal = { bytesSinceCheckpoint: walMebibytes * MEBIBYTE, hasCompleteSegment };
    expect(isCheckpointDue(wal, freeMebibytes * MEBIBYTE, seconds * 1000)).toBe(expected);
  },
);

test.each([
  [{}, false],
  [{ deadRows: 399 }, false],
  [{ deadRows: 400 }, true],
  [{ insertedRows: 2000 }, true],
  [{ needsFreeze: true }, true],
  [{ vacuumCount: 0 }, true],
  [{ vacuumCount: 0, heapBytes: 8192 }, false],
])('for a relation with %j, VACUUM due is %s', (overrides, expected) => {
  expect(isVacuumDue({ ...MAINTAINED, ...overrides })).toBe(expected);
});

test.each([
  [{}, 60, false],
  [{ modifiedRows: 400 }, 60, true],
  [{ modifiedRows: 400 }, 5, false],
  [{ modifiedRows: 1001, liveRows: 2001 }, 5, true],
  [{ analyzeCount: 0 }, 5, true],
  [{ analyzeCount: 0, isAnalyzable: false }, 60, false],
])('for a relation with %j, after %d s, ANALYZE due is %s', (overrides, seconds, expected) => {
  expect(isAnalyzeDue({ ...MAINTAINED, ...overrides }, seconds * 1000)).toBe(expected);
});

test('VACUUM is due at 5,000 dead rows, whatever the row count', async () => {
  await fc.assert(
    fc.property(fc.nat(), (estimatedRows) => {
      expect(isVacuumDue({ ...MAINTAINED, estimatedRows, deadRows: 5000 })).toBe(true);
    }),
    SEED,
  );
});

test('on a full disk, VACUUM runs only if its WAL fits in the spare segment', () => {
  expect(hasSpaceForVacuum({ ...MAINTAINED, deadRows: 400 }, 0)).toBe(true);
  expect(hasSpaceForVacuum({ ...MAINTAINED, allVisibleBytes: 0 }, 0)).toBe(false);
});

test('a table whose pages are at least half full is not compacted again', async () => {
  await fc.assert(
    fc.property(fc.nat(), (liveBytes) => {
      expect(isBloated(2 * liveBytes + MEBIBYTE, liveBytes)).toBe(false);
    }),
    SEED,
  );
});
