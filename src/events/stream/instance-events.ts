import { isDeepStrictEqual } from 'node:util';
import type { Entry, InstanceEntry } from '../../registry/entry.js';

/** Under a traffic split, the instances that agree in the other members have this `weight`. */
type WeightUpdate = Pick<
  InstanceEntry,
  'version' | 'reason' | 'priority' | 'baseWeight' | 'weight'
>;

interface EntryUpdate extends Pick<Entry, 'id' | 'namespace'> {
  /** Present if any of these members has changed. It replaces all of them. */
  agent?: Omit<Entry, 'instances'>;
  weights?: WeightUpdate[];
}

export type InstanceEvent =
  | { name: 'instance_put'; data: EntryUpdate & { instance: InstanceEntry; after: string | null } }
  | { name: 'instance_remove'; data: EntryUpdate & { instanceId: string } };

/**
 * Returns the events that turn the entry `before` into `after`, or undefined if the difference is
 * not one of instances. Applying the events again, after some or all of them, has the same result.
 */
export function diffEntries(
  { instances: instancesBefore, ...agentBefore }: Entry,
  { instances, ...agent }: Entry,
): InstanceEvent[] | undefined {
  const previousById = new Map(instancesBefore.map((instance) => [instance.id, instance]));
  const weights = new Map<string, WeightUpdate>();
  /** By id: the previous weight of each instance that differs in nothing else. */
  const previousWeights = new Map<string, number>();
  for (const instance of instances) {
    const previous = previousById.get(instance.id);
    previousById.delete(instance.id);
    if (!previous || !isEqualExceptWeight(previous, instance)) continue;
    previousWeights.set(instance.id, previous.weight);
    const { version, reason, priority, baseWeight, weight } = instance;
    if (baseWeight !== undefined && weight !== previous.weight)
      weights.getOrInsert(getWeightKey(instance), {
        version,
        reason,
        priority,
        baseWeight,
        weight,
      });
  }

  const key = { id: agent.id, namespace: agent.namespace };
  const events = [...previousById.keys()].map((instanceId): InstanceEvent => ({
    name: 'instance_remove',
    data: { ...key, instanceId },
  }));
  const unchangedIds = new Set<string>();
  for (const [index, instance] of instances.entries()) {
    const previousWeight = previousWeights.get(instance.id);
    const update = weights.size > 0 ? weights.get(getWeightKey(instance)) : undefined;
    if (previousWeight !== undefined && instance.weight === (update?.weight ?? previousWeight))
      unchangedIds.add(instance.id);
    else {
      const after = instances[index - 1]?.id ?? null;
      events.push({ name: 'instance_put', data: { ...key, instance, after } });
    }
  }
  if (!hasSameOrder(instancesBefore, unchangedIds)) return undefined;

  const isAgentChanged = !isDeepStrictEqual(agentBefore, agent);
  const [firstEvent] = events;
  if (!firstEvent) return isAgentChanged || weights.size > 0 ? undefined : [];
  if (isAgentChanged) firstEvent.data.agent = agent;
  if (weights.size > 0) firstEvent.data.weights = [...weights.values()];
  return events;
}

function getWeightKey({ version, reason, priority, baseWeight }: InstanceEntry): string {
  return `${priority} ${baseWeight} ${reason} ${version}`;
}

function isEqualExceptWeight(a: InstanceEntry, b: InstanceEntry): boolean {
  return (Object.keys(a) as (keyof InstanceEntry)[]).every(
    (name) => a[name] === b[name] || name === 'weight' || isDeepStrictEqual(a[name], b[name]),
  );
}

/** True if `instances` has the members of `orderedIds` in the same order. */
function hasSameOrder(instances: InstanceEntry[], orderedIds: Set<string>): boolean {
  const expectedIds = orderedIds.values();
  return instances.every(({ id }) => !orderedIds.has(id) || id === expectedIds.next().value);
}
