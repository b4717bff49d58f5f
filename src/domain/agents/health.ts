import { putItem } from '../../common/diff.js';
import { isA2aBinding, type CardProfile, type Protocol } from '../cards/card.js';
import { appendPath, toEndpointUrl } from '../cards/urls.js';
import {
  updateInstance,
  type AgentState,
  type HealthStatus,
  type InstanceRecord,
  type LeaseRecord,
  type Probe,
  type Timestamp,
} from './agent.js';
import { findLease, getInstanceLeases } from './lease-index.js';

export const NOT_PROBED_YET: HealthStatus = { health: 'unknown', reason: 'not_probed_yet' };
const ASSUMED: HealthStatus = { health: 'healthy', reason: 'assumed' };
const LEASE_ALIVE: HealthStatus = { health: 'healthy', reason: 'lease_alive' };
const NO_PROBE_OR_LEASE: HealthStatus = { health: 'unknown', reason: 'no_probe_or_lease' };
export const REPORTED_UNHEALTHY: HealthStatus = {
  health: 'unhealthy',
  reason: 'reported_unhealthy',
};
const UNPROBED_REASONS = new Set(
  [ASSUMED, LEASE_ALIVE, NO_PROBE_OR_LEASE].map(({ reason }) => reason),
);

export function getDefaultProbe(card: CardProfile, protocol: Protocol): Probe {
  return card.dialect !== 'capability-list' && isA2aBinding(protocol.binding) ? 'a2a' : 'card';
}

export function isActiveProbe(probe: Probe): boolean {
  return probe !== 'none' && probe !== 'assume';
}

/** The URL that `probe` requests, if any. `cardUrl` and `endpoint` are independent. */
export function getProbeUrl(
  probe: Probe,
  endpoint: string,
  cardUrl: string | null,
): URL | undefined {
  if (typeof probe === 'object') return resolveProbeUrl(probe.http, endpoint);
  if (!isActiveProbe(probe)) return undefined;
  return probe === 'card' && cardUrl ? new URL(cardUrl) : toEndpointUrl(endpoint);
}

/** `/path` is relative to the origin of `endpoint`, and `./path` to its whole path. */
function resolveProbeUrl(reference: string, endpoint: string): URL {
  return new URL(reference, appendPath(toEndpointUrl(endpoint), ''));
}

/** The status that the instance's `probe` gives it, regardless of any lease's `report`. */
export function getProbeStatus(instance: InstanceRecord): HealthStatus {
  if (instance.reason !== REPORTED_UNHEALTHY.reason) return instance;
  return instance.maskedStatus ?? NOT_PROBED_YET;
}

/** Records a probe result. It is ignored if the instance was removed or is no longer probed. */
export function applyHealthStatus(
  state: AgentState,
  instanceId: string,
  status: HealthStatus,
  now: Timestamp,
): AgentState {
  return updateInstance(state, instanceId, (instance) =>
    instance.probe && !isActiveProbe(instance.probe)
      ? instance
      : withProbeStatus(instance, status, getInstanceLeases(state, instanceId), now),
  );
}

/** Sets the `report` of a lease to `message`, or clears it if `message` is undefined. */
export function applyHealthReport(
  state: AgentState,
  leaseId: string,
  message: string | undefined,
  now: Timestamp,
): AgentState {
  const lease = findLease(state, leaseId);
  if (!lease || lease.report?.message === message) return state;
  const report = message === undefined ? null : { message, since: lease.report?.since ?? now };
  const leases = putItem(state.leases, lease, { ...lease, report });
  return reconcileHealth({ ...state, leases }, lease.instanceId, now);
}

/** Recomputes an instance's health after its `probe` or its leases have changed. */
export function reconcileHealth(state: AgentState, instanceId: string, now: Timestamp): AgentState {
  const leases = getInstanceLeases(state, instanceId);
  return updateInstance(state, instanceId, (instance) =>
    withProbeStatus(instance, deriveProbeStatus(instance, leases), leases, now),
  );
}

function deriveProbeStatus(instance: InstanceRecord, leases: readonly LeaseRecord[]): HealthStatus {
  if (instance.probe === 'assume') return ASSUMED;
  if (instance.probe === 'none')
    return leases.some(({ ttl }) => ttl !== null) ? LEASE_ALIVE : NO_PROBE_OR_LEASE;
  const status = getProbeStatus(instance);
  return UNPROBED_REASONS.has(status.reason) ? NOT_PROBED_YET : status;
}

/**
 * One `report` among `leases` makes the instance unhealthy, since a request to its endpoint may
 * reach any of their processes. A failing probe takes precedence.
 */
function withProbeStatus(
  instance: InstanceRecord,
  status: HealthStatus,
  leases: readonly LeaseRecord[],
  now: Timestamp,
): InstanceRecord {
  const isMasked = status.health !== 'unhealthy' && leases.some(({ report }) => report);
  const { health, reason } = isMasked ? REPORTED_UNHEALTHY : status;
  return {
    ...instance,
    health,
    reason,
    since: instance.health === health ? instance.since : now,
    maskedStatus: isMasked ? { health: status.health, reason: status.reason } : null,
  };
}
