import type { Sql, Statement } from '../database/sql.js';

/** The end of a period in which the registry clock ran without a gap. */
export interface PeriodEnd {
  /** The registry clock's reading. */
  seconds: number;
  /** The database's wall clock, in seconds since the epoch. */
  wallSeconds: number;
}

const SELECT_PERIOD_ENDS: Statement = {
  text: `
    SELECT seconds, date_part('epoch', at) AS "wallSeconds" FROM (
      SELECT seconds, "tickedAt" AS at, true AS "isCurrent" FROM registry_clock
      UNION ALL
      SELECT seconds, "previousTickAt", false FROM clock_gaps
    ) AS periods ORDER BY "isCurrent" DESC, seconds DESC`,
};

/** Newest first. The first period is the current one. */
export function readClockHistory(sql: Sql): Promise<PeriodEnd[]> {
  return sql.query<PeriodEnd>(SELECT_PERIOD_ENDS);
}

/**
 * The seconds on the registry clock since the wall-clock time `timestamp`, which exclude the gaps in
 * `history`. If a clock step makes `timestamp` ambiguous, the result is the smaller value.
 */
export function getElapsedSeconds(history: readonly PeriodEnd[], timestamp: string): number {
  const wallSeconds = Date.parse(timestamp) / 1000;
  let elapsedSeconds = 0;
  for (const [index, end] of history.entries()) {
    const duration = end.seconds - (history[index + 1]?.seconds ?? -Infinity);
    const secondsToEnd = Math.max(0, end.wallSeconds - wallSeconds);
    if (secondsToEnd <= duration) return elapsedSeconds + secondsToEnd;
    elapsedSeconds += duration;
  }
  return elapsedSeconds;
}
