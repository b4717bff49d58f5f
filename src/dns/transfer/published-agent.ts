import { isDeepStrictEqual } from 'node:util';
import { compareText } from '../../common/text.js';
import { ANONYMOUS_INTERNAL_VIEWER, canView, type Viewer } from '../../domain/agents/access.js';
import type { AgentRecord } from '../../domain/agents/agent.js';
import { getNamespace } from '../../domain/agents/namespace.js';
import { getTrafficSplit } from '../../domain/agents/traffic-split.js';
import type { AgentChangeEvent } from '../../registry/agent-registry.js';
import { getCapabilities, type AgentView, type InstanceView } from '../../registry/agent-view.js';
import { matchAgent, type Match } from '../../registry/match.js';
import { listInstanceKeys } from './card-groups.js';
import { HEALTHY_FILTER } from '../zone/healthy-filter.js';
import { getInstanceRank } from '../zone/instance-top-k.js';

const UINT16_RANGE = 65_536;
const TIE_BREAKER_DIGITS = 5;

/** A sort key that all replicas compute identically, so that they truncate a large set alike. */
export interface InstanceOrder {
  /** Lower is better. */
  score: number;
  instanceId: string;
}

/** Returns the instances of `view` that an internal client sees, or undefined if there are none. */
export function matchPublishedAgent(view: AgentView | undefined): Match | undefined {
  return view && matchAgent(view, createInternalViewer(view), HEALTHY_FILTER);
}

export function isPublicAgent({ view }: Match): boolean {
  return view.agent.visibility === 'public';
}

/**
 * Whether a change alters a member from which a record is built. It reads only the instances that
 * changed, since it runs for every change, with or without secondaries.
 */
export function affectsZone({ before, after, instances }: AgentChangeEvent): boolean {
  const [oldAgent, newAgent] = [findPublishedRecord(before), findPublishedRecord(after)];
  if (!oldAgent || !newAgent) return oldAgent !== newAgent;
  return (
    oldAgent.visibility !== newAgent.visibility ||
    !isDeepStrictEqual(getTrafficSplit(oldAgent), getTrafficSplit(newAgent)) ||
    instances.some((change) =>
      isHealthy(change.before) && isHealthy(change.after)
        ? !hasSameRecords(change.before, change.after)
        : isHealthy(change.before) || isHealthy(change.after),
    )
  );
}

/** Compares every member of an instance that `AgentRecords` reads. */
export function hasSameRecords(a: InstanceView, b: InstanceView): boolean {
  const [protocolA, protocolB] = [a.lease.protocols[0], b.lease.protocols[0]];
  return (
    a.record.id === b.record.id &&
    a.record.url === b.record.url &&
    a.record.tenant === b.record.tenant &&
    a.weight === b.weight &&
    a.trust === b.trust &&
    getInstanceRank(a) === getInstanceRank(b) &&
    protocolA.binding === protocolB.binding &&
    protocolA.version === protocolB.version &&
    a.card.digest === b.card.digest &&
    hasSameCapabilities(a, b)
  );
}

/** By rank, then by descending weight, then by the hash suffix of the instance id. */
export function getInstanceOrder(instance: InstanceView): InstanceOrder {
  const instanceId = instance.record.id;
  const tieBreaker =
    Number.parseInt(instanceId.slice(-TIE_BREAKER_DIGITS), 16) / 16 ** TIE_BREAKER_DIGITS;
  const score = getInstanceRank(instance) * UINT16_RANGE - instance.weight + tieBreaker;
  return { score, instanceId };
}

export function compareInstanceOrder(a: InstanceOrder, b: InstanceOrder): number {
  return a.score - b.score || compareText(a.instanceId, b.instanceId);
}

/** Returns undefined if the agent has no records. Its healthy instances are sorted first. */
function findPublishedRecord(view: AgentView | undefined): AgentRecord | undefined {
  if (!view || !isHealthy(view.instances[0])) return undefined;
  return canView(createInternalViewer(view), view.agent) ? view.agent : undefined;
}

function createInternalViewer({ agent }: AgentView): Viewer {
  return { ...ANONYMOUS_INTERNAL_VIEWER, selectedNamespaces: [getNamespace(agent.id)] };
}

function isHealthy(
  instance: InstanceView | undefined,
): instance is InstanceView & { status: 'healthy' } {
  return instance?.status === 'healthy';
}

function hasSameCapabilities(a: InstanceView, b: InstanceView): boolean {
  if (a.card === b.card && a.alternatives.length + b.alternatives.length === 0) return true;
  return (
    isDeepStrictEqual(getCapabilities(a.card), getCapabilities(b.card)) &&
    isDeepStrictEqual(listInstanceKeys(a), listInstanceKeys(b))
  );
}
