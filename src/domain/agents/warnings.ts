import type { Warning } from '../../common/problem.js';
import { withDeclaredCapabilities } from '../cards/declared-capabilities.js';
import { isPendingApproval, type AgentRecord, type AgentState, type LeaseRecord } from './agent.js';
import { listUnapprovedKeys } from './capability-reviews.js';
import { getDeclaredNames, getRegisteredEndpoint, type Registration } from './register.js';
import { findAttestation, getEndpointTrust } from './trust.js';
import { DEFAULT_VISIBILITY, getRequestedAccess } from './visibility.js';
import { buildAgentPath } from './namespace.js';

/** Returns a warning for each difference between `registration` and the resulting state. */
export function getRegistrationWarnings(
  before: AgentState | undefined,
  after: AgentState,
  registration: Registration,
): Warning[] {
  const { agent } = after;
  const { instanceId, card } = registration;
  const capabilities = getDeclaredNames(after, registration);
  return [
    ...getDiscoveryWarnings(agent, { instanceId, cardDigest: card.digest, capabilities }),
    ...getTrustWarnings(agent, {
      ...registration,
      card: withDeclaredCapabilities(card, capabilities),
    }),
    ...getAccessWarnings(before?.agent, agent, registration),
    ...getOverruledOptionWarnings(agent, registration),
  ];
}

/** Yields each reason why discovery omits the instance or the card of `lease`. */
export function* getDiscoveryWarnings(
  agent: AgentRecord,
  lease: Pick<LeaseRecord, 'instanceId' | 'cardDigest' | 'capabilities' | 'violation'>,
): Generator<Warning> {
  if (agent.suspension) {
    yield {
      code: 'suspended',
      path: 'id',
      message: `An admin has suspended this agent. ${agent.suspension.reason}`.trim(),
    };
  }
  if (isPendingApproval(agent, lease.cardDigest)) {
    yield {
      code: 'pending_approval',
      path: 'card',
      message: 'This card is not shown until an admin approves it.',
    };
  }
  const unapprovedKeys = listUnapprovedKeys(agent, lease.cardDigest, lease.capabilities);
  if (unapprovedKeys.length > 0) {
    const message = `These capabilities are not shown until an admin approves them: ${unapprovedKeys.join(', ')}.`;
    yield { code: 'pending_approval', path: 'capabilities', message };
  }
  if (lease.violation)
    yield { code: 'rule_violation', path: 'card', message: lease.violation.message };
  if (
    agent.overrides.some(({ instanceId, draining }) => draining && instanceId === lease.instanceId)
  )
    yield { code: 'draining', path: 'endpoint', message: 'An operator has drained this instance.' };
}

function* getAccessWarnings(
  before: AgentRecord | undefined,
  { visibility }: AgentRecord,
  { options, card }: Registration,
): Generator<Warning> {
  if (options.scopes?.length && visibility !== 'restricted') {
    const message = `"scopes" has no effect while "visibility" is "${visibility}".`;
    yield { code: 'option_ignored', path: 'scopes', message };
  }
  if (options.visibility || visibility === (before?.visibility ?? DEFAULT_VISIBILITY)) return;
  const cause = getRequestedAccess(options, card.profile).visibility
    ? '"scopes" or the card\'s own "visibility" requests that'
    : 'the card is unrelated to the previous one with this name';
  const message = `The agent is ${visibility}, because ${cause}. The option "visibility" overrides this.`;
  yield { code: 'visibility_narrowed', path: 'visibility', message };
}

function* getTrustWarnings(agent: AgentRecord, registration: Registration): Generator<Warning> {
  const { card } = registration;
  const { digest } = card;
  if (!findAttestation(agent, digest)) return;
  const { state, reason } = getEndpointTrust(agent, card, getRegisteredEndpoint(registration));
  if (state === 'partial' || state === 'untrusted')
    yield { code: `trust_${state}`, path: 'signatures', message: reason };
  if (findAttestation(agent, digest)?.isRollback) {
    yield {
      code: 'rollback',
      path: 'signatures',
      message: 'The agent has had a newer card than this one.',
    };
  }
}

function* getOverruledOptionWarnings(
  agent: AgentRecord,
  { instanceId, options }: Registration,
): Generator<Warning> {
  const createWarning = (path: string, message: string): Warning => ({
    code: 'option_overruled',
    path,
    message,
  });
  const wideningHint = `A registration never widens access: use PATCH ${buildAgentPath(agent.id)}.`;
  if (options.visibility && options.visibility !== agent.visibility) {
    yield createWarning('visibility', `The agent stays ${agent.visibility}. ${wideningHint}`);
  }
  if (options.scopes && options.scopes.toSorted().join() !== agent.scopes.toSorted().join()) {
    yield createWarning(
      'scopes',
      `A restricted agent keeps its scopes: use PATCH ${buildAgentPath(agent.id)}.`,
    );
  }

  const override = agent.overrides.find((candidate) => candidate.instanceId === instanceId);
  for (const option of ['priority', 'weight'] as const) {
    const [overrideValue, requestedValue] = [override?.[option], options[option]];
    if (
      overrideValue !== undefined &&
      requestedValue !== undefined &&
      overrideValue !== requestedValue
    )
      yield createWarning(option, `An operator has set "${option}" to ${overrideValue}.`);
  }
}
