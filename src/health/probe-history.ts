import { Injectable } from '@nestjs/common';
import type { InstanceRecord } from '../domain/agents/agent.js';
import { REPORTED_UNHEALTHY } from '../domain/agents/health.js';
import { Batcher } from '../common/batcher.js';
import { toPrintable } from '../common/text.js';
import { Scheduler } from '../platform/scheduler/scheduler.js';
import { CURRENT_TIME_BOUNDS, SECONDS_SINCE_GAP } from '../platform/cluster/clock.js';
import { Database } from '../platform/database/database.js';
import type { Probe, ProbeHour } from '../platform/database/generated/client.js';
import { Replicas } from '../platform/cluster/replicas.js';
import type { Statement } from '../platform/database/sql.js';
import type { InstanceHealth, LastProbe } from './health.schemas.js';
import type { ProbeResult } from './probe-runner.js';

const MAX_RECENT_PROBES = 60;
const RETENTION_HOURS = 24;
const FLUSH_INTERVAL_MS = 250;
const PRUNE_INTERVAL_MS = 60_000;
const BATCH_ROW_COUNT = 5000;

export type InstanceKey = Pick<InstanceRecord, 'agentId' | 'id'>;

/** An instance's probes since the last flush. */
type PendingResults = Omit<Probe, 'at' | 'times'> &
  Pick<ProbeHour, 'seconds' | 'upSeconds' | 'latencySum'> & { times: string[] };

type HistoryRow = Probe & { hours: (Omit<ProbeHour, 'hour'> & { hour: string })[] };

const buildAppendClause = (column: string): string =>
  `${column} = (probes.${column} || EXCLUDED.${column})[greatest(cardinality(probes.${column} || EXCLUDED.${column}) - ${MAX_RECENT_PROBES - 1}, 1):]`;

const STORE_RESULTS: Statement = {
  name: 'store-probes',
  text: `
    WITH pending AS (
      SELECT * FROM json_to_recordset($1) AS input_rows (
        "agentId" text, "instanceId" text, reason text, message text, "validFor" float8,
        times timestamptz[], passes boolean[], latencies int[], seconds float8, "upSeconds" float8, "latencySum" float8
      ) ORDER BY "agentId", "instanceId"
    ), hourly AS (
      INSERT INTO probe_hours AS existing
      SELECT "agentId", "instanceId", date_trunc('hour', now(), 'UTC'), seconds, "upSeconds", cardinality(array_positions(passes, true)), "latencySum" FROM pending
      ON CONFLICT ("agentId", "instanceId", hour) DO UPDATE SET
        seconds = existing.seconds + EXCLUDED.seconds, "upSeconds" = existing."upSeconds" + EXCLUDED."upSeconds",
        passes = existing.passes + EXCLUDED.passes, "latencySum" = existing."latencySum" + EXCLUDED."latencySum"
    )
    INSERT INTO probes SELECT "agentId", "instanceId", now(), reason, message, "validFor", times, passes, latencies FROM pending
    ON CONFLICT ("agentId", "instanceId") DO UPDATE SET
      at = now(), reason = EXCLUDED.reason, message = EXCLUDED.message, "validFor" = EXCLUDED."validFor",
      ${['times', 'passes', 'latencies'].map(buildAppendClause).join(', ')}`,
};

const READ_HISTORY: Statement = {
  name: 'read-probes',
  text: `
    SELECT probes.*, to_json(ARRAY(
      SELECT hourly FROM probe_hours AS hourly
      WHERE (hourly."agentId", hourly."instanceId") = (probes."agentId", probes."instanceId")
        AND seconds > 0 AND hour BETWEEN now() - interval '${RETENTION_HOURS} hours' AND clock_timestamp()
      ORDER BY hour
    )) AS hours
    FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS requested ("agentId", "instanceId", position)
    JOIN probes USING ("agentId", "instanceId") ORDER BY position`,
};

/**
 * True if `column` differs from now by more than `validFor`. It can be in the future after a
 * backward clock step.
 */
const isOutsideValidity = (column: string): string =>
  `abs(date_part('epoch', now() - ${column})) > "validFor"`;

/** No result is stale until `validFor` after an outage or a clock step. */
const FIND_STALE: Statement = {
  name: 'find-stale-instances',
  text: `
    SELECT instances."agentId", id FROM probes
    JOIN instances ON (instances."agentId", id) = (probes."agentId", "instanceId")
    WHERE "validFor" < ${SECONDS_SINCE_GAP} AND ${isOutsideValidity('at')} AND ${isOutsideValidity('since')}
      AND health <> 'unknown' AND coalesce(probe::text, '') NOT IN ('"none"', '"assume"')
    LIMIT ${BATCH_ROW_COUNT}`,
};

const DELETE_HISTORY: Statement = {
  text: `
    WITH hours AS (DELETE FROM probe_hours WHERE "agentId" = ANY ($1))
    DELETE FROM probes WHERE "agentId" = ANY ($1)`,
};

