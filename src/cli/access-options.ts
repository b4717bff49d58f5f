import type { RegistrationOptions, Visibility } from 'a2a-rollcall/client';
import { distance } from 'fastest-levenshtein';
import { VISIBILITIES } from '../domain/agents/agent.js';
import { getNarrowerVisibility } from '../domain/agents/visibility.js';
import { isObject, type Json, type JsonObject } from '../domain/cards/document.js';
import { Field } from '../domain/cards/field.js';
import { readRestriction } from '../domain/cards/restriction.js';
import { Problem } from '../common/problem.js';
import { quote } from '../common/text.js';

export type AccessOptions = Pick<RegistrationOptions, 'visibility' | 'scopes'>;

/** Real words at edit distance 1 from "scopes". */
const UNRELATED_WORDS = new Set(['scores', 'slopes']);

/**
 * Returns the access options to register with. `itemOptions` take precedence over `card`, and the
 * command-line `flags` can only narrow the card's visibility.
 */
export function resolveAccess(
  card: Json,
  itemOptions: AccessOptions,
  flags: AccessOptions,
): AccessOptions {
  const fromCard = readCardAccess(card);
  const scopes = itemOptions.scopes ?? fromCard.scopes ?? flags.scopes;
  const isRestricted = Boolean(itemOptions.scopes?.length) || fromCard.visibility === 'restricted';
  const fromFlags = flags.visibility ?? (flags.scopes?.length ? 'restricted' : undefined);
  const visibility =
    itemOptions.visibility ??
    (isRestricted ? 'restricted' : narrowVisibility(fromCard.visibility, fromFlags));
  if (!itemOptions.visibility && visibility !== 'restricted') assertNoMisspeltAccess(card);
  return { ...(visibility && { visibility }), ...(scopes && { scopes }) };
}

/** Returns the access option that `name` equals or misspells. */
export function matchAccessOption(name: string): keyof AccessOptions | undefined {
  const word = name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^a-z]/g, '');
  if (distance(word, 'visibility') <= 2 || word === 'visible') return 'visibility';
  const isScopes = distance(word, 'scopes') <= 1 || sortLetters(word) === sortLetters('scopes');
  return isScopes && !UNRELATED_WORDS.has(word) ? 'scopes' : undefined;
}

/** True if the member appears to be intended as an access option. */
export function isAccessMember(name: string, value: Json): boolean {
  return (
    matchAccessOption(name) !== undefined ||
    (/^(private|restricted|hidden)$/i.test(name) && value !== false) ||
    (/^public$/i.test(name) && value === false) ||
    (/^access/i.test(name) && typeof value === 'string' && /^(restricted|private)$/i.test(value))
  );
}

export function createMisspeltAccessError(path: string): Problem {
  return new Problem(
    'invalid_card',
    `The card member ${quote(path)} is not an access option. ` +
      'Use "visibility" or "scopes", at the top level of the card or beside "card".',
  );
}

/** A card can restrict its agent, but cannot make it public. */
function readCardAccess(card: Json): AccessOptions {
  if (!isObject(card)) return {};
  const { restriction } = readRestriction(Field.createRoot(card, []));
  if (!restriction) return {};
  return restriction.scopes.length > 0 ? restriction : { visibility: restriction.visibility };
}

function narrowVisibility(fromCard?: Visibility, fromFlags?: Visibility): Visibility | undefined {
  // An invalid flag value is returned unchanged, so that validation reports it.
  if (fromCard && fromFlags && VISIBILITIES.includes(fromFlags))
    return getNarrowerVisibility(fromCard, fromFlags);
  return fromFlags ?? fromCard;
}

function assertNoMisspeltAccess(card: Json): void {
  if (!isObject(card)) return;
  for (const [name, value] of Object.entries(card)) {
    if (name.toLowerCase() === matchAccessOption(name)) continue;
    if (isAccessMember(name, value)) throw createMisspeltAccessError(name);
    const nested = isObject(value) && findNestedVisibility(value);
    if (nested) throw createMisspeltAccessError(`${name}.${nested}`);
  }
}

/** Ignores nested `scopes`, because security schemes have that member. */
function findNestedVisibility(parent: JsonObject): string | undefined {
  return Object.entries(parent).find(
    ([name, value]) =>
      matchAccessOption(name) === 'visibility' &&
      typeof value === 'string' &&
      !['public', 'internal'].includes(value),
  )?.[0];
}

function sortLetters(word: string): string {
  return word.split('').sort().join('');
}
