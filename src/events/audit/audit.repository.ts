import { Injectable } from '@nestjs/common';
import { deduplicate } from '../../common/collections.js';
import { DEFAULT_NAMESPACE } from '../../domain/agents/namespace.js';
import type { Change } from '../../platform/change-log/change.js';
import { Database } from '../../platform/database/database.js';
import type { Statement } from '../../platform/database/sql.js';
import { selectOwnedChanges, type ChangeOwners } from './ownership.js';

/** A selective filter returns a short page and a cursor, instead of scanning the whole table. */
const MAX_SCANNED_PER_PAGE = 50_000;
/** Lower, because the `owner` filter parses the edits of the changes that it scans. */
const MAX_SCANNED_PER_OWNER_PAGE = 10_000;
/** Large changes also end a page early. One change can contain thousands of instances. */
const MAX_BYTES_PER_PAGE = 2 * 1024 * 1024;

/**
 * The statements are unnamed, so Postgres plans each for its parameter values and can use an index.
 * The equality lets it read a single subject's changes in index order.
 */
const INDEXED_CONDITIONS = `
  ($1::text[] IS NULL OR (cardinality($1) = 1 AND subject = $1[1]) OR (cardinality($1) > 1 AND subject = ANY($1)))
  AND ($2::bigint IS NULL OR seq < $2)`;

/** The SQL equivalent of `describeSubject`. */
const NAMESPACE = `
  CASE kind
    WHEN 'agent' THEN CASE WHEN subject LIKE '%/%' THEN split_part(subject, '/', 1) ELSE '${DEFAULT_NAMESPACE}' END
    WHEN 'namespace' THEN subject
    ELSE CASE WHEN edits #>> '{0,after}' IS NULL THEN edits #>> '{0,before,namespace}' ELSE edits #>> '{0,after,namespace}' END
  END`;

/** Only these actions can change an owner. The agent's own record is always the first edit. */
const MAY_CHANGE_OWNER = `action LIKE 'agent.%'`;

const SELECT_SCAN_BOUND: Statement = {
  text: `SELECT seq, at FROM changes WHERE ${INDEXED_CONDITIONS} ORDER BY seq DESC OFFSET $3 LIMIT 1`,
};

const SELECT_CHANGE_OWNERS: Statement = {
  text: `
    SELECT seq, subject,
      CASE WHEN ${MAY_CHANGE_OWNER} THEN edits #>> '{0,before,owner}' END AS "ownerBefore",
      CASE WHEN ${MAY_CHANGE_OWNER} THEN edits #>> '{0,after,owner}' END AS "ownerAfter"
    FROM changes WHERE ${INDEXED_CONDITIONS} AND seq >= $3 AND kind = 'agent' AND ${NAMESPACE} = $4
    ORDER BY seq DESC`,
};

/** The owner of each of the agents $1, as of the change $2. */
const SELECT_OWNERS_AT: Statement = {
  text: `
    SELECT key, coalesce(
      (
        SELECT edits #>> '{0,before,owner}' FROM changes
        WHERE subject = key AND seq > $2 AND kind = 'agent' AND ${MAY_CHANGE_OWNER} AND edits #>> '{0,table}' = 'agents'
        ORDER BY seq LIMIT 1
      ),
      (SELECT owner FROM agents WHERE id = key)
    ) AS owner
    FROM unnest($1::text[]) AS key`,
};

const SELECT_PAGE: Statement = {
  text: `
    SELECT * FROM (
      SELECT *, lead(true) OVER newest AS "hasMore",
        sum(octet_length(edits::text)) OVER (newest ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS "bytesBefore"
      FROM changes
      WHERE ${INDEXED_CONDITIONS} AND seq >= $3
        AND ($4::text IS NULL OR kind = $4) AND ($5::text IS NULL OR actor = $5) AND ($6::text IS NULL OR action = $6)
        AND ($7::timestamptz IS NULL OR at >= $7) AND ($8::timestamptz IS NULL OR at < $8)
        AND ($9::text IS NULL OR ${NAMESPACE} = $9) AND ($10::bigint[] IS NULL OR seq = ANY($10))
      WINDOW newest AS (ORDER BY seq DESC)
      ORDER BY seq DESC LIMIT $11
    ) AS page
    WHERE coalesce("bytesBefore", 0) < ${MAX_BYTES_PER_PAGE} ORDER BY seq DESC`,
};

export interface ChangeFilter {
  /** Stored subjects. For an agent, that is its key. */
  subjects?: string[];
  beforeSeq?: number;
  kind?: string;
  actor?: string;
  action?: string;
  since?: Date;
  until?: Date;
  namespace?: string;
  /** Selects the changes to the agents that this owner had in `namespace` at the time. */
  owner?: string;
  limit: number;
}

export interface ChangePage {
  changes: Change[];
  /** The `beforeSeq` of the next page. Undefined on the last one. */
  nextSeq?: number;
}

@Injectable()
export class AuditRepository {
  constructor(private readonly database: Database) {}

  async listChanges(filter: ChangeFilter): Promise<ChangePage> {
    const { subjects, beforeSeq, kind, actor, action, since, until, namespace, owner } = filter;
    const unindexedFilters = [kind, actor, action, since, until, namespace];
    const maxScanned = owner === undefined ? MAX_SCANNED_PER_PAGE : MAX_SCANNED_PER_OWNER_PAGE;
    const [scanBound] = unindexedFilters.some((value) => value !== undefined)
      ? await this.database.query<Pick<Change, 'seq' | 'at'>>(SELECT_SCAN_BOUND, [
          subjects,
          beforeSeq,
          maxScanned,
        ])
      : [];
    const range = [subjects, beforeSeq, scanBound?.seq ?? 0];
    const changes = await this.database.query<Change & { hasMore: true | null }>(SELECT_PAGE, [
      ...range,
      ...unindexedFilters,
      owner === undefined ? undefined : await this.listOwnedSeqs(owner, [...range, namespace]),
      filter.limit,
    ]);

    const isBoundInRange = scanBound && (!since || new Date(scanBound.at) >= since);
    const last = changes.at(-1)?.hasMore ? changes.at(-1) : isBoundInRange ? scanBound : undefined;
    return { changes, nextSeq: last?.seq };
  }

  /** The owner of each agent as of the change `seq`, or null if it did not exist. */
  async readOwnersAt(agentKeys: string[], seq: number): Promise<Map<string, string | null>> {
    const rows = await this.database.query<{ key: string; owner: string | null }>(
      SELECT_OWNERS_AT,
      [agentKeys, seq],
    );
    return new Map(rows.map(({ key, owner }) => [key, owner]));
  }

  private async listOwnedSeqs(owner: string, parameters: unknown[]): Promise<number[]> {
    const changes = await this.database.query<ChangeOwners>(SELECT_CHANGE_OWNERS, parameters);
    if (!changes[0]) return [];
    const agentKeys = deduplicate(changes.map(({ subject }) => subject));
    return selectOwnedChanges(owner, changes, await this.readOwnersAt(agentKeys, changes[0].seq));
  }
}
