import { CLOCK_SECONDS } from '../../platform/cluster/clock.js';
import { toUnavailableError } from '../../platform/database/errors.js';
import type { Sql, Statement } from '../../platform/database/sql.js';

/** RFC 1982 allows 2^31 - 1. The margin is for secondaries that hold an older serial. */
const MAX_INCREMENT = 2 ** 31 - 2 ** 24;
/** Every replica reads new rows within a second. One that misses a row answers its IXFR in full. */
const MAX_VERSION_ROWS = 64;

export interface SerialRow {
  /** Not reduced modulo 2^32. */
  serial: number;
  isAdvanced: boolean;
}

/** The replica that created a serial. */
export interface VersionAuthor {
  settingsDigest: string;
  replicaId: string;
}

export interface VersionRow extends VersionAuthor {
  serial: number;
  /** The last change that `serial` covers. */
  seq: number;
}

/** Records the row of `updated` if its serial advanced. $2 and $3 are the `VersionAuthor`. */
const RECORD_VERSION = `
  inserted AS (
    INSERT INTO zone_versions (serial, seq, "settingsDigest", "replicaId")
    SELECT serial, seq, $2::text, $3::text FROM updated WHERE "isAdvanced"
  ), pruned AS (
    DELETE FROM zone_versions
    WHERE EXISTS (SELECT FROM updated)
      AND serial <= (SELECT serial FROM zone_versions ORDER BY serial DESC OFFSET ${MAX_VERSION_ROWS} LIMIT 1)
  )`;

/**
 * Raises the ceiling to the Unix time, and the serial to the ceiling. A ceiling that is ahead of
 * the wall clock keeps its offset, by adding the downtime. $1 is a minimum for both.
 */
const RAISE_TO_CEILING: Statement = {
  text: `
    WITH target AS (
      SELECT serial AS previous, seconds, least(
        greatest(seconds + "ceilingOffset" + "skippedSeconds", date_part('epoch', now()), serial, $1::bigint),
        serial + ${MAX_INCREMENT}
      ) AS ceiling
      FROM tick_clock(), zone_serial FOR UPDATE OF zone_serial
    ), updated AS (
      UPDATE zone_serial SET
        serial = floor(ceiling),
        "ceilingOffset" = ceiling - seconds,
        seq = CASE WHEN floor(ceiling) > previous THEN greatest(seq, (SELECT seq FROM log_head)) ELSE seq END
      FROM target RETURNING serial, seq, serial > previous AS "isAdvanced"
    ), ${RECORD_VERSION}
    SELECT serial, "isAdvanced" FROM updated`,
};

/** Adds 1 if the serial is still $1, unless that exceeds the ceiling. */
const INCREMENT: Statement = {
  name: 'increment-zone-serial',
  text: `
    WITH updated AS (
      UPDATE zone_serial SET serial = serial + 1, seq = log_head.seq
      FROM log_head
      WHERE serial = $1 AND serial + 1 <= ${CLOCK_SECONDS} + "ceilingOffset"
      RETURNING serial, zone_serial.seq, true AS "isAdvanced"
    ), ${RECORD_VERSION}
    SELECT serial, "isAdvanced" FROM updated
    UNION ALL SELECT serial, false FROM zone_serial
    ORDER BY serial DESC LIMIT 1`,
};

const READ_SERIAL: Statement = {
  name: 'read-zone-serial',
  text: 'SELECT serial, false AS "isAdvanced" FROM zone_serial',
};

const READ_VERSIONS: Statement = {
  name: 'read-zone-versions',
  text: `
    SELECT serial, seq, "settingsDigest", "replicaId" FROM zone_versions
    WHERE serial > $1 AND serial <= $2 ORDER BY serial`,
};

export async function raiseSerialToCeiling(
  sql: Sql,
  minSerial: number,
  { settingsDigest, replicaId }: VersionAuthor,
): Promise<SerialRow> {
  return getSerialRow(await sql.query(RAISE_TO_CEILING, [minSerial, settingsDigest, replicaId]));
}

/** A compare-and-swap on `expectedSerial`, so that one change advances the serial once. */
export async function incrementSerial(
  sql: Sql,
  expectedSerial: number,
  { settingsDigest, replicaId }: VersionAuthor,
): Promise<SerialRow> {
  return getSerialRow(await sql.query(INCREMENT, [expectedSerial, settingsDigest, replicaId]));
}

export async function readSerial(sql: Sql): Promise<SerialRow> {
  return getSerialRow(await sql.query(READ_SERIAL));
}

export function readVersions(
  sql: Sql,
  afterSerial: number,
  maxSerial: number,
): Promise<VersionRow[]> {
  return sql.query(READ_VERSIONS, [afterSerial, maxSerial]);
}

function getSerialRow([row]: SerialRow[]): SerialRow {
  if (row) return row;
  throw toUnavailableError(new Error('Table zone_serial is empty. Is a restore in progress?'));
}
