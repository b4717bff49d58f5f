// What the index stores for a row. `selection.ts` queries these terms, and together they must
// agree with `matchAgent`.
import { parseAddress } from '../../common/networks.js';
import { isListed } from '../../domain/agents/access.js';
import { getNamespace } from '../../domain/agents/namespace.js';
import { resolveAlias, type CardProfile } from '../../domain/cards/card.js';
import { toEndpointUrl } from '../../domain/cards/urls.js';
import { getOfflineTrust, type AgentView, type InstanceView } from '../agent-view.js';

/** In order of match rank. `tag` and `declared` have the same rank. */
export const CAPABILITY_FIELDS = ['skillId', 'skillName', 'tag', 'declared'] as const;

export const FIELDS = [
  ...CAPABILITY_FIELDS,
  'alias',
  'feature',
  'inputMode',
  'outputMode',
  'provider',
  'version',
  'namespace',
  'owner',
  'visibility',
  'scope',
  'requiredScope',
  'status',
  'trust',
  'protocol',
  'label',
  'instanceId',
  'address',
  'flag',
] as const;

export type Field = (typeof FIELDS)[number];
export type Term = readonly [field: Field, value: string];

/** No stored text contains it. */
const SEPARATOR = '\0';

export function listAgentTerms({ agent, instances }: AgentView): Term[] {
  const terms: Term[] = [
    ['namespace', getNamespace(agent.id)],
    ['owner', agent.owner],
  ];
  if (instances.length > 1 || instances[0]?.alternatives.length) terms.push(['flag', 'hasSibling']);
  if (!isListed(agent)) return terms;
  terms.push(['visibility', agent.visibility]);
  if (agent.visibility === 'restricted') addTerms(terms, 'scope', agent.scopes);
  addTerms(terms, 'requiredScope', agent.requiredScopes);
  return terms;
}

export function listCardTerms(profile: CardProfile): Term[] {
  const terms: Term[] = [
    ['provider', profile.provider.toLowerCase()],
    ['version', profile.version],
  ];
  addTerms(terms, 'skillId', withAliases(profile, profile.skillIds));
  addTerms(terms, 'skillName', withAliases(profile, profile.skillNames));
  addTerms(terms, 'tag', withAliases(profile, profile.tags));
  if (profile.declared) addTerms(terms, 'declared', withAliases(profile, profile.declared.keys));
  if (profile.aliases) addTerms(terms, 'alias', Object.keys(profile.aliases));
  addTerms(terms, 'feature', profile.features);
  addTerms(terms, 'inputMode', profile.inputModes);
  addTerms(terms, 'outputMode', profile.outputModes);
  return terms;
}

export function listInstanceTerms({ status, trust, lease, record }: InstanceView): Term[] {
  const terms: Term[] = [
    ['status', status],
    ['trust', trust],
    ['instanceId', record.id],
  ];
  for (const { binding, version } of lease.protocols)
    terms.push(['protocol', version + SEPARATOR + binding]);
  for (const [name, value] of Object.entries(record.labels))
    terms.push(['label', toLabelValue({ name })], ['label', toLabelValue({ name, value })]);
  const address = parseAddress(toEndpointUrl(record.url).hostname);
  if (address) terms.push(['address', address.toNormalizedString()], ['flag', 'hasAddress']);
  return terms;
}

export function listOfflineTerms(view: AgentView): Term[] {
  return [
    ['status', 'offline'],
    ['trust', getOfflineTrust(view)],
  ];
}

export function toLabelValue({ name, value }: { name: string; value?: string }): string {
  return value === undefined ? name : name + SEPARATOR + value;
}

export function parseProtocolValue(value: string): [version: string, binding: string] {
  return value.split(SEPARATOR) as [string, string];
}

function addTerms(terms: Term[], field: Field, values: readonly string[]): void {
  for (const value of values) terms.push([field, value]);
}

/** Every name that `resolveAlias` resolves to one of `keys`. */
function withAliases(profile: CardProfile, keys: readonly string[]): readonly string[] {
  if (!profile.aliases) return keys;
  const keySet = new Set(keys);
  return [...keys, ...Object.keys(profile.aliases)].filter((name) =>
    keySet.has(resolveAlias(profile, name)),
  );
}
