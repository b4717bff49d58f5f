import type { Card, CardProfile } from '../cards/card.js';
import { getReachableUrl } from '../cards/reachable-url.js';
import { getOriginCardUrls, toEndpointUrl } from '../cards/urls.js';
import type { CardRecord, InstanceRecord, LeaseRecord } from './agent.js';

/** Frameworks give these skill names to every card that they generate, so they identify no agent. */
const GENERATED_SKILL_NAMES = new Set([
  'code-execution',
  'custom',
  'model',
  'planning',
  'sub-agents',
  'workflow',
]);

/**
 * A card with another name and no skills is `unknown`, since any agent might serve it. It is
 * `renamed` if the agent has no skills either, since that is how its own renamed card would look.
 */
export type Identity = 'same' | 'renamed' | 'unknown' | 'other';

/**
 * Whether a card describes the agent at an endpoint, rather than a gateway or another agent.
 * - `prefixed`: it is served under the endpoint's path, and declares another host and path. So does
 *   the card of an agent behind a path prefix, and that of a gateway that serves it at every path.
 * - `ambiguous`: it declares another path at the same origin, or a tenant or query selects the agent.
 */
export type CardScope = 'endpoint' | 'prefixed' | 'ambiguous' | 'elsewhere';

type EndpointAddress = Pick<InstanceRecord, 'url' | 'tenant'>;

/** Compares `served` with all of the agent's `cards`, since a rollout may be renaming the agent. */
export function identifyCard(
  served: CardProfile,
  cards: readonly Pick<CardRecord, 'profile'>[],
  servedName?: string | null,
): Identity {
  const names = [servedName ?? '', ...cards.map(({ profile }) => profile.name)];
  if (names.map(normaliseName).includes(normaliseName(served.name))) return 'same';
  if (!hasSkills(served))
    return cards.some(({ profile }) => hasSkills(profile)) ? 'unknown' : 'renamed';
  const servedKeys = new Set(listSkillKeys(served));
  const sharesSkill = cards.some(({ profile }) =>
    listSkillKeys(profile).some((key) => servedKeys.has(key)),
  );
  return sharesSkill ? 'same' : 'other';
}

/**
 * True if the server behind `endpoint` also serves the lease's `cardUrl`, unlike a CDN. A gRPC
 * server has its card on another port.
 */
export function hasCardAtEndpoint(
  { cardUrl, protocols }: Pick<LeaseRecord, 'cardUrl' | 'protocols'>,
  endpoint: string,
): boolean {
  const part = protocols[0].binding === 'GRPC' ? 'hostname' : 'origin';
  return cardUrl !== null && new URL(cardUrl)[part] === toEndpointUrl(endpoint)[part];
}

/** The scope of a card that a search found at `cardUrl`, for the agent at `address`. */
export function getCardScope(
  { interfaces }: Card,
  cardUrl: URL,
  address: EndpointAddress,
): CardScope {
  const endpoint = toEndpointUrl(address.url);
  const declared = interfaces.flatMap(({ url, binding, tenant }) => {
    const parsed = url ? URL.parse(url, cardUrl.href) : null;
    return parsed ? [{ url: parsed, binding, tenant }] : [];
  });
  // Hosts are not compared: a card names its public host, and an instance is often a pod's address.
  const claimsEndpoint = declared.some(
    ({ url, tenant }) =>
      getDirectory(url) === getDirectory(endpoint) &&
      url.search === endpoint.search &&
      tenant === address.tenant,
  );
  if (claimsEndpoint) return 'endpoint';
  if (getOriginCardUrls(endpoint).some(({ pathname }) => pathname === cardUrl.pathname))
    return 'elsewhere';
  if (address.tenant || endpoint.search) return 'ambiguous';
  const resolvesToEndpoint = declared.some(
    ({ url, binding }) =>
      getDirectory(getReachableUrl(url, binding, cardUrl)) === getDirectory(endpoint),
  );
  if (resolvesToEndpoint) return 'endpoint';
  if (declared.some(({ url }) => url.origin === endpoint.origin)) return 'ambiguous';
  return endpoint.pathname === '/' ? 'endpoint' : 'prefixed';
}

function hasSkills({ skillIds, skillNames }: CardProfile): boolean {
  return skillIds.length + skillNames.length > 0;
}

function getDirectory(url: URL): string {
  return `${url.pathname.replace(/\/$/, '')}/`;
}

function listSkillKeys({ skillIds, skillNames }: CardProfile): string[] {
  return [...skillIds, ...skillNames.filter((name) => !GENERATED_SKILL_NAMES.has(name))];
}

function normaliseName(name: string): string {
  return name.trim().normalize().toLowerCase();
}
