import { Injectable } from '@nestjs/common';
import type { Caller } from '../../auth/caller.js';
import { Batcher } from '../../common/batcher.js';
import type { Problem } from '../../common/problem.js';
import { toPrintable } from '../../common/text.js';
import { Database } from '../../platform/database/database.js';
import type { Prisma, Refusal as Row } from '../../platform/database/generated/client.js';
import { Replicas } from '../../platform/cluster/replicas.js';
import type { Statement } from '../../platform/database/sql.js';
import type { Refusal } from './registration.schemas.js';
import {
  ALL_NAMESPACES,
  DEFAULT_NAMESPACE,
  getAgentId,
  getNamespace,
  toAgentKey,
  type NamespaceSelection,
} from '../../domain/agents/namespace.js';

const MAX_LISTED = 100;
const RETENTION_PERIOD = '7 days';
const PRUNE_INTERVAL_MS = 60_000;

const UPSERT_REJECTIONS: Statement = {
  name: 'store-refusals',
  text: `
    INSERT INTO refusals
    SELECT DISTINCT ON (owner, "agentId") owner, "agentId", now(), caller, code, detail, field
    FROM json_populate_recordset(NULL::refusals, $1) WITH ORDINALITY ORDER BY owner, "agentId", ordinality DESC
    ON CONFLICT (owner, "agentId") DO UPDATE SET
      (at, caller, code, detail, field) = (now(), EXCLUDED.caller, EXCLUDED.code, EXCLUDED.detail, EXCLUDED.field)`,
};

const PRUNE_REJECTIONS: Statement = {
  text: `
    DELETE FROM refusals WHERE (owner, "agentId") IN (
      SELECT owner, "agentId" FROM (SELECT *, row_number() OVER (PARTITION BY owner, substring("agentId" FROM '^.*/') ORDER BY at DESC) AS age FROM refusals) AS aged
      WHERE age > ${MAX_LISTED} OR at < now() - interval '${RETENTION_PERIOD}'
    )`,
};

/** The last rejected registration of each agent, since the agent's own startup log is often not monitored. */
@Injectable()
export class RejectionsRepository {
  private readonly writes = new Batcher<Omit<Row, 'at'>, void>(
    async (rows) => {
      await this.database.query(UPSERT_REJECTIONS, [JSON.stringify(rows)]);
      return [];
    },
    { maxBatchWeight: 500, maxQueueSize: 5000 },
  );

  constructor(
    private readonly database: Database,
    replicas: Replicas,
  ) {
    replicas.repeatOnOne('prune rejections', PRUNE_INTERVAL_MS, () =>
      database.query(PRUNE_REJECTIONS),
    );
  }

  /** Ignores a write failure, so that the caller still receives the registration's own error. */
  async record(
    { id: caller, owner }: Caller,
    agentId: string,
    { code, message, field }: Problem,
  ): Promise<void> {
    const row = {
      owner,
      agentId,
      caller,
      code,
      detail: toPrintable(message),
      field: field === undefined ? null : toPrintable(field),
    };
    await this.writes.add(row).catch(() => undefined);
  }

  /** Sorted by `at`, descending. */
  async list(
    namespaces: NamespaceSelection,
    filter: { owner?: string; agentId?: string },
  ): Promise<Refusal[]> {
    const toCondition = (namespace: string): Prisma.RefusalWhereInput =>
      namespace === DEFAULT_NAMESPACE
        ? { NOT: { agentId: { contains: '/' } } }
        : { agentId: { startsWith: toAgentKey(namespace, '') } };
    const where = {
      ...filter,
      OR: namespaces === ALL_NAMESPACES ? undefined : namespaces.map(toCondition),
    };
    const rows = await this.database.orm(({ refusal }) =>
      refusal.findMany({ where, orderBy: { at: 'desc' }, take: MAX_LISTED }),
    );
    return rows.map(({ owner, agentId, at, caller, code, detail, field }) => ({
      at: at.toISOString(),
      agent: getAgentId(agentId) || undefined,
      namespace: getNamespace(agentId),
      owner,
      caller,
      code,
      detail,
      field: field ?? undefined,
    }));
  }
}
