import type { Violation } from '../../domain/agents/agent.js';
import { resolveAlias, type CardProfile } from '../../domain/cards/card.js';
import { toEndpointUrl, getHostAndPort } from '../../domain/cards/urls.js';
import { deduplicate } from '../../common/collections.js';
import { isInNetworks, parseAddress, parseNetwork } from '../../common/networks.js';
import { matchesHost } from '../../platform/outbound/egress-rule.js';
import type { Trust } from '../../domain/signatures/trust.js';
import type { Rule } from './rules.schemas.js';
import { appliesToAgent } from '../../domain/agents/namespace.js';

/** The properties of an instance that rules evaluate. */
export interface Candidate {
  owner: string;
  profile: CardProfile;
  endpoint: string;
  trust: Trust;
}

/** The rules that apply in the namespace of the agent `agentKey`. */
export function selectRules(rules: Rule[], agentKey: string): Rule[] {
  return rules.filter((rule) => appliesToAgent(rule, agentKey));
}

/** Returns the violation of the first of `rules` that rejects `candidate`. */
export function findViolation(
  rules: Rule[],
  candidate: Candidate,
): Omit<Violation, 'since'> | undefined {
  for (const rule of rules) {
    const reason = getRejectionReason(rule, candidate);
    if (reason)
      return { rule: rule.name, message: `The rule "${rule.name}" refuses this. ${reason}` };
  }
  return undefined;
}

export function canReject({ type }: Rule): boolean {
  return type !== 'require-approval' && type !== 'require-scope';
}

/** Returns `undefined` if `rule` admits `candidate`. */
export function getRejectionReason(rule: Rule, candidate: Candidate): string | undefined {
  const { owner, profile, endpoint, trust } = candidate;
  switch (rule.type) {
    case 'require-verified':
      return matchesSelector(rule, candidate) && trust.state !== 'verified'
        ? `It must be verified. ${trust.reason}`
        : undefined;
    case 'reserve-capability': {
      const signer = trust.state === 'verified' ? trust.signature?.signer : undefined;
      const isEntitled =
        rule.owners?.includes(owner) || (signer !== undefined && rule.signers?.includes(signer));
      return hasCapability(profile, rule.capability) && !isEntitled
        ? `The capability "${rule.capability}" is reserved.`
        : undefined;
    }
    case 'confine-owner': {
      if (owner !== rule.owner) return undefined;
      const { host } = getHostAndPort(toEndpointUrl(endpoint));
      const isAllowed = rule.hosts.some((pattern) => matchesHostPattern(pattern, host));
      return isAllowed
        ? undefined
        : `The endpoints of "${owner}" must be at ${rule.hosts.join(', ')}, and ${host} is not.`;
    }
    case 'require-approval':
    case 'require-scope':
      return undefined;
  }
}

export function needsApproval(rules: Rule[], candidate: Candidate): boolean {
  return rules.some((rule) => rule.type === 'require-approval' && matchesSelector(rule, candidate));
}

/** The scopes apply to the whole agent, because its card would disclose the capability. */
export function getRequiredScopes(rules: Rule[], profiles: CardProfile[]): string[] {
  const scopes = rules.flatMap((rule) =>
    rule.type === 'require-scope' &&
    profiles.some((profile) => hasCapability(profile, rule.capability))
      ? rule.scope
      : [],
  );
  return deduplicate(scopes).sort();
}

function matchesSelector(
  { owners, capabilities }: { owners?: string[]; capabilities?: string[] },
  { owner, profile }: Candidate,
): boolean {
  return (
    (owners?.includes(owner) ?? true) &&
    (capabilities?.some((key) => hasCapability(profile, key)) ?? true)
  );
}

function hasCapability(profile: CardProfile, capability: string): boolean {
  const key = resolveAlias(profile, capability);
  const { skillIds, skillNames, tags, declared } = profile;
  return [skillIds, skillNames, tags, declared?.keys].some((keys) => keys?.includes(key));
}

/** A CIDR matches only IP literals. A host name is not resolved, because its addresses can change. */
function matchesHostPattern(pattern: string, host: string): boolean {
  const [network, address] = [parseNetwork(pattern), parseAddress(host)];
  return network
    ? address !== undefined && isInNetworks(address, [network])
    : matchesHost(pattern, host);
}
