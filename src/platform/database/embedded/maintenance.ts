import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { QueryResultRow } from 'pg';
import { MIB } from '../../../common/units.js';
import type { Scheduler } from '../../scheduler/scheduler.js';
import type { Sql, Statement } from '../sql.js';
import { allocateReserve, getFreeBytes, releaseReserveIfDiskFull } from './disk-space.js';
import {
  hasSpaceForCompaction,
  hasSpaceForVacuum,
  isAnalyzeDue,
  isBloated,
  isCheckpointDue,
  isVacuumDue,
  type RelationStatistics,
  type WalStatus,
} from './maintenance-policy.js';
import {
  buildLiveBytesEstimate,
  buildLiveBytesScan,
  READ_LARGE_TABLES,
  READ_RELATION_STATISTICS,
  READ_WAL_STATUS,
  type LargeTable,
} from './maintenance-queries.js';

const CHECKPOINT_POLL_MS = 500;
const VACUUM_POLL_MS = 2000;
const COMPACTION_POLL_MS = 30_000;
/** Lets a request that consists of several queries finish between two steps. */
const STEP_DELAY_MS = 50;
const PAGES_PER_SCAN = 1024;

interface CompactionLimits {
  maxTotalBytes: number;
  maxLiveBytes: number;
}

/** VACUUM FULL occupies the only connection. A table over these limits waits for the next startup. */
const ONLINE_LIMITS: CompactionLimits = {
  maxTotalBytes: 128 * MIB,
  maxLiveBytes: 8 * MIB,
};
const STARTUP_LIMITS: CompactionLimits = { maxTotalBytes: Infinity, maxLiveBytes: Infinity };

/**
 * The checkpointer and the autovacuum that PGlite lacks. Each step is one statement on one relation,
 * and queues for the single connection like any other query.
 */
export class Maintenance {
  /** Runs a function while no step is running. */
  readonly runExclusively = pLimit(1);
  private readonly analyzedAt = new Map<string, number>();
  private checkpointedAt = performance.now();
  /** Set once requests share the connection. */
  private shutdownSignal?: AbortSignal;

  /** `directory` is on the cluster's file system, and contains the reserve file. */
  constructor(
    private readonly sql: Sql,
    private readonly directory: string,
  ) {}

  /** Runs all pending maintenance before the server listens, with no limit on a step's duration. */
  async runAtStartup(): Promise<void> {
    await this.compactTables(STARTUP_LIMITS);
    await this.vacuumRelations({ includeIdle: true });
    await allocateReserve(this.directory);
  }

  schedule(scheduler: Scheduler): void {
    this.shutdownSignal = scheduler.signal;
    scheduler.repeat('checkpoint', CHECKPOINT_POLL_MS, () => this.checkpointIfDue());
    scheduler.repeat('vacuum', VACUUM_POLL_MS, () => this.vacuumRelations({ includeIdle: false }));
    scheduler.repeat('compact tables', COMPACTION_POLL_MS, () => this.compactTables(ONLINE_LIMITS));
  }

  private get freeBytes(): number {
    return getFreeBytes(this.directory);
  }

  private checkpointIfDue(): Promise<void> {
    return this.runExclusively(async () => {
      const [wal] = (await this.sql.query<WalStatus>(READ_WAL_STATUS)) as [WalStatus];
      if (!isCheckpointDue(wal, this.freeBytes, performance.now() - this.checkpointedAt)) return;
      await releaseReserveIfDiskFull(this.directory);
      await this.sql.query({ text: 'CHECKPOINT' });
      this.checkpointedAt = performance.now();
      await allocateReserve(this.directory);
    });
  }

  private async vacuumRelations({ includeIdle }: { includeIdle: boolean }): Promise<void> {
    const relations = await this.sql.query<RelationStatistics>(READ_RELATION_STATISTICS, [
      includeIdle,
    ]);
    const failures: unknown[] = [];
    for (const relation of relations) {
      // One relation's failure, such as ENOSPC in its free space map, must not starve the others.
      await this.vacuumIfDue(relation).catch((error: unknown) => failures.push(error));
    }
    if (failures.length > 0) throw failures[0];
  }

  private async vacuumIfDue(relation: RelationStatistics): Promise<void> {
    const { name } = relation;
    if (isVacuumDue(relation) && hasSpaceForVacuum(relation, this.freeBytes)) {
      await this.runStep({ text: `VACUUM (PROCESS_TOAST false) ${name}` });
    }
    if (isAnalyzeDue(relation, performance.now() - (this.analyzedAt.get(name) ?? -Infinity))) {
      await this.runStep({ text: `ANALYZE ${name}` });
      this.analyzedAt.set(name, performance.now());
    }
  }

  /** Plain VACUUM makes space reusable, but returns only a file's empty tail to the file system. */
  private async compactTables({ maxTotalBytes, maxLiveBytes }: CompactionLimits): Promise<void> {
    for (const table of await this.sql.query<LargeTable>(READ_LARGE_TABLES)) {
      if (table.totalBytes > maxTotalBytes) continue;
      const shouldCompact = (liveBytes: number): boolean =>
        liveBytes <= maxLiveBytes &&
        isBloated(table.totalBytes, liveBytes) &&
        hasSpaceForCompaction(liveBytes, this.freeBytes);
      if (
        shouldCompact(await this.queryLiveBytes(buildLiveBytesEstimate(table))) &&
        shouldCompact(await this.measureLiveBytes(table))
      ) {
        await this.runStep({ text: `VACUUM FULL ${table.name}` });
      }
    }
  }

  /**
   * The scan also sets hint bits, which logs page images. Here checkpoints recycle that WAL between
   * page ranges. VACUUM FULL alone would need as much WAL as the bloated table's size.
   */
  private async measureLiveBytes(table: LargeTable): Promise<number> {
    let liveBytes = 0;
    for (let page = 0; page < table.pageCount; page += PAGES_PER_SCAN) {
      liveBytes += await this.queryLiveBytes(
        buildLiveBytesScan(table, page, page + PAGES_PER_SCAN),
      );
    }
    return liveBytes;
  }

  private async queryLiveBytes(statement: Statement): Promise<number> {
    const [row] = await this.runStep<{ liveBytes: number }>(statement);
    return row?.liveBytes ?? Infinity;
  }

  /** Returns no rows, and runs nothing, once the server is shutting down. */
  private async runStep<Row extends QueryResultRow>(statement: Statement): Promise<Row[]> {
    if (this.shutdownSignal?.aborted) return [];
    const rows = await this.runExclusively(() => this.sql.query<Row>(statement));
    await this.checkpointIfDue();
    if (this.shutdownSignal) await sleep(STEP_DELAY_MS);
    return rows;
  }
}
