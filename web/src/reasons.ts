import { capitalise } from './format.js';

const LABEL_BY_REASON = new Map(
  Object.entries({
    a2a_reply: 'Answers A2A requests',
    assumed: 'Assumed healthy',
    auth_required: 'Answers, and asks for credentials',
    card_not_found: 'No card at its URL',
    card_served: 'Serves its card',
    drained: 'Drained by an operator',
    egress_forbidden: 'Address not allowed',
    evidence_stale: 'No recent probe',
    grpc_error: 'gRPC error',
    http_429: 'Throttles its probes',
    lease_alive: 'Renews its lease',
    lease_released: 'Shut down cleanly',
    no_probe_or_lease: 'Neither probed nor leased',
    token_unavailable: 'No OAuth token for its probes',
    not_a2a: 'Answers, but not in A2A',
    pending_approval: 'Waits for approval',
    reported_unhealthy: 'Reports that it is unhealthy',
    rule_violation: 'Violates an admission rule',
    suspended: 'Suspended by an admin',
    timeout: 'Timed out',
    tls_error: 'TLS error',
    unexpected_auth: 'Asks for undeclared credentials',
    wrong_agent: 'Another agent answers',
    wrong_protocol_version: 'Wrong A2A version',
  }),
);

/** Returns `probe.message`, unless it equals the description of `probe.reason`. */
export function getProbeDetail(probe?: { reason: string; message?: string }): string | undefined {
  return probe && probe.message !== describeReason(probe.reason) ? probe.message : undefined;
}

/** Returns the label for a `reason` code. A code without a label is formatted as words. */
export function describeReason(reason: string): string {
  const words = reason.replace(/^http_/, 'HTTP ').replaceAll('_', ' ');
  return LABEL_BY_REASON.get(reason) ?? capitalise(words);
}
