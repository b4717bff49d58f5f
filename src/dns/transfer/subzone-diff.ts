import { getTrafficSplit } from '../../domain/agents/traffic-split.js';
import type { Match } from '../../registry/match.js';
import type { Bytes } from '../wire/bytes.js';
import { hasSameRecords } from './published-agent.js';
import type { SubzoneRecords } from './subzone-records.js';
import { listServiceTerms } from './zone-index.js';

/**
 * Yields the records that `source` has and `other` lacks, in small batches. They are two versions
 * of one subzone that differ only in the agents `agentKeys`, so only the record sets of those
 * agents are built.
 */
export function* subtractRecords(
  source: SubzoneRecords,
  other: SubzoneRecords,
  agentKeys: readonly string[],
): Generator<Bytes[]> {
  const serviceTerms = new Set<string>();
  const addressLabels = new Set<string>();
  for (const agentKey of agentKeys) {
    const [agent, otherAgent] = [source.findAgent(agentKey), other.findAgent(agentKey)];
    // An agent that only `other` has can still displace a record from a shared set.
    for (const group of [...(agent?.groups ?? []), ...(otherAgent?.groups ?? [])])
      for (const term of listServiceTerms(group)) serviceTerms.add(term);
    for (const group of agent?.groups ?? [])
      for (const { label } of source.index.listAddresses(group)) addressLabels.add(label);
    if (agent) yield* subtractAgentRecords(source, agent.match, otherAgent?.match);
  }

  yield subtractBatch(source.buildIndexRecords(), other.buildIndexRecords());
  for (const term of serviceTerms) yield subtractServiceRecords(source, other, term);
  for (const label of addressLabels)
    yield subtractBatch(source.buildAddressRecords(label), other.buildAddressRecords(label));
}

/** These records depend on no other agent, so `subzone` can build both versions of them. */
function* subtractAgentRecords(
  subzone: SubzoneRecords,
  match: Match,
  otherMatch: Match | undefined,
): Generator<Bytes[]> {
  yield subtractBatch(
    subzone.buildAgentRecords(match),
    otherMatch && subzone.buildAgentRecords(otherMatch),
  );

  const otherInstances = new Map(
    otherMatch?.instances.map((instance) => [instance.record.id, instance]),
  );
  // Under a traffic split, an instance's weight also depends on the other instances.
  const hasSplit = [match, otherMatch].some((side) => side && getTrafficSplit(side.view.agent));
  for (const instance of match.instances) {
    const otherInstance = otherInstances.get(instance.record.id);
    if (otherInstance && !hasSplit && hasSameRecords(instance, otherInstance)) continue;
    yield subtractBatch(
      subzone.buildInstanceRecords(match, instance),
      otherMatch && otherInstance && subzone.buildInstanceRecords(otherMatch, otherInstance),
    );
  }
}

function subtractServiceRecords(
  source: SubzoneRecords,
  other: SubzoneRecords,
  term: string,
): Bytes[] {
  const [groups, otherGroups] = [source.listServiceGroups(term), other.listServiceGroups(term)];
  const isUnchanged =
    groups.length === otherGroups.length &&
    groups.every((group, index) => group === otherGroups[index]);
  if (isUnchanged) return [];
  return subtractBatch(
    source.getServiceRecords(term, groups),
    other.getServiceRecords(term, otherGroups),
  );
}

function subtractBatch(records: readonly Bytes[], excluded: readonly Bytes[] = []): Bytes[] {
  const excludedSet = new Set(excluded);
  return records.filter((record) => !excludedSet.has(record));
}
