import { Problem } from '../../common/problem.js';
import type { CardProfile } from './card.js';
import { MAX_CAPABILITIES } from './limits.js';
import { toCapabilityKey } from './names.js';
import type { Passages } from './passages.js';
import { collectAliases } from './skills.js';

/**
 * Returns `card` with those of `names`, a `capabilities` option, that it lacks and whose key
 * satisfies `isAllowed`. Returns the same object if there are none.
 */
export function withDeclaredCapabilities<T extends { profile: CardProfile }>(
  card: T,
  names: readonly string[] | null | undefined,
  isAllowed: (key: string) => boolean = () => true,
): T {
  if (!names?.length) return card;
  const { profile } = card;
  const cardKeys = getCardKeys(profile);
  const nameByKey = new Map<string, string>();
  for (const name of names) {
    const key = toCapabilityKey(name);
    if (!cardKeys.has(key) && isAllowed(key)) nameByKey.getOrInsert(key, name);
  }
  if (nameByKey.size === 0) return card;

  const declared = { keys: [...nameByKey.keys()], names: [...nameByKey.values()] };
  const { aliases } = collectAliases(declared.names);
  // An alias must not shadow a key, which would hide that key from admission rules.
  const newAliases = Object.entries(aliases ?? {}).filter(
    ([alias]) => !cardKeys.has(alias) && !nameByKey.has(alias),
  );
  const cardAliases = Object.entries(profile.aliases ?? {}).filter(
    ([alias]) => !nameByKey.has(alias),
  );
  const allAliases = Object.fromEntries([...newAliases, ...cardAliases]);
  return { ...card, profile: { ...profile, declared, aliases: allAliases } };
}

/** Throws `too_large` if the card's capabilities and the declared ones exceed the limit together. */
export function assertCapabilityCount(profile: CardProfile): void {
  if (!profile.declared) return;
  const count = getCardKeys(profile).size + profile.declared.keys.length;
  if (count <= MAX_CAPABILITIES) return;
  const detail = `The card and the option "capabilities" have ${count} capabilities, and the limit is ${MAX_CAPABILITIES}.`;
  throw new Problem('too_large', detail, { field: 'capabilities' });
}

/** Adds the declared names of `profile` to the overview passage, as tags. */
export function withDeclaredTags(passages: Passages, { declared }: CardProfile): Passages {
  if (!declared) return passages;
  const [overview, ...skills] = passages;
  return [{ ...overview, tags: [...declared.names, ...overview.tags] }, ...skills];
}

function getCardKeys({ skillIds, skillNames, tags }: CardProfile): Set<string> {
  return new Set([...skillIds, ...skillNames, ...tags]);
}
