import semver from 'semver';
import { isA2aBinding, type Card } from '../cards/card.js';
import type { Json } from '../cards/document.js';
import { parseEndpoint } from '../cards/endpoint.js';
import type { Field } from '../cards/field.js';
import { findAmbiguity } from '../signatures/ambiguity.js';
import { createFinding, type Finding, type Severity } from './finding.js';

/** Severities of `readCard` warnings. `error` means that a strict client rejects the card. */
const SEVERITY_BY_CODE = new Map<string, Severity>([
  ['missing_field', 'error'],
  ['wrong_type', 'error'],
  ['duplicate_skill', 'error'],
  ['sdk_internal_form', 'error'],
  ['unknown_field', 'info'],
  ['custom_binding', 'info'],
  ['text_too_long', 'info'],
]);

/** Yields the deviations of `card` from the A2A version of its dialect. */
export function* findDeviations(card: Card, root: Field): Generator<Finding> {
  for (const { code, path, message } of card.warnings) {
    yield createFinding(SEVERITY_BY_CODE.get(code) ?? 'warning', code, path, message);
  }
  const ambiguity = findAmbiguity(card.text, root.value as Json);
  if (ambiguity) yield { severity: 'error', ...ambiguity };

  for (const { url, binding, path } of card.interfaces) {
    const parsed = url && parseEndpoint(url, binding);
    if (!url || typeof parsed !== 'string') continue;
    // A2A allows any URL scheme for a custom binding, but Rollcall cannot register such a URL.
    const severity = isA2aBinding(binding) ? 'error' : 'info';
    yield createFinding(severity, 'unusable_url', path, `The URL ${parsed}.`);
  }
  yield* findUndefinedSchemes(root);

  const { version, dialect, skillIds, skillNames } = card.profile;
  if (version && !semver.valid(version)) {
    yield createFinding('info', 'not_semver', 'version', 'This is not a semantic version.');
  }
  if (skillIds.length + skillNames.length === 0) {
    const message = 'The card names no skill, so no search by capability finds it.';
    yield createFinding('warning', 'no_skills', 'skills', message);
  }
  if (dialect === 'capability-list') {
    const message = 'A2A has protocol flags here and abilities in "skills". Its SDKs need both.';
    yield createFinding('info', 'not_an_a2a_card', 'capabilities', message);
  }
}

/** The requirements of a card or a skill in either dialect, each as its map of scheme names. */
export function getSecurityRequirements(cardOrSkill: Field): Field[] {
  return [
    ...cardOrSkill.get('securityRequirements').readItems(),
    ...cardOrSkill.get('security').readItems(),
  ].map((requirement) => (requirement.has('schemes') ? requirement.get('schemes') : requirement));
}

function* findUndefinedSchemes(root: Field): Generator<Finding> {
  const definedSchemes = new Set(root.get('securitySchemes').getKeys());
  for (const requirement of [root, ...root.get('skills').readItems()].flatMap(
    getSecurityRequirements,
  )) {
    if (requirement.getKeys().some((name) => !definedSchemes.has(name))) {
      const message = 'This names a scheme that "securitySchemes" does not define.';
      yield createFinding('error', 'undefined_scheme', requirement.path, message);
    }
  }
}
