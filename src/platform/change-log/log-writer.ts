import { Inject, Injectable } from '@nestjs/common';
import { Batcher } from '../../common/batcher.js';
import { Settings } from '../config/settings.js';
import { LOGGER, type Logger } from '../telemetry/logger.js';
import { Database } from '../database/database.js';
import { isDataError } from '../database/errors.js';
import type { Sql } from '../database/sql.js';
import type { Command, CommandResult, StateChange } from './change.js';
import { commitBatch, type CommitResult } from './commit.js';
import { LogFollower } from './log-follower.js';
import { planBatch, type Plan } from './plan.js';
import { createCommitId } from './commit-id.js';

/** A batch is planned, applied and resolved synchronously, so its size bounds event loop delay. */
const BYTES_PER_COMMAND = 8192;
const MAX_BATCH_BYTES = 1024 * 1024;
/** A queued registration holds its request body, its card's text and the card's profile. */
const QUEUED_BYTES = { perCommand: 1024, perStoredByte: 4 };
/** On a fully loaded replica, one commit for each change would halve the lookup throughput. */
const MAX_BATCH_DELAY_MS = 30;
const MAX_OPTIMISTIC_ATTEMPTS = 3;
/** Postgres ends the session of a replica that is idle for 1 s while it holds the log lock. */
const BEGIN_LOCKED = `BEGIN; SET LOCAL idle_in_transaction_session_timeout = '1s'; SELECT FROM log_head FOR UPDATE`;

interface CommittedBatch extends Plan, CommitResult {
  commitId: string;
}

/**
 * The only write path for replicated state. Commands are planned in memory and committed in
 * batches. Each resolves once it is durable and applied on this replica.
 */
@Injectable()
export class LogWriter {
  private readonly batcher: Batcher<Command, CommandResult>;

  constructor(
    private readonly database: Database,
    private readonly follower: LogFollower,
    @Inject(LOGGER) private readonly logger: Logger,
    { memory }: Settings,
  ) {
    this.batcher = new Batcher((commands) => this.runWithBisection(commands), {
      maxBatchWeight: MAX_BATCH_BYTES,
      maxQueueSize: memory.writeQueueBytes,
      maxDeferMs: MAX_BATCH_DELAY_MS,
      getWeight: ({ bytes = 0, stateBytes = 0 }) => Math.max(bytes + stateBytes, BYTES_PER_COMMAND),
      getSize: ({ bytes = 0 }) => QUEUED_BYTES.perCommand + QUEUED_BYTES.perStoredByte * bytes,
      getShareKey: ({ shareKey }) => shareKey,
    });
  }

  submit<State>(command: Command<State>): Promise<CommandResult<State>> {
    return this.batcher.add(command) as Promise<CommandResult<State>>;
  }

  /** Plans `command` on the state in memory, without committing. Throws if it is rejected. */
  dryRun<State>(command: Command<State>): StateChange<State> {
    const [decision] = planBatch([command], new Date().toISOString()).decisions;
    if (decision instanceof Error) throw decision;
    return decision as StateChange<State>;
  }

  waitUntilIdle(): Promise<void> {
    return this.batcher.waitUntilIdle();
  }

  /** On a data error, bisects `commands` until only the command with the invalid value fails. */
  private async runWithBisection(commands: Command[]): Promise<(CommandResult | Error)[]> {
    try {
      return await this.runBatch(commands);
    } catch (error) {
      if (commands.length === 1 || !isDataError(error)) return commands.map(() => error as Error);
      const middle = Math.ceil(commands.length / 2);
      const firstResults = await this.runWithBisection(commands.slice(0, middle));
      return [...firstResults, ...(await this.runWithBisection(commands.slice(middle)))];
    }
  }

  private async runBatch(commands: Command[]): Promise<(CommandResult | Error)[]> {
    for (let attempt = 1; ; attempt++) {
      const committed = await (attempt <= MAX_OPTIMISTIC_ATTEMPTS
        ? this.tryCommit(this.database, commands, attempt > 1)
        : this.tryCommitLocked(commands));
      if (committed) {
        await this.applyCommitted(committed);
        return committed.decisions.map((decision) =>
          decision instanceof Error ? decision : { committedAt: committed.at, ...decision },
        );
      }
      await this.follower.catchUp();
    }
  }

  private async tryCommit(
    sql: Sql,
    commands: Command[],
    isCaughtUp: boolean,
  ): Promise<CommittedBatch | undefined> {
    const basePosition = this.follower.position;
    const plan = planBatch(commands, new Date().toISOString(), isCaughtUp);
    const commitId = createCommitId();
    const result = await commitBatch(sql, { basePosition, commitId, ...plan });
    return result && { commitId, ...plan, ...result };
  }

  /**
   * Takes the log lock, so that a replica that continuously changes a subject cannot starve this
   * one.
   */
  private tryCommitLocked(commands: Command[]): Promise<CommittedBatch | undefined> {
    return this.database.transaction(
      async (sql) =>
        (await this.follower.readToEnd(sql)) ? this.tryCommit(sql, commands, true) : undefined,
      BEGIN_LOCKED,
    );
  }

  private async applyCommitted({
    changes,
    previousSeq,
    commitId,
    at,
  }: CommittedBatch): Promise<void> {
    if (changes.length === 0) return;
    for (const [index, { actor, action, subject }] of changes.entries())
      this.logger.info({ seq: previousSeq + index + 1, subject, actor }, action);

    if (this.follower.position.seq < previousSeq) return this.follower.catchUp();
    for (const [index, planned] of changes.entries()) {
      const { actor, action, kind, subject, edits } = planned;
      const seq = previousSeq + index + 1;
      this.follower.apply(
        { seq, stamp: commitId, at, actor, action, kind, subject, edits },
        planned,
      );
    }
  }
}
