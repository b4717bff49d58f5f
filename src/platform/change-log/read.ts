import type { Sql, Statement } from '../database/sql.js';
import type { Change, Position } from './change.js';

/** A page ends with the change at which the total size of its edits reaches this limit. */
const MAX_BYTES_PER_READ = 2 * 1024 * 1024;

/** Reads one row at a time, so that Postgres does not decompress rows that it will not return. */
const READ_PAGE: Statement = {
  name: 'read-log-page',
  text: `
    WITH RECURSIVE page AS (
      SELECT $1::bigint AS seq, 0 AS "rowCount", 0::bigint AS bytes
      UNION ALL
      SELECT following.seq, "rowCount" + 1, bytes + octet_length(following.edits::text)
      FROM page, LATERAL (SELECT seq, edits FROM changes WHERE seq > page.seq ORDER BY seq LIMIT 1) AS following
      WHERE "rowCount" < $2 AND bytes < ${MAX_BYTES_PER_READ}
    )
    SELECT seq, stamp, at, actor, action, kind, subject,
      CASE WHEN seq > $1 THEN edits END AS edits,
      $1 >= (SELECT "completeFrom" FROM log_head) AS "isComplete",
      seq < (SELECT seq FROM log_head) AS "hasMore"
    FROM changes WHERE seq >= $1 AND seq <= (SELECT max(seq) FROM page) ORDER BY seq`,
};

interface PageRow extends Change {
  isComplete: boolean;
  hasMore: boolean;
}

export interface LogPage {
  changes: Change[];
  /** Whether the log has changes after these. */
  hasMore: boolean;
}

/**
 * Returns up to `limit` changes after the position, or fewer at `MAX_BYTES_PER_READ`. Returns
 * undefined if the log does not continue from the position: the read includes the change at `seq`,
 * to compare its commit id.
 */
export async function readChangesAfter(
  sql: Sql,
  { seq, stamp: commitId }: Position,
  limit: number,
): Promise<LogPage | undefined> {
  const [first, ...changes] = await sql.query<PageRow>(READ_PAGE, [seq, limit]);
  if (first?.seq !== seq || first.stamp !== commitId || !first.isComplete) return undefined;
  return { changes, hasMore: changes.at(-1)?.hasMore ?? false };
}

/** Returns up to `limit` unpruned changes after `seq`, or fewer at `MAX_BYTES_PER_READ`. */
export async function readRetainedAfter(sql: Sql, seq: number, limit: number): Promise<Change[]> {
  const rows = await sql.query<PageRow>(READ_PAGE, [seq, limit]);
  return rows.filter((row) => row.seq > seq);
}

/** Formats a position as an opaque id that is valid on every replica. */
export function formatPosition({ seq, stamp }: Position): string {
  return `${seq}-${stamp}`;
}

export function parsePosition(id: string): Position | undefined {
  const [, seq, commitId] = /^(\d{1,15})-(\w{1,32})$/.exec(id) ?? [];
  return commitId === undefined ? undefined : { seq: Number(seq), stamp: commitId };
}
