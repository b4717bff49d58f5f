// SQL expressions for the registry clock: a monotonic count of the seconds in which any replica was
// sending heartbeats. It excludes gaps, which are outages and wall-clock steps. Migration 0002
// defines the `clock_reading` view and the `tick_clock` function.

/** For this long after a gap, deletions do not rely on the wall clock. */
const CLOCK_STEP_GRACE_SECONDS = 3600;

export const CLOCK_SECONDS = '(SELECT seconds FROM clock_reading)';

/** Seconds since the last gap, or 0 during a gap. */
export const SECONDS_SINCE_GAP = `(
  SELECT CASE WHEN "isRunning" THEN seconds - "resumedSeconds" ELSE 0 END FROM clock_reading
)`;

/**
 * A query for `earliest` and `latest`, the bounds of the current time if any recent gap was a clock
 * step that will be reverted.
 */
export const CURRENT_TIME_BOUNDS = `
  SELECT min(estimate) AS earliest, max(estimate) AS latest FROM (
    SELECT unnest(ARRAY[now(), "tickedAt"]) AS estimate FROM registry_clock
    UNION ALL
    SELECT "previousTickAt" + (clock.seconds - gap.seconds) * interval '1 second'
    FROM registry_clock AS clock JOIN clock_gaps AS gap ON gap.seconds > clock.seconds - ${CLOCK_STEP_GRACE_SECONDS}
  ) AS estimates`;
