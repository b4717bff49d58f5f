import type { Statement } from '../sql.js';
import { BASE_THRESHOLD_ROWS, MIN_RECLAIMABLE_BYTES, PAGE_BYTES } from './maintenance-policy.js';

const ROW_OVERHEAD_BYTES = 32;
const INDEX_ENTRY_BYTES = 64;
const SAMPLE_PAGES = 256;

export const READ_WAL_STATUS: Statement = {
  name: 'read-wal-status',
  text: `
    SELECT (pg_current_wal_insert_lsn() - redo_lsn)::float8 AS "bytesSinceCheckpoint",
      pg_walfile_name(pg_current_wal_insert_lsn()) > redo_wal_file AS "hasCompleteSegment"
    FROM pg_control_checkpoint()`,
};

const NEEDS_FREEZE = `(
  age(relfrozenxid) > current_setting('vacuum_freeze_table_age')::int
  OR mxid_age(relminmxid) > current_setting('vacuum_multixact_freeze_table_age')::int)`;

/** Omits idle relations unless `$1` is true: reading the size of every file takes 30 ms. */
export const READ_RELATION_STATISTICS: Statement = {
  name: 'read-relation-statistics',
  text: `
    SELECT oid::regclass::text AS name,
      relkind <> 't' AND oid <> 'pg_statistic'::regclass AS "isAnalyzable",
      ${NEEDS_FREEZE} AS "needsFreeze",
      pg_relation_size(oid) AS "heapBytes",
      relallvisible::int8 * ${PAGE_BYTES} AS "allVisibleBytes",
      greatest(reltuples, 0)::float8 AS "estimatedRows",
      pg_stat_get_live_tuples(oid) AS "liveRows",
      pg_stat_get_dead_tuples(oid) AS "deadRows",
      pg_stat_get_ins_since_vacuum(oid) AS "insertedRows",
      pg_stat_get_mod_since_analyze(oid) AS "modifiedRows",
      pg_stat_get_vacuum_count(oid) AS "vacuumCount",
      pg_stat_get_analyze_count(oid) AS "analyzeCount"
    FROM pg_class
    WHERE relkind IN ('r', 'm', 't') AND ($1 OR ${NEEDS_FREEZE} OR ${BASE_THRESHOLD_ROWS} <= greatest(
      pg_stat_get_dead_tuples(oid), pg_stat_get_ins_since_vacuum(oid), pg_stat_get_mod_since_analyze(oid)
    ))`,
};

/** Names are quoted for use in SQL. */
export interface LargeTable {
  name: string;
  columns: string[];
  indexCount: number;
  pageCount: number;
  totalBytes: number;
}

/** Smallest first: each compaction frees space for the next. */
export const READ_LARGE_TABLES: Statement = {
  text: `
    SELECT oid::regclass::text AS name,
      ARRAY(SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped) AS columns,
      (SELECT count(*) FROM pg_index WHERE indrelid = pg_class.oid) AS "indexCount",
      pg_relation_size(oid) / ${PAGE_BYTES} AS "pageCount",
      "totalBytes"
    FROM pg_class, pg_total_relation_size(oid) AS "totalBytes"
    WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND "totalBytes" >= ${MIN_RECLAIMABLE_BYTES} ORDER BY "totalBytes"`,
};

/** Extrapolates the table's `liveBytes` from a random sample of its pages. */
export function buildLiveBytesEstimate(table: LargeTable): Statement {
  const fraction = Math.min(1, SAMPLE_PAGES / table.pageCount);
  return {
    text: `
      SELECT ${buildLiveBytesSum(table)} / ${fraction} AS "liveBytes"
      FROM ${table.name} TABLESAMPLE SYSTEM (${100 * fraction})`,
  };
}

/** Selects the `liveBytes` of the rows from `startPage` up to, but not including, `endPage`. */
export function buildLiveBytesScan(
  table: LargeTable,
  startPage: number,
  endPage: number,
): Statement {
  return {
    text: `
      SELECT ${buildLiveBytesSum(table)} AS "liveBytes"
      FROM ${table.name} WHERE ctid >= '(${startPage},0)' AND ctid < '(${endPage},0)'`,
  };
}

/** pg_column_size returns the stored size of a TOAST value without reading it. */
function buildLiveBytesSum({ columns, indexCount }: LargeTable): string {
  const sizes = columns.map((column) => `coalesce(pg_column_size(${column}), 0)`);
  const overheadBytes = ROW_OVERHEAD_BYTES + indexCount * INDEX_ENTRY_BYTES;
  return `coalesce(sum(${[overheadBytes, ...sizes].join(' + ')}), 0)::float8`;
}
