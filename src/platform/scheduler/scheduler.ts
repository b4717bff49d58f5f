import { setMaxListeners } from 'node:events';
import { Inject, Injectable } from '@nestjs/common';
import { getErrorMessage, Problem } from '../../common/problem.js';
import { LOGGER, type Logger } from '../telemetry/logger.js';
import { Clock } from './clock.js';
import { ScheduledTask } from './scheduled-task.js';

/** Runs background jobs while the server listens. `KeyedSchedule` adds a task for each key. */
@Injectable()
export class Scheduler {
  private readonly jobs: BackgroundJob[] = [];
  private readonly shutdownController = new AbortController();
  /** Aborted when the server begins to shut down. */
  readonly signal = this.shutdownController.signal;

  constructor(
    readonly clock: Clock,
    @Inject(LOGGER) readonly logger: Logger,
  ) {
    setMaxListeners(0, this.signal);
  }

  repeat(name: string, intervalMs: number, work: () => unknown): void {
    this.jobs.push(new BackgroundJob(this, name, intervalMs, work));
  }

  start(): void {
    for (const job of this.jobs) job.scheduleRun(0);
  }

  /** Waits for the jobs in progress. */
  async stop(): Promise<void> {
    this.shutdownController.abort();
    await Promise.all(this.jobs.map(async (job) => job.cancel()));
  }
}

/** Logs the first of consecutive failures, and the recovery. */
class BackgroundJob extends ScheduledTask {
  private isFailing = false;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly name: string,
    private readonly intervalMs: number,
    private readonly work: () => unknown,
  ) {
    super(scheduler.clock);
  }

  protected async run(): Promise<number> {
    const { name: job, intervalMs } = this;
    const { logger } = this.scheduler;
    try {
      await this.work();
      if (this.isFailing) logger.info({ job }, `Background job "${job}" recovered.`);
      this.isFailing = false;
    } catch (error) {
      if (this.isFailing || !this.isActive) return intervalMs;
      this.isFailing = true;
      const message = `Background job "${job}" failed; retrying in ${intervalMs} ms.`;
      if (!(error instanceof Problem)) logger.error({ job, err: error }, message);
      else logger.warn({ job, cause: getErrorMessage(error.cause ?? error) }, message);
    }
    return intervalMs;
  }
}
