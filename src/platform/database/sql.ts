import type { QueryResultRow } from 'pg';

/** A statement with a name is prepared once for each connection, except through a pooler. */
export interface Statement {
  name?: string;
  text: string;
}

/** Runs raw SQL, on the pool or in a transaction. Timestamps are returned as ISO 8601 strings. */
export interface Sql {
  query<Row extends QueryResultRow>(statement: Statement, values?: unknown[]): Promise<Row[]>;
}

/** Run on the embedded database's connection, because Prisma's adapter discards a timestamp's UTC offset. */
export const USE_UTC = "SET TIME ZONE 'UTC'";