const PRUNE_HISTORY: Statement = {
  text: `
    WITH retained AS MATERIALIZED (
      SELECT tstzrange(earliest - interval '${RETENTION_HOURS} hours', latest + interval '${RETENTION_HOURS} hours') AS period
      FROM (${CURRENT_TIME_BOUNDS}) AS bounds
    ), hours AS (
      DELETE FROM probe_hours WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM probe_hours WHERE NOT hour <@ (SELECT period FROM retained) LIMIT ${10 * BATCH_ROW_COUNT}
      ))
    )
    DELETE FROM probes
    WHERE NOT tstzrange(at, at + "validFor" * interval '1 second', '[]') && (SELECT period FROM retained)`,
};

/** Stores probe results for all replicas to read. Writes are buffered and bypass the change log. */
@Injectable()
export class ProbeHistory {
  private pending = new Map<string, PendingResults>();
  private readonly deletedAgents = new Set<string>();
  /**
   * Serialised, or a flush could resolve while an earlier one is still writing its caller's
   * results.
   */
  private readonly flushes = new Batcher<void, void>(
    (callers) => this.storePending().then(() => callers),
    { maxBatchWeight: Infinity, maxQueueSize: Infinity },
  );

  constructor(
    private readonly database: Database,
    scheduler: Scheduler,
    replicas: Replicas,
  ) {
    scheduler.repeat('store probe results', FLUSH_INTERVAL_MS, () => this.flush());
    replicas.repeatOnOne('prune probe history', PRUNE_INTERVAL_MS, () =>
      database.query(PRUNE_HISTORY),
    );
  }

  /** `seconds` is the weight of `result` in the uptime, and `validFor` its TTL in seconds. */
  addResult(
    { agentId, id, reason }: InstanceRecord,
    result: ProbeResult,
    seconds: number,
    validFor: number,
  ): LastProbe {
    const { retryAfterMs: _, ...published } = result;
    const probe = {
      ...published,
      at: new Date().toISOString(),
      message: toPrintable(result.message),
    };
    const pending = this.pending.getOrInsertComputed(`${agentId}/${id}`, (): PendingResults => ({
      agentId,
      instanceId: id,
      reason: '',
      message: '',
      validFor,
      times: [],
      passes: [],
      latencies: [],
      seconds: 0,
      upSeconds: 0,
      latencySum: 0,
    }));
    pending.reason = result.reason;
    pending.message = probe.message;
    pending.validFor = validFor;
    pending.times.push(probe.at);
    pending.passes.push(result.passed);
    pending.latencies.push(result.latencyMs);
    pending.seconds += seconds;
    if (result.passed) {
      if (reason !== REPORTED_UNHEALTHY.reason) pending.upSeconds += seconds;
      pending.latencySum += result.latencyMs;
    }
    return probe;
  }

  /** Another owner may reuse `agentId`, and must not inherit the history. */
  deleteHistory(agentId: string): void {
    this.deletedAgents.add(agentId);
    for (const [key, pending] of this.pending)
      if (pending.agentId === agentId) this.pending.delete(key);
  }

  flush(): Promise<void> {
    return this.flushes.add();
  }

  /** Returns the instances whose status is not `unknown` although their last result has expired. */
  findStaleInstances(): Promise<InstanceKey[]> {
    return this.database.query<InstanceKey>(FIND_STALE);
  }

  /** Preserves the order of `instances`, and omits those that have not been probed. */
  async readHistory(instances: InstanceKey[]): Promise<(InstanceHealth & InstanceKey)[]> {
    if (instances.length === 0) return [];
    const rows = await this.database.query<HistoryRow>(READ_HISTORY, [
      instances.map(({ agentId }) => agentId),
      instances.map(({ id }) => id),
    ]);
    return rows.map(summariseHistory);
  }

  private async storePending(): Promise<void> {
    const deleted = [...this.deletedAgents];
    if (deleted.length > 0) await this.database.query(DELETE_HISTORY, [deleted]);
    for (const agentId of deleted) this.deletedAgents.delete(agentId);

    const rows = [...this.pending.values()];
    this.pending = new Map();
    for (let start = 0; start < rows.length; start += BATCH_ROW_COUNT) {
      await this.database.query(STORE_RESULTS, [
        JSON.stringify(rows.slice(start, start + BATCH_ROW_COUNT)),
      ]);
    }
  }
}

function summariseHistory(history: HistoryRow): InstanceHealth & InstanceKey {
  const { agentId, instanceId, reason, message, times, passes, latencies, hours } = history;
  const recent = times.map((at, index) => ({
    at: at.toISOString(),
    passed: passes[index] === true,
    latencyMs: latencies[index] ?? 0,
  }));
  const sumColumn = (column: 'seconds' | 'upSeconds'): number =>
    hours.reduce((sum, hour) => sum + hour[column], 0);
  return {
    agentId,
    id: instanceId,
    lastProbe: { ...(recent.at(-1) as (typeof recent)[number]), reason, message },
    uptime: hours.length > 0 ? sumColumn('upSeconds') / sumColumn('seconds') : null,
    recent,
    hours: hours.map(({ hour, seconds, upSeconds, passes: passed, latencySum }) => ({
      hour: new Date(hour).toISOString(),
      uptime: upSeconds / seconds,
      latencyMs: passed > 0 ? Math.round(latencySum / passed) : null,
    })),
  };
}
