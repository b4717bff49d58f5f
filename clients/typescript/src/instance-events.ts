import type { Agent, Instance } from './types.js';

type WeightUpdate = Pick<Instance, 'version' | 'reason' | 'priority' | 'baseWeight' | 'weight'>;

/** The data of an `instance_put` or `instance_remove` event. */
export type InstanceEvent<Entry extends Agent = Agent> = {
  id: string;
  namespace: string;
  /** Replaces every member of the entry except `instances`. */
  agent?: Omit<Entry, 'instances'>;
  /** Each sets the `weight` of the instances that agree with its other members. */
  weights?: WeightUpdate[];
} & (
  | {
      instance: Entry['instances'][number];
      /** The id of the preceding instance, or null for the first. */
      after: string | null;
    }
  | { instanceId: string }
);

/** Returns a copy of `entry` with `event` applied. The dashboard also uses this module. */
export function applyInstanceEvent<Entry extends Agent>(
  entry: Entry,
  event: InstanceEvent<Entry>,
): Entry {
  const { agent = entry, weights } = event;
  const instanceId = 'instance' in event ? event.instance.id : event.instanceId;
  let instances = entry.instances.filter(({ id }) => id !== instanceId);
  if (weights) {
    const weightByKey = new Map(weights.map((update) => [getWeightKey(update), update.weight]));
    instances = instances.map((instance) => {
      const weight = weightByKey.get(getWeightKey(instance));
      return weight === undefined ? instance : { ...instance, weight };
    });
  }
  if ('instance' in event)
    instances.splice(instances.findIndex(({ id }) => id === event.after) + 1, 0, event.instance);
  return { ...agent, instances } as Entry;
}

function getWeightKey({ version, reason, priority, baseWeight }: WeightUpdate): string {
  return `${priority} ${baseWeight} ${reason} ${version}`;
}
