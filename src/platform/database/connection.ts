import {
  Client,
  escapeIdentifier,
  TypeOverrides,
  types,
  type ClientConfig,
  type QueryConfig,
  type QueryResult,
  type QueryResultRow,
} from 'pg';
import { requireChannelBinding } from './channel-binding.js';
import { toUnavailableError } from './errors.js';
import type { Sql, Statement } from './sql.js';

/** Values that the SQL and the type parsers assume, and that a database or a role may override. */
const SETTINGS = [
  // Prisma's adapter discards a timestamp's UTC offset.
  "TimeZone = 'UTC'",
  "DateStyle = 'ISO, MDY'",
  'IntervalStyle = postgres',
  'extra_float_digits = 3',
  'bytea_output = hex',
  'standard_conforming_strings = on',
  'array_nulls = on',
];

/** Releases a statement's locks if the network fails between the statement and its COMMIT. */
const BEGIN_SINGLE_STATEMENT = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '3s'";
const BEGIN_PATTERN = /^BEGIN\b(?<modes>[^;]*)/;

const typeParsers = new TypeOverrides();
typeParsers.setTypeParser(types.builtins.INT8, Number);
typeParsers.setTypeParser(types.builtins.TIMESTAMPTZ, (text) => new Date(text).toISOString());

/** One host, with the TLS options that it accepts. */
export interface Server {
  config: ClientConfig;
  /** True if each transaction may run in a different session, which other clients also use. */
  isPooler?: boolean;
  isReadOnly?: boolean;
  requiresChannelBinding?: boolean;
}

/** A `pg` client whose queries do not depend on the server's defaults or on a pooler. */
export class Connection extends Client {
  /** Throws `database_unavailable` for an outage. */
  readonly sql: Sql = {
    query: async <Row extends QueryResultRow>(statement: Statement, values?: unknown[]) => {
      try {
        return (await this.send<Row>({ values, types: typeParsers, ...statement })).rows;
      } catch (error) {
        throw toUnavailableError(error);
      }
    },
  };
  private readonly settings: string[];

  /** Without `schema`, the server's `search_path` applies. */
  constructor(
    readonly server: Server,
    schema?: string,
  ) {
    super({ ...server.config, pipeline: server.isPooler });
    this.settings = schema ? [...SETTINGS, `search_path = ${escapeIdentifier(schema)}`] : SETTINGS;
    if (server.requiresChannelBinding) requireChannelBinding(this.connection);
    // A lost connection fails the next query. An unhandled event would crash the process.
    this.on('error', () => undefined);
  }

  /** Applies the settings to the session. Through a pooler, `send` applies them instead. */
  async configureSession(): Promise<void> {
    if (this.server.isPooler) return;
    const settings = [...this.settings, "default_transaction_isolation = 'read committed'"];
    await this.query(settings.map((setting) => `SET ${setting}`).join('; '));
  }

  send<Row extends QueryResultRow>(query: QueryConfig): Promise<QueryResult<Row>> {
    if (!this.server.isPooler) return this.query<Row>(query);
    const unnamedQuery = { ...query, name: undefined };
    if (this.getTransactionStatus() !== 'I') return this.query<Row>(unnamedQuery);
    if (BEGIN_PATTERN.test(query.text)) return this.query<Row>(this.addLocalSettings(query.text));
    return this.sendInTransaction(unnamedQuery);
  }

  /** Pipelines BEGIN, `query` and COMMIT in one write, so they take one round trip. */
  private async sendInTransaction<Row extends QueryResultRow>(
    query: QueryConfig,
  ): Promise<QueryResult<Row>> {
    const { stream } = this.connection;
    stream.cork();
    const results = Promise.all([
      this.query(this.addLocalSettings(BEGIN_SINGLE_STATEMENT)),
      this.query<Row>(query),
      this.query('COMMIT'),
    ]);
    stream.uncork();
    return (await results)[1];
  }

  /** If `beginSql` has an isolation level, it comes later and so takes precedence. */
  private addLocalSettings(beginSql: string): string {
    const assignments = this.settings.map((setting) => `SET LOCAL ${setting}`).join('; ');
    return beginSql.replace(
      BEGIN_PATTERN,
      (_match, modes: string) => `BEGIN ISOLATION LEVEL READ COMMITTED${modes}; ${assignments}`,
    );
  }
}
