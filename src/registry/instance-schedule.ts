import { diffItems } from '../common/diff.js';
import { forEachYielding } from '../common/time-slice.js';
import type { Replicas } from '../platform/cluster/replicas.js';
import {
  KeyedSchedule,
  type KeyedTask,
  type KeyedWork,
} from '../platform/scheduler/keyed-schedule.js';
import type { Scheduler } from '../platform/scheduler/scheduler.js';
import type { AgentChangeEvent, AgentRegistry } from './agent-registry.js';
import type { InstanceView } from './agent-view.js';
import { getInstanceId } from './view-update.js';

export interface PeriodicTask<TaskState> extends KeyedWork<InstanceView, TaskState> {
  /** Whether it also runs for instances that an admission rule excludes from discovery. */
  readonly includesExcluded?: boolean;
  appliesTo(instance: InstanceView): boolean;
}

export type TaskRun<TaskState> = KeyedTask<InstanceView, TaskState>;

/** Runs a periodic task for each applicable instance that this replica owns. */
export class InstanceSchedule<TaskState> extends KeyedSchedule<InstanceView, TaskState> {
  constructor(
    override readonly work: PeriodicTask<TaskState>,
    private readonly registry: AgentRegistry,
    replicas: Replicas,
    scheduler: Scheduler,
  ) {
    super(work, scheduler, replicas);
    registry.on('change', (event) => this.handleChange(event));
    registry.on('load', () => void this.reassignTasks());
    replicas.on('change', () => void this.reassignTasks());
  }

  getTask(instance: InstanceView): TaskRun<TaskState> | undefined {
    return this.tasks.get(getTaskKey(instance));
  }

  runNow(instance: InstanceView): void {
    this.getTask(instance)?.runNow();
  }

  private handleChange({ before, after, instances }: AgentChangeEvent): void {
    const changes = this.work.includesExcluded
      ? instances.concat(
          diffItems(before?.excludedInstances, after?.excludedInstances, getInstanceId),
        )
      : instances;
    this.assignAll(
      this.indexApplicable(changes.flatMap((change) => change.after ?? [])),
      true,
      changes.flatMap((change) => change.before ?? []).map(getTaskKey),
    );
  }

  /** Both loops iterate over live collections, so concurrent calls are safe. */
  private async reassignTasks(): Promise<void> {
    await forEachYielding(this.registry.listViews(), (view) => {
      const { instances, excludedInstances } = view;
      const candidates = this.work.includesExcluded
        ? instances.concat(excludedInstances)
        : instances;
      for (const [key, instance] of this.indexApplicable(candidates))
        this.assign(key, instance, false);
    });
    await forEachYielding(this.tasks, ([key, { subject }]) => {
      const view = this.registry.get(subject.record.agentId);
      if (!view?.instances.includes(subject) && !view?.excludedInstances.includes(subject))
        this.cancel(key);
    });
  }

  private indexApplicable(candidates: readonly InstanceView[]): Map<string, InstanceView> {
    const applicable = candidates.filter((instance) => this.work.appliesTo(instance));
    return new Map(applicable.map((instance) => [getTaskKey(instance), instance]));
  }
}

function getTaskKey({ record }: InstanceView): string {
  return `${record.agentId}/${record.id}`;
}
