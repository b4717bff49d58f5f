import type { Card, CardProfile } from '../cards/card.js';
import { declaresEndpoint, type Endpoint } from '../cards/endpoint.js';
import { toEndpointUrl, getHostAndPort } from '../cards/urls.js';
import { evaluateTrust, type Trust } from '../signatures/trust.js';
import { listAffectedLeases } from './affected-instances.js';
import {
  findInstance,
  getCardRecord,
  withAgent,
  type AgentRecord,
  type AgentState,
  type Attestation,
  type CardRecord,
  type EndpointSource,
  type LeaseRecord,
} from './agent.js';

const UNSIGNED = evaluateTrust({ outcome: 'unsigned' }, '', []);

export function findAttestation(
  { attestations }: AgentRecord,
  digest: string,
): Attestation | undefined {
  return attestations.find((attestation) => attestation.digest === digest);
}

/** An instance's URL, and the party that asserts that it belongs to the card. */
export interface SourcedEndpoint {
  url: string;
  source: EndpointSource;
}

export function getEndpointSource(
  card: Card,
  endpoint: Endpoint,
  isAdmin: boolean,
): EndpointSource {
  if (isAdmin) return 'admin';
  return declaresEndpoint(card, endpoint) ? 'card' : 'registrant';
}

export function getLeaseEndpoint(lease: LeaseRecord, url: string): SourcedEndpoint {
  return { url, source: lease.endpointSource ?? (lease.isPinned ? 'registrant' : 'card') };
}

export function getEndpointTrust(
  agent: AgentRecord,
  { digest, profile }: Pick<CardRecord, 'digest' | 'profile'>,
  endpoint: SourcedEndpoint,
): Trust {
  return getAttestedTrust(findAttestation(agent, digest), profile, endpoint, agent.owner);
}

/** At most `partial` if the profile has declared capabilities, since no signature covers them. */
export function getAttestedTrust(
  attestation: Attestation | undefined,
  { declared }: CardProfile,
  { url, source }: SourcedEndpoint,
  owner: string,
): Trust {
  if (!attestation) return UNSIGNED;
  const host = url && getHostAndPort(toEndpointUrl(url)).host;
  const claimant = source === 'registrant' ? owner : undefined;
  const trust = evaluateTrust(attestation.verification, host, attestation.signers, claimant);
  if (!declared || trust.state !== 'verified') return trust;
  const reason = `No signature covers the names that the option "capabilities" adds, such as "${declared.keys[0]}". Add them to the card, and sign it again.`;
  return { ...trust, state: 'partial', reason };
}

export function putAttestation(state: AgentState, attestation: Attestation): AgentState {
  const { attestations } = state.agent;
  const stored = findAttestation(state.agent, attestation.digest);
  return withAgent(state, {
    attestations: stored
      ? attestations.with(attestations.indexOf(stored), { ...stored, ...attestation })
      : [...attestations, attestation],
  });
}

/**
 * Sets `requiresSignature` once an instance is verified, to prevent a downgrade to unsigned. With
 * `previous`, it evaluates only the instances that have changed since that state.
 */
export function requireSignatureOnceVerified(state: AgentState, previous?: AgentState): AgentState {
  const { agent } = state;
  if (agent.requiresSignature || agent.attestations.length === 0) return state;
  const isVerified = listAffectedLeases(previous, state).some((lease) => {
    const endpoint = getLeaseEndpoint(lease, findInstance(state, lease.instanceId)?.url ?? '');
    return (
      getEndpointTrust(agent, getCardRecord(state, lease.cardDigest), endpoint).state === 'verified'
    );
  });
  return isVerified ? withAgent(state, { requiresSignature: true }) : state;
}

/**
 * Stores the results of re-verification. If the last valid key was removed, which is an explicit
 * action, it clears `requiresSignature`.
 */
export function updateAttestations(state: AgentState, attestations: Attestation[]): AgentState {
  const next = attestations
    .filter(({ digest }) => findAttestation(state.agent, digest))
    .reduce(putAttestation, state);
  const hasValidSignature = ({ agent }: AgentState): boolean =>
    agent.attestations.some(({ verification }) => verification.outcome === 'valid');
  return hasValidSignature(state) && !hasValidSignature(next)
    ? withAgent(next, { requiresSignature: false })
    : requireSignatureOnceVerified(next);
}
