import type { Resource, ResourceCollection } from '../change-log/resource-collection.js';
import { KeyedSchedule } from '../scheduler/keyed-schedule.js';
import type { Scheduler } from '../scheduler/scheduler.js';
import type { Replicas } from './replicas.js';

export interface ResourceWork<T> {
  /** Returns undefined if `resource` needs no work. */
  getIntervalMs(resource: T): number | undefined;
  /** If true, a new resource's first run does not wait for the interval. */
  runsAtStart?: boolean;
  run(resource: T): Promise<unknown>;
}

/** Runs `work` periodically for each resource that this replica owns. */
export function scheduleResources<T extends Resource>(
  resources: ResourceCollection<T>,
  work: ResourceWork<T>,
  replicas: Replicas,
  scheduler: Scheduler,
): void {
  const schedule = new KeyedSchedule<T, number>(
    {
      // A reassigned resource runs at once: the time of its last run is unknown.
      initialise(resource, isNew) {
        const intervalMs = work.getIntervalMs(resource) as number;
        return { state: intervalMs, delayMs: isNew && !work.runsAtStart ? intervalMs : 0 };
      },
      shouldRestart: (_before, after, intervalMs) => work.getIntervalMs(after) !== intervalMs,
      run: ({ subject, state: intervalMs }) => work.run(subject).then(() => intervalMs),
    },
    scheduler,
    replicas,
  );
  const reassignTasks = (isNew: boolean): void => {
    const resourcesByKey = new Map<string, T>();
    for (const resource of resources.listAll())
      if (work.getIntervalMs(resource) !== undefined)
        resourcesByKey.set(`${resources.kind}/${resource.id}`, resource);
    schedule.assignAll(resourcesByKey, isNew);
  };
  resources.on('change', () => reassignTasks(true));
  replicas.on('change', () => reassignTasks(false));
}
