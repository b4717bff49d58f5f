import { MIB } from '../common/units.js';
import { getShare } from '../auth/shared-quota.js';
import type { AgentRecord, AgentState } from '../domain/agents/agent.js';
import { estimateAgentBytes } from '../domain/agents/memory-estimate.js';
import { Problem } from '../common/problem.js';
import { quote } from '../common/text.js';
import { ADMIN_CLIENT_ID } from '../platform/config/defaults.js';
import type { Settings } from '../platform/config/settings.js';
import type { StateChange } from '../platform/change-log/change.js';
import { UsageLedger, type Limit } from '../platform/change-log/usage.js';
import { getAgentId, getNamespace } from '../domain/agents/namespace.js';

export const AGENT_COUNT = 'count';
export const INSTANCE_COUNT = 'instances';
export const AGENT_BYTES = 'bytes';

/** An ordinary registration adds less than this. A larger one conflicts with concurrent commits. */
const MAX_STEP_BYTES = 128 * 1024;
/** A change to an existing agent that adds at most this much may use the reserve. */
const MAX_SMALL_INCREASE_BYTES = 16 * 1024;
const RESERVE_FRACTION = 0.05;
/** One change can contain all of an agent's records, and each replica parses it synchronously. */
const SINGLE_AGENT_LIMIT = { fraction: 1 / 8, minBytes: 16 * MIB };
/** A model's dimensions are unknown until it has loaded. These are those of large common models. */
const VECTOR_BYTES = { endpoint: 3072, hub: 1024, directory: 1024 };

export type LimitSettings = Pick<Settings, 'maxAgents'> & {
  memory: Pick<Settings['memory'], 'maxAgentBytes'>;
  search: Pick<Settings['search'], 'embeddings'>;
};

export interface LimitPolicy {
  /** False for an admin, who is not limited to an owner's share. */
  hasShare: boolean;
  /** True if a small change succeeds at any total, as an admin's decision about an agent must. */
  allowsSmallIncrease: boolean;
}

/** Counts agents and their estimated memory in total, and these and instances by owner. */
export function createAgentLedger(settings: LimitSettings): UsageLedger<AgentState> {
  return new UsageLedger<AgentState>({
    getUsage(state) {
      const bytes = estimateAgentBytes(state, getVectorBytes(settings));
      const { agent, instances } = state;
      return [
        [AGENT_COUNT, 1],
        [AGENT_BYTES, bytes],
        [getNamespaceCounter(getNamespace(agent.id)), 1],
        [getOwnerCounter(AGENT_COUNT, agent), 1],
        [getOwnerCounter(INSTANCE_COUNT, agent), instances.length],
        [getOwnerCounter(AGENT_BYTES, agent), bytes],
      ];
    },
    getMaxStep: (counter) => (counter.startsWith(AGENT_BYTES) ? MAX_STEP_BYTES : 1),
  });
}

/** The maximum of `counter` over all owners, excluding the admin, who has no share. */
export function getMaxOwnerUsage(ledger: UsageLedger<AgentState>, counter: string): number {
  const [prefix, adminPrefix] = [`${counter}/`, `${counter}/${ADMIN_CLIENT_ID}\n`];
  let max = 0;
  for (const [name, total] of ledger.getTotals())
    if (name.startsWith(prefix) && !name.startsWith(adminPrefix)) max = Math.max(max, total);
  return max;
}

export function getNamespaceCounter(namespace: string): string {
  return `namespace/${namespace}`;
}

/** Owners with the same name in different namespaces have separate counters. */
export function getOwnerCounter(counter: string, { id, owner }: AgentRecord): string {
  return `${counter}/${owner}\n${getNamespace(id)}`;
}

