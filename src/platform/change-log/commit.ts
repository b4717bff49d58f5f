import { sha256 } from '../../common/text.js';
import type { Sql, Statement } from '../database/sql.js';
import type { Change, Position, Write } from './change.js';
import { formatColumnList, TABLES, type ColumnType, type TableName } from './tables.js';
import { encodeTextArray } from './text-array.js';

export interface NewChange extends Pick<Change, 'actor' | 'action' | 'kind' | 'subject'> {
  editsJson: string;
}

export interface Commit {
  /** The log position of the state that the decisions read. */
  basePosition: Position;
  /** The `kind/id` of each subject that a decision read, whether or not it changed. */
  subjects: string[];
  /** The number of changes after `basePosition` that cannot push a total over a checked limit. */
  maxUnseenChanges: number;
  /** True if a change adds more to a counter than `getMaxStep`, which other replicas assume. */
  hasLargeChange: boolean;
  commitId: string;
  changes: NewChange[];
  writes: Write[];
}

export interface CommitResult {
  /** The `seq` of the change that precedes this commit. */
  previousSeq: number;
  at: string;
}

type Row = Record<string, unknown>;

interface WriteGroup {
  table: TableName;
  remove: boolean;
  rows: Row[];
}

type Column = readonly [name: string, type: ColumnType];

const FIXED_PARAMETER_COUNT = 7;
const CHANGE_COLUMNS = ['actor', 'action', 'kind', 'subject', 'editsJson'] as const;
const IS_CLAIMED_SQL = '(SELECT seq FROM claim) IS NOT NULL';
const statementsByShape = new Map<string, Statement>();

/**
 * Writes the rows and appends to the log in one statement, so that the log lock is never held while
 * waiting for a replica. Returns undefined, and writes nothing, if a decision read stale state.
 */
export async function commitBatch(
  sql: Sql,
  { basePosition, subjects, maxUnseenChanges, hasLargeChange, commitId, changes, writes }: Commit,
): Promise<CommitResult | undefined> {
  const groups = groupWrites(writes);
  const shape = groups.map(({ table, remove }) => `${remove ? '-' : '+'}${table}`).join();
  const statement = statementsByShape.getOrInsertComputed(shape, () => ({
    name: `commit-${sha256(shape).slice(0, 16)}`,
    text: buildCommitSql(groups),
  }));
  const [result] = await sql.query<CommitResult>(statement, [
    basePosition.seq,
    basePosition.stamp,
    encodeTextArray(subjects),
    changes.length,
    commitId,
    Number.isFinite(maxUnseenChanges) ? maxUnseenChanges : null,
    hasLargeChange,
    ...CHANGE_COLUMNS.map((name) => encodeTextArray(changes.map((change) => change[name]))),
    ...groups.flatMap(encodeColumns),
  ]);
  return result;
}

/** A statement may modify a row only once, so only the last write to each key is kept. */
function groupWrites(writes: Write[]): WriteGroup[] {
  const writesByTable = Map.groupBy(writes, ({ table }) => table);
  return [...writesByTable.keys()].toSorted().flatMap((table) => {
    const lastByKey = new Map<string, Write>();
    for (const write of writesByTable.get(table) ?? [])
      lastByKey.set(TABLES[table].key.map((name) => (write.row as Row)[name]).join('/'), write);
    const upserts: WriteGroup = { table, remove: false, rows: [] };
    const deletes: WriteGroup = { table, remove: true, rows: [] };
    for (const { row, remove } of lastByKey.values())
      (remove ? deletes : upserts).rows.push(row as Row);
    return [upserts, deletes].filter(({ rows }) => rows.length > 0);
  });
}

function listColumns({ table, remove }: WriteGroup): Column[] {
  const { key, columns } = TABLES[table];
  return Object.entries(columns).filter(([name]) => !remove || key.includes(name));
}

/** One array for each column. With rows as JSON, Postgres would parse each value three times. */
function encodeColumns(group: WriteGroup): Buffer[] {
  return listColumns(group).map(([name, type]) =>
    encodeTextArray(group.rows.map((row) => formatValue(row[name], type))),
  );
}

function formatValue(value: unknown, type: ColumnType): string | null {
  if (value === null || value === undefined) return null;
  return typeof value === 'string' && type !== 'json' ? value : JSON.stringify(value);
}

/** Numbers the array parameters in the order in which `commitBatch` passes them. */
function buildCommitSql(groups: WriteGroup[]): string {
  let parameterCount = FIXED_PARAMETER_COUNT;
  const selectRows = (columns: Column[]): string => {
    const values = columns.map(
      ([name, type]) => `unnest($${++parameterCount}::text[])::${type} AS "${name}"`,
    );
    return `(SELECT ${values.join(', ')} WHERE ${IS_CLAIMED_SQL}) AS batch`;
  };
  const changeRows = CHANGE_COLUMNS.map(() => `unnest($${++parameterCount}::text[])`);
  const steps = groups.map((group, index) => {
    const buildSql = group.remove ? buildDeleteSql : buildUpsertSql;
    return `step${index} AS (${buildSql(group.table, selectRows(listColumns(group)))}),`;
  });
  return `
    WITH claim AS MATERIALIZED (SELECT claim_log_with_limits($1, $2, $3, $4, $5, $6, $7) AS seq),
    ${steps.join('\n')}
    logged AS (
      INSERT INTO changes (seq, stamp, actor, action, kind, subject, edits)
      SELECT (SELECT seq FROM claim) + ordinality, $5, actor, action, kind, subject, editsJson::json
      FROM ROWS FROM (${changeRows.join(', ')}) WITH ORDINALITY AS batch (${CHANGE_COLUMNS.join(', ')})
      WHERE ${IS_CLAIMED_SQL}
    )
    SELECT seq AS "previousSeq", now()::timestamptz(3) AS at FROM claim WHERE seq IS NOT NULL`;
}

function buildUpsertSql(table: TableName, rows: string): string {
  const { key, columns, initialValues = {} } = TABLES[table];
  const values = Object.keys(columns).filter((column) => !key.includes(column));
  return `
    INSERT INTO ${table} (${formatColumnList(Object.keys({ ...columns, ...initialValues }))})
    SELECT ${['batch.*', ...Object.values(initialValues)].join(', ')} FROM ${rows}
    ON CONFLICT (${formatColumnList(key)})
    DO UPDATE SET (${formatColumnList(values)}) = ROW(${formatColumnList(values, 'EXCLUDED.')})`;
}

function buildDeleteSql(table: TableName, rows: string): string {
  const { key } = TABLES[table];
  return `
    DELETE FROM ${table} USING ${rows}
    WHERE (${formatColumnList(key, `${table}.`)}) = (${formatColumnList(key, 'batch.')})`;
}
