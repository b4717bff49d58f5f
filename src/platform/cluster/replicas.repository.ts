import type { Database } from '../database/database.js';
import type { Sql, Statement } from '../database/sql.js';
import { CLOCK_SECONDS } from './clock.js';

/** The work of a replica that sends no heartbeat for this long is reassigned. */
const HEARTBEAT_TIMEOUT_SECONDS = 3;
/** Twice the maximum lease `ttl`. */
const GAP_RETENTION_SECONDS = 60 * 86_400;
const DEAD_REPLICA_RETENTION_SECONDS = 3600;

const HEARTBEAT: Statement = {
  name: 'heartbeat',
  text: `
    WITH tick AS MATERIALIZED (
      SELECT seconds, "resumedAt" AS "listeningSince" FROM tick_clock()
    ), seen AS (
      INSERT INTO replicas (id, "seenAt", "isIsolated") SELECT $1, now(), $2 FROM tick
      ON CONFLICT (id) DO UPDATE SET "seenAt" = now(), "isIsolated" = $2
      RETURNING id, "isIsolated"
    ), live AS (
      SELECT id, "isIsolated" FROM seen UNION ALL
      SELECT id, "isIsolated" FROM replicas, tick WHERE id <> $1 AND "seenSeconds" > seconds - ${HEARTBEAT_TIMEOUT_SECONDS}
    )
    -- A heartbeat may be lost in a crash, so its commit is asynchronous.
    SELECT live.*, "listeningSince", set_config('synchronous_commit', 'off', true) FROM live, tick ORDER BY id`,
};

const PRUNE_REPLICAS_AND_GAPS: Statement = {
  text: `
    WITH gaps AS (DELETE FROM clock_gaps WHERE seconds < ${CLOCK_SECONDS} - ${GAP_RETENTION_SECONDS})
    DELETE FROM replicas WHERE "seenSeconds" < ${CLOCK_SECONDS} - ${DEAD_REPLICA_RETENTION_SECONDS}`,
};

export interface Replica {
  id: string;
  isIsolated: boolean;
}

/** Returns the live replicas. */
export function writeHeartbeat(
  sql: Sql,
  { id, isIsolated }: Replica,
): Promise<(Replica & { listeningSince: string })[]> {
  return sql.query(HEARTBEAT, [id, isIsolated]);
}

export async function pruneReplicas(sql: Sql): Promise<void> {
  await sql.query(PRUNE_REPLICAS_AND_GAPS);
}

export async function deleteReplica(database: Database, id: string): Promise<void> {
  await database.orm(({ replica }) => replica.deleteMany({ where: { id } }));
}