/** Returns the limits that apply to a change. Throws if the agent exceeds `SINGLE_AGENT_LIMIT`. */
export function getAgentLimits(
  settings: LimitSettings,
  { hasShare, allowsSmallIncrease }: LimitPolicy,
  { before, after }: StateChange<AgentState>,
  deltas: ReadonlyMap<string, number>,
): Limit[] {
  if (!after) return [];
  const increase = deltas.get(AGENT_BYTES) ?? 0;
  const isSmall = before !== undefined && increase <= MAX_SMALL_INCREASE_BYTES;
  if (isSmall && allowsSmallIncrease) return [];
  if (increase > 0) assertAgentFits(settings, after, isSmall);

  const { maxAgents, memory } = settings;
  const { id, owner } = after.agent;
  const withReserve = (max: number): number => (isSmall ? max * (1 + RESERVE_FRACTION) : max);
  const memorySetting = `ROLLCALL_MAX_MEMORY_MB (${formatBytes(memory.maxAgentBytes)})`;
  const limits: Limit[] = [
    {
      counter: AGENT_COUNT,
      max: maxAgents,
      createError: () =>
        createLimitError(
          id,
          `the agent count has reached ROLLCALL_MAX_AGENTS (${maxAgents}). Delete offline agents, or raise that setting.`,
        ),
    },
    {
      counter: AGENT_BYTES,
      max: withReserve(memory.maxAgentBytes),
      createError: (total, bytes) =>
        createLimitError(
          id,
          `it needs ${formatBytes(bytes)} more memory, and agents already use ${formatBytes(total)} of ${memorySetting}. Delete offline agents, send a smaller card, or give the replicas more memory and raise that setting if it is set.`,
        ),
    },
  ];
  if (!hasShare) return limits;
  return [
    ...limits,
    {
      counter: getOwnerCounter(AGENT_COUNT, after.agent),
      max: getShare(maxAgents),
      createError: (total) =>
        createLimitError(
          id,
          `owner ${quote(owner)} has ${total} agents, and one owner may have half of ROLLCALL_MAX_AGENTS (${maxAgents}). Delete this owner's offline agents, or ask an admin to register the agent or to raise that setting.`,
        ),
    },
    {
      counter: getOwnerCounter(AGENT_BYTES, after.agent),
      max: withReserve(getShare(memory.maxAgentBytes)),
      createError: (total, bytes) =>
        createLimitError(
          id,
          `it needs ${formatBytes(bytes)} more memory, the agents of owner ${quote(owner)} already use ${formatBytes(total)}, and one owner may use half of ${memorySetting}. Delete this owner's offline agents, send a smaller card, or ask an admin to raise that limit.`,
        ),
    },
  ];
}

function assertAgentFits(settings: LimitSettings, state: AgentState, usesReserve: boolean): void {
  const { fraction, minBytes } = SINGLE_AGENT_LIMIT;
  const maxBytes = Math.max(minBytes, fraction * settings.memory.maxAgentBytes);
  const bytes = estimateAgentBytes(state, getVectorBytes(settings));
  if (bytes <= maxBytes * (usesReserve ? 1 + RESERVE_FRACTION : 1)) return;
  throw createLimitError(
    state.agent.id,
    `it would use ${formatBytes(bytes)} of memory, and one agent may use ${formatBytes(maxBytes)} (an eighth of ROLLCALL_MAX_MEMORY_MB, and at least ${formatBytes(minBytes)}). Remove instances or labels, send a smaller card, or register under another "id".`,
  );
}

function getVectorBytes({ search: { embeddings } }: LimitSettings): number {
  return embeddings ? VECTOR_BYTES[embeddings.kind] : 0;
}

export function createLimitError(agentKey: string, cause: string): Problem {
  return new Problem(
    'limit_reached',
    `Cannot store agent ${quote(getAgentId(agentKey))}: ${cause}`,
  );
}

function formatBytes(bytes: number): string {
  return bytes < MIB ? `${Math.ceil(bytes / 1024)} KiB` : `${Number((bytes / MIB).toFixed(1))} MiB`;
}
