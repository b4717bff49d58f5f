import { Inject, Injectable } from '@nestjs/common';
import { Batcher } from '../../common/batcher.js';
import { forEachYielding, TimeSlice } from '../../common/time-slice.js';
import { LOGGER, type Logger } from '../telemetry/logger.js';
import { Scheduler } from '../scheduler/scheduler.js';
import { Database } from '../database/database.js';
import { toUnavailableError } from '../database/errors.js';
import type { Sql, Statement } from '../database/sql.js';
import type { Change, Collection, Position, StateChange } from './change.js';
import { readChangesAfter } from './read.js';
import { createCommitId } from './commit-id.js';

const POLL_INTERVAL_MS = 250;
const STALE_AFTER_MS = 2000;
const CHANGES_PER_READ = 500;
const MAX_WAITING_READERS = 10_000;

const READ_HEAD: Statement = { text: 'SELECT seq, stamp FROM log_head JOIN changes USING (seq)' };

/**
 * If a change that a replica has applied is missing and was not pruned, a backup was restored. The
 * sequence then continues after that change, so that no `seq` that clients have seen is reused.
 */
const MARK_RESTORE: Statement = {
  text: `
    WITH head AS (
      UPDATE log_head SET seq = greatest(seq, $1) + 1 WHERE $1 >= "completeFrom" RETURNING seq
    )
    INSERT INTO changes (seq, stamp, action, kind, subject, edits)
    SELECT seq, $2, 'log.restored', 'log', '', '[]' FROM head`,
};

/**
 * Replicates the database into the collections: loads a snapshot, then applies each change in
 * order.
 */
@Injectable()
export class LogFollower {
  private readonly collections = new Map<string, Collection>();
  private currentPosition?: Position;
  private confirmedAt = 0;
  /** Concurrent callers share a read, but never one that started before their call. */
  private readonly readBatcher = new Batcher<void, void>(
    async (callers) => {
      if (!(await this.readToEnd(this.database))) {
        await this.database.query(MARK_RESTORE, [this.position.seq, createCommitId()]);
        await this.load();
      }
      // A read-only server may no longer receive the primary's changes.
      if (!this.database.isReadOnly) this.confirmedAt = performance.now();
      return callers;
    },
    { maxBatchWeight: MAX_WAITING_READERS, maxQueueSize: MAX_WAITING_READERS },
  );

  constructor(
    private readonly database: Database,
    scheduler: Scheduler,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    scheduler.repeat('follow the log', POLL_INTERVAL_MS, () => this.catchUp());
  }

  get isLoaded(): boolean {
    return this.currentPosition !== undefined;
  }

  get position(): Position {
    if (!this.currentPosition)
      throw new Error('Cannot read the log position before load() has completed');
    return this.currentPosition;
  }

  /** Seconds since this replica was last confirmed up to date, or 0 within `STALE_AFTER_MS`. */
  get staleSeconds(): number {
    const ageMs = performance.now() - this.confirmedAt;
    return ageMs > STALE_AFTER_MS ? Math.round(ageMs / 1000) : 0;
  }

  addCollection<State>(collection: Collection<State>): void {
    this.collections.set(collection.kind, collection);
  }

  /** Resolves once every change committed before the call is applied in memory. */
  catchUp(): Promise<void> {
    return this.readBatcher.add();
  }

  /** Calls `lookup`. If it returns undefined, catches up with the log and calls it again. */
  async find<T>(lookup: () => T | undefined): Promise<T | undefined> {
    const found = lookup();
    if (found !== undefined) return found;
    await this.catchUp();
    return lookup();
  }

  async load(): Promise<void> {
    const { head, replacements } = await this.database.transaction(async (sql) => {
      const [position] = await sql.query<Position>(READ_HEAD);
      if (!position)
        throw toUnavailableError(
          new Error('The change log is empty; a restore may be in progress.'),
        );
      const pendingReplacements: (() => void)[] = [];
      for (const collection of this.collections.values())
        pendingReplacements.push(await collection.load(sql));
      return { head: position, replacements: pendingReplacements };
    }, 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY');

    if (this.currentPosition)
      this.logger.warn(
        { from: this.currentPosition, to: head },
        'Reloaded the snapshot: the change log does not continue from the last applied position',
      );
    this.currentPosition = head;
    this.confirmedAt = performance.now();
    for (const replace of replacements) replace();
  }

  /** Applies all remaining changes. Returns false if the log does not continue from `position`. */
  async readToEnd(sql: Sql): Promise<boolean> {
    for (;;) {
      const page = await readChangesAfter(sql, this.position, CHANGES_PER_READ);
      if (!page) return false;
      await forEachYielding(
        page.changes,
        (change) => this.apply(change),
        TimeSlice.createHighPriority(),
      );
      if (!page.hasMore) return true;
    }
  }

  /** Applies the change that follows `position`. Ignores a change that is already applied. */
  apply(change: Change, planned?: StateChange): void {
    if (change.seq <= this.position.seq) return;
    this.currentPosition = { seq: change.seq, stamp: change.stamp };
    this.collections.get(change.kind)?.apply(change, planned);
  }
}
