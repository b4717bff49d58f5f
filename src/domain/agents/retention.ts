import { hasAdminBlock, type AgentState } from './agent.js';

/**
 * True for an offline agent, unless deleting it would undo an admin's decision, reset
 * `requiresSignature` or drop a request for approval. An imported agent is deleted by its source.
 */
export function isSubjectToRetention({ agent, leases }: AgentState): boolean {
  if (leases.length > 0 || !agent.departure || agent.origin) return false;
  const hasUnapprovedNames = agent.capabilityReviews?.some(({ status }) => status !== 'approved');
  const isAwaitingAdmin = agent.held.length > 0 || hasUnapprovedNames;
  return !hasAdminBlock(agent) && !agent.requiresSignature && !isAwaitingAdmin;
}
