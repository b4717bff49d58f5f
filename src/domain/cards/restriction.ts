import { deduplicate } from '../../common/collections.js';
import type { CardProfile } from './card.js';
import type { Field } from './field.js';
import { MAX_SCOPES } from './limits.js';

/** RFC 6749, section 3.3. */
export const SCOPE_PATTERN = /^[!#-[\]-~]{1,128}$/;

/**
 * A2A defines neither `visibility` nor `scopes`, but authors write these registration options into
 * cards. Ignoring them would publish the agent, so an unknown `visibility` counts as `restricted`.
 */
export function readRestriction(card: Field): Pick<CardProfile, 'restriction'> {
  const visibilityField = findMember(card, 'visibility');
  const visibility = visibilityField?.readText()?.toLowerCase();
  const scopes = (findMember(card, 'scopes')?.readTexts() ?? []).flatMap((text) =>
    text.split(/[\s,]+/),
  );
  const isPrivate = findMember(card, 'private')?.value === true;

  if (!isPrivate && (visibility === 'public' || (!visibilityField && scopes.length === 0)))
    return {};
  if (!isPrivate && visibility === 'internal') return { restriction: { visibility, scopes: [] } };
  const validScopes = deduplicate(scopes).filter((scope) => SCOPE_PATTERN.test(scope));
  return { restriction: { visibility: 'restricted', scopes: validScopes.slice(0, MAX_SCOPES) } };
}

/** Matches `name` case-insensitively. Skips null and empty values. */
function findMember(card: Field, name: string): Field | undefined {
  return card
    .getKeys()
    .filter((key) => key.toLowerCase() === name)
    .map((key) => card.get(key))
    .find(({ isPresent, value }) => isPresent && value !== '');
}
