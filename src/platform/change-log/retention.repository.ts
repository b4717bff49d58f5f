import { CLOCK_SECONDS } from '../cluster/clock.js';
import type { Settings } from '../config/settings.js';
import type { Database } from '../database/database.js';
import type { Sql, Statement } from '../database/sql.js';

const ROWS_PER_BATCH = 5000;
/** The maximum time for which a lagging webhook delays pruning. */
const MAX_WEBHOOK_LAG_SECONDS = 7 * 86_400;

/** Matches the changes that Rollcall only observed. All others are retained as the audit trail. */
const IS_OBSERVATION_SQL = `(actor IS NULL AND action SIMILAR TO '(instance|lease|source).%')`;

/** A change's age comes from checkpoints on the registry clock, since a clock step falsifies its `at`. */
const ADD_CHECKPOINT: Statement = {
  text: `INSERT INTO log_checkpoints SELECT seq, ${CLOCK_SECONDS} FROM log_head ON CONFLICT DO NOTHING`,
};

const FIND_CHECKPOINT: Statement = {
  text: `SELECT max(seq) AS seq FROM log_checkpoints WHERE "clockSeconds" < ${CLOCK_SECONDS} - $1`,
};

/**
 * Prunes up to seq $1, and past a webhook's position only up to seq $2. The last of those changes
 * is retained, so that an idle replica still finds its position.
 */
const PRUNE_LOG: Statement = {
  text: `
    WITH old AS (
      SELECT max(seq) AS seq FROM (
        SELECT seq FROM changes WHERE seq >= (SELECT "completeFrom" FROM log_head) ORDER BY seq LIMIT ${ROWS_PER_BATCH}
      ) AS oldest
      WHERE seq <= $1 AND (seq <= ALL (SELECT seq FROM deliveries) OR seq <= $2)
    ), pruned AS (
      DELETE FROM changes
      WHERE seq >= (SELECT "completeFrom" FROM log_head) AND seq < (SELECT seq FROM old) AND ${IS_OBSERVATION_SQL}
    )
    UPDATE log_head SET "completeFrom" = old.seq FROM old WHERE old.seq > "completeFrom" RETURNING 1`,
};

const PRUNE_AUDIT: Statement = {
  text: `
    DELETE FROM changes
    WHERE seq IN (SELECT seq FROM changes WHERE seq < (SELECT "completeFrom" FROM log_head) ORDER BY seq LIMIT ${ROWS_PER_BATCH})
      AND seq <= $1
    RETURNING 1`,
};

export async function pruneChanges(
  database: Database,
  settings: Settings,
  signal: AbortSignal,
): Promise<void> {
  const runInBatches = async (statement: Statement, values: number[]): Promise<void> => {
    let isDone = false;
    while (!isDone && !signal.aborted)
      isDone = (await database.query(statement, values)).length === 0;
  };
  await database.query(ADD_CHECKPOINT);
  const logSeq = await findLastSeqOlderThan(database, settings.logRetentionSeconds);
  const maxLagSeq = await findLastSeqOlderThan(database, MAX_WEBHOOK_LAG_SECONDS);
  const auditSeq = await findLastSeqOlderThan(database, settings.auditRetentionSeconds);
  await runInBatches(PRUNE_LOG, [logSeq, maxLagSeq]);
  await runInBatches(PRUNE_AUDIT, [auditSeq]);
  const where = { seq: { lt: Math.min(logSeq, maxLagSeq, auditSeq) } };
  await database.orm(({ logCheckpoint }) => logCheckpoint.deleteMany({ where }));
}

/** Returns 0 if no change is known to be older than `ageSeconds`. */
async function findLastSeqOlderThan(sql: Sql, ageSeconds: number): Promise<number> {
  const [row] = await sql.query<{ seq: number | null }>(FIND_CHECKPOINT, [ageSeconds]);
  return row?.seq ?? 0;
}
