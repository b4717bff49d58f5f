import {
  withAgent,
  type AgentState,
  type LeaseRecord,
  type Override,
  type Timestamp,
} from './agent.js';

const MIN_GRACE_SECONDS = 10;
const MAX_GRACE_SECONDS = 60;

/**
 * Sets `drainExpiresAt` on the instances of `lastLeases`. The drain then survives a restart, but
 * expires before an unrelated process reuses the address.
 */
export function scheduleDrainExpiry(
  state: AgentState,
  lastLeases: readonly LeaseRecord[],
  now: Timestamp,
): AgentState {
  const leasesById = Map.groupBy(lastLeases, ({ instanceId }) => instanceId);
  const overrides = state.agent.overrides.map((override) => {
    const ttls = leasesById.get(override.instanceId)?.map(({ ttl }) => ttl);
    if (!override.draining || !ttls?.every((ttl) => ttl !== null)) return override;
    const graceSeconds = Math.min(
      Math.max(2 * Math.max(...ttls), MIN_GRACE_SECONDS),
      MAX_GRACE_SECONDS,
    );
    return { ...override, drainExpiresAt: addSeconds(now, graceSeconds) };
  });
  return withAgent(state, { overrides });
}

/** Extends every drain to `now` + `MAX_GRACE_SECONDS`, so that it applies to a new registration. */
export function extendDrains(state: AgentState, now: Timestamp): AgentState {
  const drainExpiresAt = addSeconds(now, MAX_GRACE_SECONDS);
  const overrides = state.agent.overrides.map((override) =>
    override.draining ? { ...override, drainExpiresAt } : override,
  );
  return withAgent(state, { overrides });
}

/** Call before creating `instanceId`. Keeps its previous drain, unless that has expired. */
export function resolveDrain(
  state: AgentState,
  instanceId: string,
  isLeased: boolean,
  now: Timestamp,
): AgentState {
  const overrides = state.agent.overrides.flatMap((override) => {
    if (override.instanceId !== instanceId) return override;
    const { draining, drainExpiresAt: _, ...otherSettings } = override;
    if (draining && !isDrainExpired(override, isLeased, now)) return { ...otherSettings, draining };
    return Object.keys(otherSettings).length > 1 ? otherSettings : [];
  });
  return withAgent(state, { overrides });
}

function isDrainExpired(
  { draining, drainExpiresAt }: Override,
  isLeased: boolean,
  now: Timestamp,
): boolean {
  // A drain has no `drainExpiresAt` if the instance was permanent, or was absent when it was set.
  const expiresAt =
    drainExpiresAt ?? (isLeased && draining && addSeconds(draining, MAX_GRACE_SECONDS));
  if (!expiresAt) return false;
  // An expiry far in the future was written before the clock was set back.
  return expiresAt <= now || expiresAt > addSeconds(now, 2 * MAX_GRACE_SECONDS);
}

function addSeconds(time: Timestamp, seconds: number): Timestamp {
  return new Date(Date.parse(time) + seconds * 1000).toISOString();
}
