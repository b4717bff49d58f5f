import { Problem } from '../../common/problem.js';
import { ScheduledTask } from './scheduled-task.js';
import type { Scheduler } from './scheduler.js';

const JITTER_FRACTION = 0.1;
/** Due times are rounded to this interval, since a separate wake-up for each run is expensive. */
const TICK_MS = 20;
const DELAY_AFTER_ERROR_MS = 5000;

/** Periodic work on a subject, such as an instance or a source. `State` persists between runs. */
export interface KeyedWork<Subject, State> {
  /** `isNew` is false if an existing subject was reassigned to this replica. */
  initialise(subject: Subject, isNew: boolean): { state: State; delayMs: number };
  /** True if the change from `before` to `after` requires `initialise` to be called again. */
  shouldRestart(before: Subject, after: Subject, state: State): boolean;
  /** Returns the delay until the next run, in milliseconds. */
  run(task: KeyedTask<Subject, State>): Promise<number>;
}

/** Keeps one task for each key that this replica owns. */
export class KeyedSchedule<Subject, State> {
  readonly tasks = new Map<string, KeyedTask<Subject, State>>();

  constructor(
    readonly work: KeyedWork<Subject, State>,
    readonly scheduler: Scheduler,
    private readonly ownership: { ownsKey(key: string): boolean },
  ) {
    scheduler.signal.addEventListener('abort', () => {
      for (const key of this.tasks.keys()) this.cancel(key);
    });
  }

  /** Starts, updates or restarts the task for `key`, or cancels it if another replica owns it. */
  assign(key: string, subject: Subject, isNew: boolean): void {
    if (this.scheduler.signal.aborted || !this.ownership.ownsKey(key)) return this.cancel(key);
    const existing = this.tasks.get(key);
    if (existing && !this.work.shouldRestart(existing.subject, subject, existing.state)) {
      existing.subject = subject;
      return;
    }
    this.cancel(key);
    const { state, delayMs } = this.work.initialise(subject, isNew);
    const task = new KeyedTask(this, key, subject, state);
    this.tasks.set(key, task);
    task.scheduleRun(delayMs);
  }

  /** Assigns each of `subjects`, and cancels each of `previousKeys` that is not among them. */
  assignAll(
    subjects: ReadonlyMap<string, Subject>,
    isNew: boolean,
    previousKeys: Iterable<string> = this.tasks.keys(),
  ): void {
    for (const [key, subject] of subjects) this.assign(key, subject, isNew);
    for (const key of previousKeys) if (!subjects.has(key)) this.cancel(key);
  }

  cancel(key: string): void {
    void this.tasks.get(key)?.cancel();
    this.tasks.delete(key);
  }
}

export class KeyedTask<Subject, State> extends ScheduledTask {
  /** `subject` is updated during a run if it changes. */
  constructor(
    private readonly schedule: KeyedSchedule<Subject, State>,
    private readonly key: string,
    public subject: Subject,
    readonly state: State,
  ) {
    super(schedule.scheduler.clock);
  }

  /** Jitter desynchronises tasks that started at the same time. */
  override scheduleRun(delayMs: number): void {
    const now = this.clock.now();
    const dueAt = now + delayMs * (1 + JITTER_FRACTION * (2 * Math.random() - 1));
    super.scheduleRun(Math.max(Math.round(Math.round(dueAt / TICK_MS) * TICK_MS - now), 0));
  }

  protected async run(): Promise<number> {
    const { work, scheduler } = this.schedule;
    try {
      return await work.run(this);
    } catch (error) {
      // A database outage is logged once, by the background jobs that monitor it.
      if (this.isActive && !(error instanceof Problem))
        scheduler.logger.error(
          { err: error, task: this.key },
          `Task "${this.key}" failed; retrying in ${DELAY_AFTER_ERROR_MS} ms.`,
        );
      return DELAY_AFTER_ERROR_MS;
    }
  }
}
