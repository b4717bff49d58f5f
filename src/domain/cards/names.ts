import { sha256 } from '../../common/text.js';

const MAX_LABEL_LENGTH = 63;
const HASH_LENGTH = 12;
const PLAIN_KEY = /^[a-z0-9]+(?:-[a-z0-9]+)*$/;
const SEPARATORS = /[\s_./:\p{Pd}]+/gu;
const INVISIBLE = /\p{Default_Ignorable_Code_Point}/gu;
const LATIN_ACCENTS = /(\p{Script=Latin})\p{M}+/gu;
/** Unicode does not decompose these into a letter and a mark. */
const STROKED_LETTERS: Record<string, string> = { ø: 'o', ł: 'l', đ: 'd', ħ: 'h', ŧ: 't' };
/** Punctuation that, unlike `+` and `#`, never distinguishes two agent names. */
const IGNORED_PUNCTUATION = /[()[\]{},;!?"“”|·™®]/g;

export const DNS_LABEL = /^[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?$/;

/**
 * The key of a capability name, which is also its DNS label: `toLabel` of the name without
 * compatibility forms, such as full-width letters, and without invisible characters.
 */
export function toCapabilityKey(name: string): string {
  return isKey(name) ? name : toLabel(name.replace(INVISIBLE, '').normalize('NFKC'));
}

/**
 * Folds case, Latin accents and separators. If the result is not a DNS label it gets a hash suffix,
 * so `C`, `C++` and `C#` remain distinct. Stored agent ids, rules and DNS names depend on the
 * result.
 */
export function toLabel(name: string): string {
  if (isKey(name)) return name;
  const folded = foldName(name);
  return isKey(folded) ? folded : toHashedLabel(folded, folded);
}

/** The zone-relative DNS name of the agents with `capabilityKey`, or of all agents without it. */
export function getServiceName(capabilityKey?: string): string {
  return capabilityKey === undefined ? '_a2a._tcp' : `_a2a._tcp.${capabilityKey}`;
}

export function toAgentId(name: string): string {
  return toLabel(name.replace(/['’]/g, '').replace(IGNORED_PUNCTUATION, ' '));
}

/** Returns a DNS label that consists of a slug of `text` and a hash of `identity`. */
export function toHashedLabel(text: string, identity: string): string {
  const words = text.replace(/[^a-z0-9]+/g, '-');
  const slug = trimHyphens(words.slice(0, MAX_LABEL_LENGTH - HASH_LENGTH - 1));
  return `${slug || 'x'}-${sha256(identity).slice(0, HASH_LENGTH)}`;
}

function isKey(text: string): boolean {
  return text.length <= MAX_LABEL_LENGTH && PLAIN_KEY.test(text);
}

function foldName(name: string): string {
  const hyphenated = trimHyphens(name.replace(SEPARATORS, '-').toLowerCase());
  if (isKey(hyphenated)) return hyphenated;
  // The round trip through upper case gives full case folding: ß and ẞ both become ss.
  return hyphenated
    .toUpperCase()
    .toLowerCase()
    .normalize('NFD')
    .replace(LATIN_ACCENTS, '$1')
    .replace(/[øłđħŧ]/g, (letter) => STROKED_LETTERS[letter] ?? letter);
}

function trimHyphens(text: string): string {
  return text.replace(/^-|-$/g, '');
}
