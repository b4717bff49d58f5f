import semver from 'semver';
import type { Card } from '../cards/card.js';
import { parseJson } from '../cards/document.js';
import { Field } from '../cards/field.js';
import { quote } from '../../common/text.js';
import { getSecurityRequirements } from './deviations.js';
import { createFinding, type Finding } from './finding.js';
import { findMissing, findSchemaChanges, type BreakingChange } from './schema-changes.js';
import { containsSecret } from './secrets.js';

const MAX_COMPARED_REQUIREMENTS = 32;

/** Yields the changes that can break a client of `previous`, unless the major version increased. */
export function* findBreakingChanges(previous: Card, card: Card, root: Field): Generator<Finding> {
  const [previousMajor, currentMajor] = [previous, card].map(
    ({ profile }) => semver.coerce(profile.version)?.major,
  );
  if (previousMajor !== undefined && currentMajor !== undefined && currentMajor > previousMajor)
    return;

  const before = Field.createRoot(parseJson(previous.text), []);
  const changes = [
    ...findRemovals(previous, card),
    ...findNewRequirements(before, root),
    ...findSchemaChanges(before, root),
  ];
  if (card.profile.declaresSecurity && !previous.profile.declaresSecurity)
    changes.push(['securitySchemes', 'Authentication was added']);
  for (const [path, change] of changes) {
    yield createFinding(
      'error',
      'breaking_change',
      path,
      `${change}, without a new major version.`,
    );
  }
}

function findRemovals(previous: Card, card: Card): BreakingChange[] {
  const categories: [string, string, (card: Card) => string[]][] = [
    ['skills', 'skill', ({ profile }) => profile.skillIds],
    ['capabilities', 'feature', ({ profile }) => profile.features],
    ['defaultInputModes', 'input mode', ({ profile }) => profile.inputModes],
    ['defaultOutputModes', 'output mode', ({ profile }) => profile.outputModes],
    [
      card.profile.dialect === '1.0' ? 'supportedInterfaces' : 'url',
      'protocol',
      ({ interfaces }) => interfaces.map(({ binding, version }) => `${binding} ${version}`),
    ],
  ];
  // These names are folded, so a secret in one would no longer be recognised and redacted.
  const canQuoteNames = !containsSecret(previous.text);
  return categories.flatMap(([path, noun, getNames]) => {
    const removedNames = findMissing(getNames(card), getNames(previous));
    return removedNames.map((name): BreakingChange => [
      path,
      canQuoteNames ? `The ${noun} ${quote(name)} was removed` : `One ${noun} was removed`,
    ]);
  });
}

function findNewRequirements(before: Field, after: Field): BreakingChange[] {
  const getSchemeNames = (root: Field): string[] => root.get('securitySchemes').getKeys();
  const getRequiredExtensions = (root: Field): string[] =>
    root
      .get('capabilities')
      .get('extensions')
      .readItems()
      .flatMap(
        (entry) => (entry.get('required').readBoolean() && entry.get('uri').readText()) || [],
      );

  const changes = findMissing(getRequiredExtensions(before), getRequiredExtensions(after)).map(
    (uri): BreakingChange => [
      'capabilities.extensions',
      `The extension ${quote(uri)} is now required`,
    ],
  );
  if (getSchemeNames(after).length > 0) {
    for (const name of findMissing(getSchemeNames(after), getSchemeNames(before)))
      changes.push(['securitySchemes', `The security scheme ${quote(name)} was removed`]);
  }
  if (getSchemeNames(before).length > 0 && hasStricterRequirements(before, after))
    changes.push(['securityRequirements', 'The security requirements are stricter']);
  return changes;
}

/** Requirements are alternatives: each one in `before` must satisfy at least one in `after`. */
function hasStricterRequirements(before: Field, after: Field): boolean {
  const [previousAlternatives = [], currentAlternatives = []] = [before, after].map((root) => {
    const alternatives = getSecurityRequirements(root)
      .slice(0, MAX_COMPARED_REQUIREMENTS)
      .map(getRequiredCredentials);
    return alternatives.length > 0 ? alternatives : [new Set<string>()];
  });
  return previousAlternatives.some(
    (granted) =>
      !currentAlternatives.some(
        (required) =>
          required.size <= granted.size &&
          [...required].every((credential) => granted.has(credential)),
      ),
  );
}

/** The schemes of a requirement, and the scopes of each. */
function getRequiredCredentials(requirement: Field): Set<string> {
  const names = requirement.getKeys();
  return new Set(
    requirement.getMembers().flatMap((scheme, index) => {
      const scopes = (scheme.has('list') ? scheme.get('list') : scheme).readTexts();
      return ['', ...scopes].map((scope) => `${names[index]} ${scope}`);
    }),
  );
}
