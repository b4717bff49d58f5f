import { isDeepStrictEqual } from 'node:util';
import { Problem } from '../../common/problem.js';
import type { Viewer } from './access.js';
import {
  findInstance,
  hasAdminBlock,
  MAX_OVERRIDES_OF_ABSENT_INSTANCES,
  withAgent,
  type AgentRecord,
  type AgentState,
  type Override,
  type Rollout,
  type Timestamp,
} from './agent.js';
import { removeLeases } from './deregister.js';
import { getInstanceLeases } from './lease-index.js';
import { getAgentId } from './namespace.js';

export interface AgentPatch extends Partial<
  Pick<
    AgentRecord,
    'owner' | 'visibility' | 'scopes' | 'requiresSignature' | 'trafficSplit' | 'deprecation'
  >
> {
  suspended?: boolean;
  /** The reason for the suspension. */
  reason?: string;
}

/** Null removes the override, so that the registered value applies. */
export interface InstancePatch {
  draining?: boolean;
  priority?: number | null;
  weight?: number | null;
}

export function patchAgent(
  state: AgentState,
  { isAdmin }: Viewer,
  patch: AgentPatch,
  now: Timestamp,
): AgentState {
  const { agent } = state;
  const adminField = isAdmin ? undefined : findAdminField(agent, patch);
  if (adminField) {
    throw new Problem('insufficient_scope', `Only an admin may set "${adminField}".`, {
      field: adminField,
    });
  }

  const { suspended, reason = '', trafficSplit, deprecation, ...recordPatch } = patch;
  if (deprecation?.successor === getAgentId(agent.id)) {
    const detail = `deprecation.successor: must be an agent other than "${deprecation.successor}"`;
    throw new Problem('invalid_request', detail, { field: 'deprecation.successor' });
  }
  const changes: Partial<AgentRecord> = { ...recordPatch };
  // These do not set `isAdjusted`: once they are cleared, the source's values apply again.
  if (deprecation !== undefined) changes.deprecation = deprecation;
  if (trafficSplit !== undefined)
    changes.trafficSplit = Object.keys(trafficSplit ?? {}).length > 0 ? trafficSplit : null;
  if (recordPatch.scopes?.length) changes.visibility ??= 'restricted';
  if (agent.origin && Object.keys(recordPatch).length > 0)
    changes.origin = { ...agent.origin, isAdjusted: true };
  if (suspended !== undefined)
    changes.suspension = suspended ? { since: agent.suspension?.since ?? now, reason } : null;
  return withAgent(state, changes);
}

/** Records the split and the deprecation that an imported agent has at its source. */
export function setSourceRollout(
  state: AgentState,
  { trafficSplit, deprecation }: Rollout = {},
): AgentState {
  if (!state.agent.origin) return state;
  const { trafficSplit: _split, deprecation: _deprecation, ...origin } = state.agent.origin;
  // An undefined member would differ from the stored record, and make every sync a change.
  return withAgent(state, {
    origin: {
      ...origin,
      ...(trafficSplit && { trafficSplit }),
      ...(deprecation && { deprecation }),
    },
  });
}

function findAdminField(agent: AgentRecord, patch: AgentPatch): keyof AgentPatch | undefined {
  if (patch.suspended !== undefined) return 'suspended';
  if (patch.requiresSignature === false) return 'requiresSignature';
  return patch.owner !== undefined && patch.owner !== agent.owner ? 'owner' : undefined;
}

export function removeAgent(
  { agent, leases }: AgentState,
  { isAdmin }: Viewer,
  force: boolean,
): undefined {
  // Deleting and re-registering the agent would reset `suspension`, `held` and `requiresSignature`.
  if (!isAdmin && (hasAdminBlock(agent) || agent.requiresSignature)) {
    const cause = hasAdminBlock(agent)
      ? 'it is suspended or has a rejected card'
      : 'that would reset "requiresSignature". To take it offline, remove its instances';
    throw new Problem(
      'insufficient_scope',
      `Only an admin may delete "${getAgentId(agent.id)}": ${cause}.`,
    );
  }
  const liveLeaseCount = leases.filter(({ ttl }) => ttl !== null).length;
  if (liveLeaseCount === 0 || force) return undefined;
  const detail = `"${getAgentId(agent.id)}" has ${liveLeaseCount} live lease(s), whose holders would register again. Stop them first, or add ?force=true.`;
  throw new Problem('has_live_leases', detail, { field: 'force' });
}

export function patchInstance(
  state: AgentState,
  instanceId: string,
  patch: InstancePatch,
  now: Timestamp,
): AgentState {
  assertKnownInstance(state, instanceId);
  return patchInstances(state, [instanceId], patch, now);
}

export function patchInstances(
  state: AgentState,
  instanceIds: readonly string[],
  patch: InstancePatch,
  now: Timestamp,
): AgentState {
  const storedById = indexOverrides(state);
  const overrides = instanceIds.map((instanceId) =>
    patchOverride({ ...storedById.get(instanceId), instanceId }, patch, now),
  );
  return putOverrides(state, overrides);
}

function patchOverride(stored: Override, patch: InstancePatch, now: Timestamp): Override {
  const override = { ...stored };
  if (patch.draining) override.draining ??= now;
  if (patch.draining === false) delete override.draining;
  if (!override.draining) delete override.drainExpiresAt;
  for (const option of ['priority', 'weight'] as const) {
    const value = patch[option];
    if (value === null) delete override[option];
    else if (value !== undefined) override[option] = value;
  }
  return override;
}

export function removeInstance(state: AgentState, instanceId: string, now: Timestamp): AgentState {
  assertKnownInstance(state, instanceId);
  return removeLeases(putOverrides(state, [{ instanceId }]), getInstanceLeases(state, instanceId), {
    reason: 'instance_removed',
    at: now,
    lastSeenAt: now,
  });
}

function assertKnownInstance(state: AgentState, instanceId: string): void {
  if (findInstance(state, instanceId) || indexOverrides(state).has(instanceId)) return;
  throw new Problem(
    'not_found',
    `"${getAgentId(state.agent.id)}" has no instance "${instanceId}".`,
  );
}

function indexOverrides({ agent }: AgentState): Map<string, Override> {
  return new Map(agent.overrides.map((override) => [override.instanceId, override]));
}

/** An override with only `instanceId` deletes the stored one. */
function putOverrides(state: AgentState, updates: readonly Override[]): AgentState {
  const storedById = indexOverrides(state);
  if (updates.every((update) => isDeepStrictEqual(storedById.get(update.instanceId), update)))
    return state;
  for (const { instanceId } of updates) storedById.delete(instanceId);
  const orphanedIds = [...storedById.keys()].filter((id) => !findInstance(state, id));
  for (const id of orphanedIds.slice(0, -MAX_OVERRIDES_OF_ABSENT_INSTANCES)) storedById.delete(id);

  const nonEmptyUpdates = updates.filter((update) => Object.keys(update).length > 1);
  return withAgent(state, { overrides: [...storedById.values(), ...nonEmptyUpdates] });
}
