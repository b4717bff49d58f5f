import type { AgentState } from '../../../src/domain/agents/agent.js';
import { isSubjectToRetention } from '../../../src/domain/agents/retention.js';

const SINCE = '2030-01-01T00:00:00.000Z';
const OFFLINE_AGENT = {
  origin: null,
  held: [],
  suspension: null,
  requiresSignature: false,
  departure: { reason: 'lease_expired', at: SINCE, lastSeenAt: SINCE },
};

test.each([
  ['is offline', {}, true],
  ['has an approved capability', { capabilityReviews: [{ status: 'approved' }] }, true],
  ['has not deregistered', { departure: null }, false],
  ['is suspended', { suspension: { since: SINCE, reason: '' } }, false],
  ['has a pending card', { held: [{ isRejected: false }] }, false],
  ['has a rejected card', { held: [{ isRejected: true }] }, false],
  ['has a pending capability', { capabilityReviews: [{ status: 'pending' }] }, false],
  ['has a rejected capability', { capabilityReviews: [{ status: 'rejected' }] }, false],
  ['requires a signature', { requiresSignature: true }, false],
  ['was imported', { origin: { source: 'partner', id: 'a' } }, false],
])('retention of an agent that %s', (_, members, expected) => {
  const state = { agent: { ...OFFLINE_AGENT, ...members }, leases: [] } as unknown as AgentState;
  expect(isSubjectToRetention(state)).toBe(expected);
});
