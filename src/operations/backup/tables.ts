import type { Migration } from '../../platform/database/migrate.js';
import type { Sql } from '../../platform/database/sql.js';

/** Every other table that a migration creates is exported. */
export const EXCLUDED_TABLES = [
  // These describe running processes, and do not apply to the target database.
  'replicas',
  'presence',
  'zone_versions',
  // Without past gaps in the registry clock, every lease gets a full ttl after the import.
  'clock_gaps',
];

const TABLE_NAME_PATTERN = /(?:CREATE TABLE(?: IF NOT EXISTS)?|RENAME TO) "?(\w+)/g;

/** Sorts topologically: a table follows the tables that its foreign keys reference. */
const READ_TABLES = `
  WITH RECURSIVE ranked AS (
    SELECT oid, relname, 0 AS depth FROM pg_class
    WHERE relkind = 'r' AND relname = ANY ($1)
      AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
    UNION ALL
    SELECT conrelid, child.relname, depth + 1
    FROM ranked JOIN pg_constraint ON confrelid = ranked.oid AND conrelid <> confrelid
      JOIN pg_class child ON child.oid = conrelid
    WHERE child.relname = ANY ($1)
  )
  SELECT relname AS name, (
    SELECT json_agg(json_build_object('name', attname, 'type', format_type(atttypid, atttypmod)) ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = ranked.oid AND attnum > 0 AND NOT attisdropped
  ) AS columns
  FROM ranked GROUP BY oid, relname ORDER BY max(depth), relname`;

export interface Table {
  name: string;
  columns: { name: string; type: string }[];
}

/**
 * Reads the current columns of the tables to export. Tables that `migrations` did not create are
 * ignored.
 */
export function readTables(sql: Sql, migrations: Migration[]): Promise<Table[]> {
  const names = migrations
    .flatMap((migration) => [...migration.sql.matchAll(TABLE_NAME_PATTERN)])
    .map(([, name = '']) => name)
    .filter((name) => !EXCLUDED_TABLES.includes(name));
  return sql.query<Table>({ text: READ_TABLES }, [names]);
}
