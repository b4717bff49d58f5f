/**
 * The Postgres server at `databaseUrl` or, if that is unset, the embedded database in `dataDir`.
 */
export interface DatabaseLocation {
  databaseUrl?: string;
  dataDir: string;
}
