import { MIB } from '../../../common/units.js';

export const PAGE_BYTES = 8192;

const CHECKPOINT_WAL_BYTES = 32 * MIB;
const CHECKPOINT_INTERVAL_MS = 300_000;
/** Below this, a WAL segment is recycled as soon as it is complete, so that none is allocated. */
const LOW_FREE_BYTES = 64 * MIB;

/** As in autovacuum, a threshold is a base count plus a fraction of the table's rows. */
export const BASE_THRESHOLD_ROWS = 200;
const THRESHOLD_FRACTION = 0.2;
/** These caps bound the heap pages that one VACUUM processes, whatever the table's size. */
const MAX_DEAD_ROWS = 5000;
const MAX_INSERTED_ROWS = 2000;
/** Counters are lost in a crash, so a relation of this size is processed once regardless of them. */
const MIN_UNTRACKED_BYTES = MIB;
const ANALYZE_INTERVAL_MS = 60_000;
/** WAL that fits in the spare segment needs no free space. */
const PREALLOCATED_WAL_BYTES = 8 * MIB;

export const MIN_RECLAIMABLE_BYTES = 4 * MIB;
/** Above the overhead of a compact table: fill factor, partly filled pages and TOAST chunks. */
const BLOAT_FACTOR = 3;

export interface WalStatus {
  bytesSinceCheckpoint: number;
  /** True if the insert position is in a later segment than the last checkpoint's redo position. */
  hasCompleteSegment: boolean;
}

/** A table, a system catalog or a TOAST table. */
export interface RelationStatistics {
  /** Quoted for use in SQL. */
  name: string;
  isAnalyzable: boolean;
  /** True if its oldest unfrozen transaction or multixact id has reached the freeze age. */
  needsFreeze: boolean;
  heapBytes: number;
  /** As of the last VACUUM. */
  allVisibleBytes: number;
  /** As of the last VACUUM or ANALYZE. */
  estimatedRows: number;
  liveRows: number;
  deadRows: number;
  insertedRows: number;
  modifiedRows: number;
  vacuumCount: number;
  analyzeCount: number;
}

export function isCheckpointDue(wal: WalStatus, freeBytes: number, elapsedMs: number): boolean {
  return (
    wal.bytesSinceCheckpoint >= CHECKPOINT_WAL_BYTES ||
    elapsedMs >= CHECKPOINT_INTERVAL_MS ||
    (wal.hasCompleteSegment && freeBytes < LOW_FREE_BYTES)
  );
}

export function isVacuumDue(relation: RelationStatistics): boolean {
  return (
    relation.needsFreeze ||
    relation.deadRows >= Math.min(getThresholdRows(relation), MAX_DEAD_ROWS) ||
    relation.insertedRows >= MAX_INSERTED_ROWS ||
    (relation.vacuumCount === 0 && relation.heapBytes >= MIN_UNTRACKED_BYTES)
  );
}

/** VACUUM may log an image of each page that it changes, and Postgres aborts if the WAL does not fit. */
export function hasSpaceForVacuum(relation: RelationStatistics, freeBytes: number): boolean {
  const { heapBytes, allVisibleBytes, deadRows } = relation;
  const walBytes = Math.min(heapBytes, heapBytes - allVisibleBytes + deadRows * PAGE_BYTES);
  return walBytes <= freeBytes + PREALLOCATED_WAL_BYTES;
}

/** `elapsedMs` is the time since the last ANALYZE. It is ignored if the row count has doubled. */
export function isAnalyzeDue(relation: RelationStatistics, elapsedMs: number): boolean {
  if (!relation.isAnalyzable) return false;
  if (relation.analyzeCount === 0 && relation.heapBytes >= MIN_UNTRACKED_BYTES) return true;
  return (
    relation.modifiedRows >= getThresholdRows(relation) &&
    (elapsedMs >= ANALYZE_INTERVAL_MS || relation.liveRows > 2 * relation.estimatedRows)
  );
}

/** `totalBytes` and `liveBytes` both include the table's indexes and TOAST data. */
export function isBloated(totalBytes: number, liveBytes: number): boolean {
  return totalBytes >= BLOAT_FACTOR * liveBytes + MIN_RECLAIMABLE_BYTES;
}

/** VACUUM FULL writes the new copy before it deletes the old one. */
export function hasSpaceForCompaction(liveBytes: number, freeBytes: number): boolean {
  return freeBytes >= 2 * liveBytes + MIB;
}

function getThresholdRows({ estimatedRows }: RelationStatistics): number {
  return BASE_THRESHOLD_ROWS + THRESHOLD_FRACTION * estimatedRows;
}
