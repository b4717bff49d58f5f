import pLimit, { type LimitFunction } from 'p-limit';
import { getErrorMessage } from '../../common/problem.js';
import { KeyedSchedule, type KeyedTask } from '../../platform/scheduler/keyed-schedule.js';
import type { Scheduler } from '../../platform/scheduler/scheduler.js';
import type { Target } from './service-plan.js';

/** The longest interval between attempts, and the interval between checks of a registered target. */
export const RESYNC_INTERVAL_SECONDS = 10;
const MIN_RETRY_DELAY_MS = 250;
const MAX_CONCURRENCY = 64;
/** One team's unreachable pods must not use every slot until their timeouts. */
const MAX_CONCURRENCY_PER_OWNER = 16;

export interface Registrar {
  isRegistered(target: Target): boolean;
  register(target: Target, isActive: () => boolean): Promise<void>;
}

interface Attempts {
  hasRun: boolean;
  failureCount: number;
  error?: string;
}

/** One task for each target, so that a slow or rejected pod delays no other. */
export class RegistrationSchedule {
  private readonly schedule: KeyedSchedule<Target, Attempts>;
  private readonly limit = pLimit(MAX_CONCURRENCY);
  private readonly limitByOwner = new Map<string, LimitFunction>();

  constructor(
    private readonly registrar: Registrar,
    scheduler: Scheduler,
  ) {
    this.schedule = new KeyedSchedule<Target, Attempts>(
      {
        initialise: () => ({ state: { hasRun: false, failureCount: 0 }, delayMs: 0 }),
        shouldRestart: (before, after) => before.capabilities.join() !== after.capabilities.join(),
        run: (task) => this.runTask(task),
      },
      scheduler,
      { ownsKey: () => true },
    );
  }

  /** Cancels those of `previousLeaseIds` that are not in `targets`. The default is all. */
  assignTargets(targets: ReadonlyMap<string, Target>, previousLeaseIds?: Iterable<string>): void {
    this.schedule.assignAll(targets, true, previousLeaseIds);
  }

  getError({ leaseId }: Target): string | undefined {
    return this.schedule.tasks.get(leaseId)?.state.error;
  }

  hasRunAllTasks(): boolean {
    return this.schedule.tasks.values().every(({ state }) => state.hasRun);
  }

  private async runTask(task: KeyedTask<Target, Attempts>): Promise<number> {
    const { state } = task;
    try {
      if (!this.registrar.isRegistered(task.subject)) await this.registerWithinLimits(task);
      Object.assign(state, { hasRun: true, failureCount: 0, error: undefined });
      return RESYNC_INTERVAL_SECONDS * 1000;
    } catch (error) {
      Object.assign(state, { hasRun: true, error: getErrorMessage(error) });
      return Math.min(
        MIN_RETRY_DELAY_MS * 2 ** state.failureCount++,
        RESYNC_INTERVAL_SECONDS * 1000,
      );
    }
  }

  private async registerWithinLimits(task: KeyedTask<Target, Attempts>): Promise<void> {
    const ownerLimit = this.limitByOwner.getOrInsertComputed(task.subject.owner, () =>
      pLimit(MAX_CONCURRENCY_PER_OWNER),
    );
    await ownerLimit(() =>
      this.limit(async () => {
        if (task.isActive) await this.registrar.register(task.subject, () => task.isActive);
      }),
    );
  }
}
