import { deduplicate } from '../../common/collections.js';
import {
  getCardKey,
  listCapabilityKeys,
  listVariants,
  type InstanceView,
} from '../../registry/agent-view.js';

/** The capability keys of the cards of all the instance's leases. */
export function listInstanceKeys(instance: InstanceView): string[] {
  return deduplicate(listVariants(instance).flatMap(({ card }) => listCapabilityKeys(card)));
}

export function groupByCards(instances: readonly InstanceView[]): Iterable<InstanceView[]> {
  const getCardKeys = (instance: InstanceView): string =>
    listVariants(instance)
      .map(({ card }) => getCardKey(card))
      .join();
  return Map.groupBy(instances, getCardKeys).values();
}
