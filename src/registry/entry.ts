import { z } from 'zod';
import { STATUSES, VISIBILITIES, type CardRecord } from '../domain/agents/agent.js';
import { getTrafficSplit } from '../domain/agents/traffic-split.js';
import { TRUST_STATES } from '../domain/signatures/trust.js';
import {
  findInstanceViews,
  getCapabilities,
  getOfflineTrust,
  type InstanceView,
  type AgentView,
} from './agent-view.js';
import { matchAllInstances, type Match } from './match.js';
import { buildAgentPath, getAgentId, getNamespace } from '../domain/agents/namespace.js';
import { computeSplitWeights, type SplitWeight } from './split-weights.js';

const MAX_ABRIDGED_INSTANCES = 20;

export const timestampSchema = z.string().meta({ format: 'date-time' });

export const instanceEntrySchema = z
  .object({
    id: z.string(),
    url: z.string(),
    tenant: z.string().optional(),
    binding: z.string(),
    protocolVersion: z.string(),
    version: z.string().describe('From its card.'),
    status: z.enum(STATUSES).exclude(['offline']),
    reason: z.string(),
    since: timestampSchema,
    trust: z.enum(TRUST_STATES),
    priority: z.int(),
    weight: z.int().describe("With the agent's `trafficSplit` applied to the listed instances."),
    baseWeight: z.int().optional().describe('Its own weight. Only if there is a `trafficSplit`.'),
    labels: z.record(z.string(), z.string()),
  })
  .meta({ id: 'Instance' });

export const entrySchema = z
  .object({
    id: z.string(),
    namespace: z.string(),
    owner: z.string(),
    origin: z
      .object({ source: z.string(), id: z.string() })
      .optional()
      .describe('Only if it was imported.'),
    name: z.string(),
    description: z.string(),
    version: z.string(),
    url: z.string().optional().describe('Of the best matching instance. Absent only if offline.'),
    status: z.enum(STATUSES),
    reason: z.string(),
    since: timestampSchema,
    lastSeenAt: timestampSchema.optional().describe('Only if offline.'),
    trust: z.enum(TRUST_STATES),
    visibility: z.enum(VISIBILITIES),
    capabilities: z.array(z.string()),
    cardUrl: z.string(),
    trafficSplit: z.record(z.string(), z.number()).optional().describe('Percent by version.'),
    deprecation: z
      .object({ sunset: z.string(), successor: z.string(), message: z.string() })
      .partial()
      .optional()
      .describe('Only if it is deprecated.'),
    instances: z.array(instanceEntrySchema),
  })
  .meta({ id: 'Entry' });

export const abridgedEntrySchema = entrySchema.extend({
  instances: z.array(instanceEntrySchema).max(MAX_ABRIDGED_INSTANCES),
  instanceCount: z.int().describe('Includes those that `instances` omits.'),
});

export type InstanceEntry = z.infer<typeof instanceEntrySchema>;
export type Entry = z.infer<typeof entrySchema>;

/** The entry lists `listedInstances`, but its weights are those among all instances of the match. */
export function toEntry(
  { view, instances, card }: Match,
  publicUrl: string,
  listedInstances = instances,
): Entry {
  const { agent } = view;
  const [bestInstance] = instances;
  const splitWeights = computeSplitWeights({ view, instances });
  const { reason, since } = bestInstance ?? getOfflineReason(view);
  return {
    id: getAgentId(agent.id),
    namespace: getNamespace(agent.id),
    owner: agent.owner,
    origin: agent.origin ? { source: agent.origin.source, id: agent.origin.id } : undefined,
    name: card.profile.name,
    description: card.profile.description,
    version: card.profile.version,
    url: bestInstance?.record.url,
    status: bestInstance?.status ?? 'offline',
    reason,
    since,
    lastSeenAt: agent.departure?.lastSeenAt,
    trust: bestInstance?.trust ?? getOfflineTrust(view),
    visibility: agent.visibility,
    capabilities: getCapabilities(card),
    cardUrl: buildCardUrl(card, publicUrl),
    trafficSplit: getTrafficSplit(agent),
    deprecation: agent.deprecation ?? agent.origin?.deprecation,
    instances: listedInstances.map((instance) => toInstanceEntry(instance, splitWeights)),
  };
}

/** Builds the entry with all instances of `view`. */
export function buildEntry(view: AgentView, publicUrl: string): Entry {
  return toEntry(matchAllInstances(view), publicUrl);
}

/** Builds an entry with the best `MAX_ABRIDGED_INSTANCES`, which always include `instanceId`. */
export function buildAbridgedEntry(
  view: AgentView,
  instanceId: string,
  publicUrl: string,
): z.infer<typeof abridgedEntrySchema> {
  const listed = view.instances.slice(0, MAX_ABRIDGED_INSTANCES);
  if (!listed.some(({ record }) => record.id === instanceId)) {
    const [required] = findInstanceViews(view, new Set([instanceId]));
    if (required && !required.lease.violation) listed[listed.length - 1] = required;
  }
  return {
    ...toEntry(matchAllInstances(view), publicUrl, listed),
    instanceCount: view.instances.length,
  };
}

/** `splitWeights` is from `computeSplitWeights`, and lacks the instances that are not healthy. */
export function toInstanceEntry(
  instance: InstanceView,
  splitWeights?: Map<InstanceView, SplitWeight>,
): InstanceEntry {
  const { record, lease } = instance;
  return {
    id: record.id,
    url: record.url,
    tenant: record.tenant || undefined,
    binding: lease.protocols[0].binding,
    protocolVersion: lease.protocols[0].version,
    version: instance.card.profile.version,
    status: instance.status,
    reason: instance.reason,
    since: instance.since,
    trust: instance.trust,
    priority: instance.priority,
    weight: splitWeights ? (splitWeights.get(instance)?.rounded ?? 0) : instance.weight,
    baseWeight: splitWeights && instance.weight,
    labels: record.labels,
  };
}

export function buildCardUrl(
  { agentId, digest }: Pick<CardRecord, 'agentId' | 'digest'>,
  publicUrl: string,
): string {
  return publicUrl + buildAgentPath(agentId, `/card?digest=${digest}`);
}

export function getOfflineReason({
  agent,
  excludedInstances,
}: AgentView): Pick<Entry, 'reason' | 'since'> {
  const { suspension, departure, held, createdAt } = agent;
  if (suspension) return { reason: 'suspended', since: suspension.since };
  if (departure) return { reason: departure.reason, since: departure.at };
  const violation = excludedInstances[0]?.lease.violation;
  if (violation) return { reason: 'rule_violation', since: violation.since };
  const lastPendingCard = held.at(-1);
  return {
    reason: lastPendingCard?.isRejected ? 'card_rejected' : 'pending_approval',
    since: lastPendingCard?.since ?? createdAt,
  };
}
